"""Tells a marked call that is shown from one that is made, by the text around it."""

import re

from streamkit.arguments.cursor import NotYet
from streamkit.dialects.lines import CONTEXT, FULL_STOPS, LineSoFar
from streamkit.dialects.literals import Literals
from streamkit.dialects.markup import Markup
from streamkit.dialects.reader import CallReader
from streamkit.dialects.reasoning import ENDINGS

_MARGIN = re.compile(r"[\s>]*")
# Sampling now and then leaves one token after a call.
_STRAY_TOKEN = re.compile(r"[ \t]*+(?:[A-Za-z0-9]{0,12}+|[,;])\s*+")
_LONE_WORD = re.compile(r"(?:\A|> )(?!use )[a-z]+ \Z")
_CANNOT_END_A_SENTENCE = {"a", "after", "an", "and", "but", "if", "of", "or", "the", "to"}
# As in "CALL would delete it", but not "CALL - deleting it". The last pattern is all that may still become one.
_LINK, _LOWER = r"(?:[,:]| [\u2013\u2014-])?", "[a-z'\u00df-\u00ff\u0430-\u045f]"
_PREDICATE = re.compile(rf"{_LINK} (?!(?:and )?then |[a-z]+ing ){_LOWER}{{1,16}}+,? [^\s<\[{{]")
_PREDICATE_BEGUN = re.compile(rf"{_LINK}(?: (?:and [then]{{0,4}}|{_LOWER}{{0,16}}+,? ?))?")
_NEXT_MARK_CLOSES = re.compile(r"""[^"]*+(?<=[^\s\d`^])"(?:[.,;:!?)]?(?:\s|\Z))""")
# A mark opens nothing where it means inches, is itself quoted, or stands in a pattern such as [^"].
_OUTSIDE_QUOTATIONS = re.compile(
    r"""(?:[^"“„«「]++|(?<=[\d`'^])"|"[^"]*+"|“[^”]*+”|„[^“”]*+[“”]|«[^»]*+»|「[^」]*+」)*+"""
)


def _open_mark(text: str) -> str:
    """The quotation mark that `text` leaves open."""
    return text[_OUTSIDE_QUOTATIONS.match(text).end() :][:1]  # type: ignore[union-attr]


def _ends_sentence(line: LineSoFar, after: str) -> bool:
    """As in "Use CALL instead": the word after the call is no stray token where a sentence was left open."""
    is_open = line.tail[-1] == " " and line.tail[-2:-1].isalpha() and not _LONE_WORD.search(line.tail)
    return is_open and after[:1] == " " and after[1:2].islower() and after.strip() not in _CANNOT_END_A_SENTENCE


class Showing:
    """Its positions are those of the text that the scanner has in hand."""

    def __init__(self, reader: CallReader, literals: Literals) -> None:
        self._reader, self._literals = reader, literals
        # Calls in a row stand or fall together.
        self._row_end, self._row_is_shown = 0, False
        self._mark, self._position = "", 1  # one character before it is read again
        self._marks_pair_up: bool | None = None

    def follow_quotes(self, text: str, end: int, next_position: int) -> None:
        """Note which quotation is open at `end`. That place will have `next_position` from now on."""
        start = self._position - (text[self._position - 1] not in '"“”„«»「」')
        self._mark, self._position = _open_mark(self._mark + text[start:end]), next_position

    def skip_call(self, end: int) -> None:
        """A call that is made is in no quotation, and the marks in its values open none."""
        self._mark, self._position = "", end

    def is_shown(self, markup: Markup, start: int, offset: int, line: LineSoFar) -> bool:
        """`offset` is that of `start` in the whole text. Raises `NotYet` until enough has followed."""
        if offset < self._row_end:
            return self._row_is_shown
        if markup.closed_by_end and (line.names or line.is_block):  # half an example takes the prose for arguments
            return not markup.cut
        if self._is_quoted(markup, start):
            return True
        if line.is_blank and not line.is_block:
            return self._opens_sentence(markup)
        is_shown, end = self._prose_follows(markup, line)
        self._row_end, self._row_is_shown = offset + end - start, is_shown
        return is_shown

    def _is_quoted(self, markup: Markup, start: int) -> bool:
        text = markup.text
        if text[start - CONTEXT : start].rstrip().endswith(("'", "‘")) and markup.peek("'", "’"):
            return True
        self.follow_quotes(text, start, start)
        if self._mark and self._marks_pair_up is None:
            if not markup.ended:  # until then, a mark that seems to close it may open the next
                raise NotYet
            is_closed_next = self._mark == '"' and _NEXT_MARK_CLOSES.match(text, markup.position)
            self._marks_pair_up = bool(is_closed_next) or not _open_mark(self._mark + text[markup.position :])
        return bool(self._mark and self._marks_pair_up)

    def _opens_sentence(self, markup: Markup) -> bool:
        if not markup.ended and _PREDICATE_BEGUN.fullmatch(markup.text, markup.position):
            raise NotYet
        return bool(_PREDICATE.match(markup.text, markup.position))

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
                is_prose = not _STRAY_TOKEN.fullmatch(gap) or _ends_sentence(line, gap)
            if is_prose:
                return True, position
            if not markup.ended and (tag == len(text) or self._literals.may_begin_at(text, tag)):
                raise NotYet
            if not literals or literals[0] in ENDINGS:
                return "," in gap, position
            if "\n" in gap and not line.is_block:  # the word ended a sentence, and the next call is another matter
                return True, position
            parse = self._reader.read(text, tag, literals, (), ended=markup.ended, cut=markup.cut)
            if not (parse and parse.calls):
                return not (parse and parse.markup.marked), position
            position = parse.markup.position
