"""Finding any of many literals in text that may stop in the middle of one."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby

_HEAD = 10
# This only saves time on ASCII text. Who reads a marker decides whether another letter may stand before it.
_WORD_START = r"(?<!(?a:[\w/-]).)"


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
        self._at_word_start = at_word_start
        self._set = set(self.all)
        self._longest = max(map(len, self.all), default=0)
        self._beginnings = {literal[:length] for literal in self.all for length in range(1, len(literal))}

    def heads(self, length: int = _HEAD) -> str:
        """A pattern for each place where one may stand. One for whole literals would take long to compile."""
        if not self.all:
            return "(?!)"  # it matches nowhere
        return whole_or_begun((literal[:length] for literal in self.all), at_word_start=self._at_word_start)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self.heads())

    def at(self, text: str, position: int) -> list[str]:
        """Those that stand whole at `position`, longest first."""
        found = []
        for end in range(position + 1, len(text) + 1):
            piece = text[position:end]
            if piece in self._set:
                found.append(piece)
            if piece not in self._beginnings:
                break
        return found[::-1]

    def find(self, text: str, position: int, limit: int) -> int:
        """Where the first whole one begins before `limit`, or one that the text stops in; else `limit`."""
        while found := self.pattern.search(text, position, limit + _HEAD):
            start = found.start()
            if start >= limit:
                break
            if self.at(text, start) or self.may_begin_at(text, start):
                return start
            position = start + 1
        return limit

    def may_begin_at(self, text: str, position: int) -> bool:
        """Whether more text could complete one here."""
        return len(text) - position < self._longest and text[position:] in self._beginnings
