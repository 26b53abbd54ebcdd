"""Finding any of many literals in text that may stop in the middle of one."""

import re
from collections.abc import Iterable
from itertools import groupby

_WORD_START = r"""(?<![A-Za-z0-9_"'].)"""
# Stripping Gemma's opener glues its `call:` to any word. But "recall:" holds no marker, and a quoted one is not meant.
_GUARDS = {"c": r"""(?<!\b[Rr]e.)(?<!_.)(?<![\s(:]["'].)"""}


def whole_or_begun(literals: Iterable[str], *, at_word_start: bool = False) -> str:
    """A pattern for a whole literal, or the start of one where the text ends.

    It is a trie whose branches each open with a plain character, which lets `re` skip other text fast.
    """
    branches = []
    for first, group in groupby(sorted(set(literals)), key=lambda literal: literal[0]):
        rests = [literal[1:] for literal in group]
        guard = _GUARDS.get(first, _WORD_START) if at_word_start and first.isalpha() else ""
        rest = "" if "" in rests else rf"(?:\Z|{whole_or_begun(rests)})"
        branches.append(re.escape(first) + guard + rest)
    return "|".join(branches)


class Literals:
    """Tells which literals stand at a position."""

    def __init__(self, literals: Iterable[str]) -> None:
        self.all = tuple(sorted(set(literals), key=len, reverse=True))
        self._set, self._lengths = set(self.all), sorted(set(map(len, self.all)), reverse=True)
        self._longest = len(self.all[0]) if self.all else 0
        self._beginnings = {literal[:length] for literal in self.all for length in range(1, len(literal))}

    def at(self, text: str, position: int) -> list[str]:
        """Longest first."""
        if not text.startswith(self.all, position):
            return []
        return [
            found
            for length in self._lengths
            if (found := text[position : position + length]) in self._set and len(found) == length
        ]

    def may_begin_at(self, text: str, position: int) -> bool:
        """Whether more text could complete one here."""
        return len(text) - position < self._longest and text[position:] in self._beginnings
