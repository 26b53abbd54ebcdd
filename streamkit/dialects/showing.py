"""Tells a marked call that is shown from one that is made, by the text around it."""

import re

from streamkit.arguments.cursor import NotYet
from streamkit.dialects.lines import CONTEXT, FULL_STOPS, QUOTES, LineSoFar
from streamkit.dialects.literals import Literals
from streamkit.dialects.markup import Markup
from streamkit.dialects.reader import CallReader
from streamkit.dialects.reasoning import ANSWER_WRAPPERS, CLOSERS, END_TOKENS, RESULT_HEADERS, TURN_HEADERS

_ENDINGS = {*END_TOKENS, *ANSWER_WRAPPERS, *CLOSERS, *TURN_HEADERS, *RESULT_HEADERS, "</s>"}
_MARGIN = re.compile(r"[\s>]*")
# Sampling now and then leaves one token after a call.
_STRAY_WORD = re.compile(r"[ \t]*[A-Za-z0-9]{0,12}\s*")


class Showing:
    def __init__(self, reader: CallReader, literals: Literals) -> None:
        self._reader, self._literals = reader, literals
        # Calls in a row stand or fall together.
        self._row_end, self._row_is_shown = 0, False

    def is_shown(self, markup: Markup, start: int, offset: int, line: LineSoFar) -> bool:
        """`offset` is that of `start` in the whole text. Raises `NotYet` until enough has followed."""
        if offset < self._row_end:
            return self._row_is_shown
        if markup.closed_by_end and (line.names or line.is_block):  # half an example takes the prose for arguments
            return True
        if markup.text[start - CONTEXT : start].rstrip().endswith(tuple(QUOTES)) and markup.peek(*QUOTES):
            return True
        if line.is_blank and not line.is_block:
            return False
        is_shown, end = self._prose_follows(markup, line)
        self._row_end, self._row_is_shown = offset + end - start, is_shown
        return is_shown

    def _prose_follows(self, markup: Markup, line: LineSoFar) -> tuple[bool, int]:
        """Whether prose comes after this row of calls, on its line or after its block; and where the row ends."""
        text, position = markup.text, markup.position
        while True:
            tag = self._literals.find(text, position, len(text))
            literals = self._literals.at(text, tag)
            gap = text[position : tag if literals or not markup.ended else None]
            if line.is_block:
                is_prose = not _MARGIN.fullmatch(gap)
            elif gap.lstrip(" \t\r")[:1] == "\n" or (line.tail[-1] in FULL_STOPS and gap[:1].isalpha()):
                return False, position  # nobody glues an example between two sentences
            else:
                is_prose = not _STRAY_WORD.fullmatch(gap)
            if is_prose:
                return True, position
            if not markup.ended and (tag == len(text) or self._literals.may_begin_at(text, tag)):
                raise NotYet
            if not literals or literals[0] in _ENDINGS:
                return False, position
            parse = self._reader.read(text, tag, literals, (), ended=markup.ended, cut=markup.cut)
            if not (parse and parse.calls):
                return not (parse and parse.markup.marked), position
            position = parse.markup.position
