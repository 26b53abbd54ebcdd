"""Finding any of many literals in text that may stop in the middle of one."""

import re
from collections.abc import Iterable
from itertools import groupby

_WORD_START = r"(?<![A-Za-z0-9_/-].)"


def longest_first(literals: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(literals), key=lambda literal: (-len(literal), literal)))


def whole_or_begun(literals: Iterable[str], *, at_word_start: bool = False) -> str:
    """A pattern for a whole literal, or the start of one where the text ends.

    It is a trie whose branches each open with a plain character, which lets `re` skip other text fast.
    """
    branches = []
    for first, group in groupby(sorted(set(literals)), key=lambda literal: literal[0]):
        rests = [literal[1:] for literal in group]
        guard = _WORD_START if at_word_start and first.isalpha() else ""
        rest = "" if "" in rests else rf"(?:\Z|{whole_or_begun(rests)})"
        branches.append(re.escape(first) + guard + rest)
    return "|".join(branches)


class Literals:
    """Tells which literals stand at a position."""

    def __init__(self, literals: Iterable[str], *, at_word_start: bool = True) -> None:
        self.all = longest_first(literals)
        self.pattern = re.compile(whole_or_begun(self.all, at_word_start=at_word_start) or "(?!)")
        self._by_start = {start: list(group) for start, group in groupby(sorted(self.all), key=lambda each: each[0])}
        self._longest = len(self.all[0]) if self.all else 0
        self._beginnings = {literal[:length] for literal in self.all for length in range(1, len(literal))}

    def at(self, text: str, position: int) -> list[str]:
        """Longest first."""
        return [
            found for found in self._by_start.get(text[position : position + 1], ()) if text.startswith(found, position)
        ][::-1]

    def may_begin_at(self, text: str, position: int) -> bool:
        """Whether more text could complete one here."""
        return len(text) - position < self._longest and text[position:] in self._beginnings
