"""Follows Markdown's code spans and fences, inside which no marker counts."""

import re

from streamkit.arguments.cursor import Cursor

CONTEXT = 24
"""How many characters before a position any rule may look at."""

_RUN = {"`": re.compile("`*"), "~": re.compile("~*")}
_BLANKS = re.compile(r"[ \t]*")
_WORD = re.compile(r"\w*")
_LINE_SO_FAR = re.compile(r"\n([ \t>]*(?:(?:[-*+]|\d+[.)]) +)?)\Z")
_BLANK_LINE = re.compile(r"\n[ \t\r]*\Z")
_IN_SPAN = re.compile(r"`|~|\n")
_IN_FENCE = {character: re.compile(character) for character in "`~"}


class CodeTracker:
    def __init__(self) -> None:
        self.inside: re.Pattern[str] | None = None
        """In code, what finds the characters that could end it."""
        self._opener = self._margin = ""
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
        line = _LINE_SO_FAR.search(text, start - CONTEXT, start) if len(run) >= 3 else None
        if self.inside and self._is_fence:
            if run.startswith(self._opener) and (self._on_first_line or self._closes_fence(line, cursor)):
                self.inside = None
        elif self.inside and run == self._opener:
            self.inside = None
        elif line or (not self.inside and run[0] == "`"):
            # Models also open a fence at the end of a line of prose, and then they label it.
            is_fence = bool(line) or (len(run) >= 3 and _rest_of_line(cursor).isalnum())
            self.inside, self._opener, self._margin = _IN_SPAN, run, line[1] if line else ""
            self._is_fence = self._on_first_line = is_fence

    def _closes_fence(self, line: re.Match[str] | None, cursor: Cursor) -> bool:
        """One that is quoted or indented more than the opener is part of the code."""
        if not line or line[1].count(">") > self._margin.count(">"):
            return False
        if len(line[1].expandtabs(4)) > len(self._margin.expandtabs(4)) + 3:
            return False
        end = cursor.position
        cursor.run(_BLANKS)
        has_label = cursor.text[cursor.position : cursor.position + 1].isalnum()
        cursor.position = end
        return not has_label


def _rest_of_line(cursor: Cursor) -> str:
    """The word that comes next, if it ends the line."""
    end = cursor.position
    word = cursor.run(_WORD)
    ends_line = cursor.peek("\n", "\r", tight=True)
    cursor.position = end
    return word if ends_line else ""
