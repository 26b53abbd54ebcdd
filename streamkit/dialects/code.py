"""Follows Markdown's code spans and fences and HTML's code, quotations and comments, inside which no marker counts."""

import re

from streamkit.arguments.cursor import Cursor, NotYet
from streamkit.dialects.lines import CONTEXT, LIST_MARK
from streamkit.dialects.literals import whole_or_begun

_ELEMENTS = ("code", "pre", "blockquote", "samp", "kbd", "tt", "q", "textarea", "CODE", "PRE")
_COMMENT, _COMMENT_END = "<!--", "-->"
HTML_OPENERS = (*(f"<{name}{end}" for name in _ELEMENTS for end in "> "), _COMMENT)

_RUN = {"`": re.compile("`*"), "~": re.compile("~*")}
_BLANKS = re.compile(r"[ \t]*")
_WORD = re.compile(r"\w*")
_LINE_SO_FAR = re.compile(rf"\n([ \t>]*(?:{LIST_MARK})?)\Z")
_BLANK_LINE = re.compile(r"\n[ \t\r]*\Z")
_PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n")
_IN_SPAN = re.compile(r"`|~|\n")
_IN_FENCE = {character: re.compile(character) for character in "`~"}


class CodeTracker:
    def __init__(self) -> None:
        self.inside: re.Pattern[str] | None = None
        """In code, what finds the characters that could end it."""
        self.may_be_unclosed = False
        """Whether this is code only if its closer comes. A fence needs none, unless it is indented."""
        self._closer = self._margin = ""
        self._is_fence = self._on_first_line = False

    def open_element(self, opener: str) -> None:
        self._closer = _COMMENT_END if opener == _COMMENT else f"</{opener[1:-1]}>"
        self._is_fence, self.may_be_unclosed = False, True
        self.inside = re.compile(f"\n|{whole_or_begun([self._closer])}")

    def step(self, cursor: Cursor) -> None:
        """Move past the line end, the tag, or the run of backticks or tildes, that comes next."""
        text, start = cursor.text, cursor.position
        if text[start] == "\n":
            return self._end_line(cursor)
        if text[start] in "<-":
            if cursor.accept(self._closer):
                self.inside = None
            cursor.position = max(cursor.position, start + 1)
            return None
        run = cursor.run(_RUN[text[start]])
        line = _LINE_SO_FAR.search(text, start - CONTEXT, start) if len(run) >= 3 else None
        if self.inside and self._is_fence:
            if run.startswith(self._closer) and (self._on_first_line or self._closes_fence(line, cursor)):
                self.inside = None
        elif self.inside and run == self._closer:
            self.inside = None
        elif line or (not self.inside and run[0] == "`"):
            # Models also open a fence at the end of a line of prose, and then they label it.
            is_fence = bool(line) or (len(run) >= 3 and _rest_of_line(cursor).isalnum())
            self.inside, self._closer, self._margin = _IN_SPAN, run, line[1] if line else ""
            self._is_fence = self._on_first_line = is_fence
            self.may_be_unclosed = not is_fence or self._margin.expandtabs(4).startswith("    ")
        return None

    def _end_line(self, cursor: Cursor) -> None:
        text, start = cursor.text, cursor.position
        cursor.position += 1
        if self._is_fence and self.may_be_unclosed:  # it is indented, so a paragraph or fence that is not ends it
            is_indented = cursor.peek(" ", "\t", "\r", "\n", tight=True)
            if not is_indented and (_BLANK_LINE.search(text, start - CONTEXT, start) or cursor.peek("`", tight=True)):
                self.inside = None
            self._on_first_line = False
        elif self._is_fence:
            self._on_first_line, self.inside = False, _IN_FENCE[self._closer[0]]
        elif self._closer[0] == "`" and _BLANK_LINE.search(text, start - CONTEXT, start):
            self.inside = None

    def settle(self, cursor: Cursor) -> None:
        """After a call on lines of its own: leave the code, unless its closer is still to come."""
        is_span = self._closer[0] == "`" and not self._is_fence
        end = _PARAGRAPH_END.search(cursor.text, cursor.position) if is_span else None
        if not (end or cursor.ended):
            raise NotYet
        rest = cursor.text[cursor.position : end.start() if end else None]
        closers = rest.count(self._closer)
        opener = _COMMENT if self._closer == _COMMENT_END else f"<{self._closer[2:-1]}"
        is_closed = closers > rest.count(opener) if self._closer[-1] == ">" else closers % 2
        if not (is_closed or cursor.cut):
            self.inside = None
        self.may_be_unclosed = False

    def is_closed(self, code: str) -> bool:
        """Whether the code that has just passed ended in its closer."""
        return code.endswith(self._closer)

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
