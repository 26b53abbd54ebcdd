"""Follows Markdown's code spans and fences, inside which no marker counts."""

import re

from streamkit.arguments.cursor import Cursor

CONTEXT = 24
"""How many characters before a position any rule may look at."""

_RUN = {"`": re.compile("`*"), "~": re.compile("~*")}
_BLANKS = re.compile(r"[ \t]*")
_WORD = re.compile(r"\w?")
_LINE_SO_FAR = re.compile(r"\n[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?\Z")
_BLANK_LINE = re.compile(r"\n[ \t\r]*\Z")
_IN_SPAN = re.compile(r"`|~|\n")
_IN_FENCE = {character: re.compile(character) for character in "`~"}


class CodeTracker:
    def __init__(self) -> None:
        self.inside: re.Pattern[str] | None = None
        """In code, what finds the characters that could end it."""
        self._opener = ""
        self._is_fence = False
        self._on_first_line = False

    def step(self, cursor: Cursor) -> None:
        """Move past the line end, or the run of backticks or tildes, that comes next."""
        text, start = cursor.text, cursor.position
        if text[start] == "\n":
            cursor.position += 1
            if self._is_fence:
                self._on_first_line, self.inside = False, _IN_FENCE[self._opener[0]]
            elif _BLANK_LINE.search(text, start - CONTEXT, start):
                self.inside = None
            return
        run = cursor.run(_RUN[text[start]])
        opens_line = len(run) >= 3 and bool(_LINE_SO_FAR.search(text, start - CONTEXT, start))
        if self.inside and self._is_fence:
            is_long_enough = run.startswith(self._opener)
            if is_long_enough and (self._on_first_line or (opens_line and not _label_follows(cursor))):
                self.inside = None
        elif self.inside and run == self._opener:
            self.inside = None
        elif opens_line or (not self.inside and run[0] == "`"):
            self.inside, self._opener = _IN_SPAN, run
            self._is_fence = self._on_first_line = opens_line


def _label_follows(cursor: Cursor) -> bool:
    end = cursor.position
    cursor.run(_BLANKS)
    label = _WORD.match(cursor.text, cursor.position)
    cursor.position = end
    return bool(label and label[0])
