"""Tells a marked call that is made from one that is only shown.

A call is made if it stands outside code, quotations and drafts, and ends its line. Otherwise it is shown.
The scanner knows about code and drafts. This module knows about quotations and lines.
"""

import re

from streamkit.arguments.cursor import Cursor, NotYet
from streamkit.dialects.characters import FULL_STOPS, ZERO_WIDTH, is_cased, is_caseless
from streamkit.dialects.fragments import damaged_closer_ends_line
from streamkit.dialects.lexicon import Lexicon
from streamkit.dialects.lines import LineSoFar
from streamkit.dialects.markup import Markup
from streamkit.dialects.quotations import Quotations, is_closed_later
from streamkit.dialects.reader import ON_A_LINE, CallReader, Parse
from streamkit.dialects.reasoning import CLOSERS, PLAIN_RESULT_HEADERS

_GAP_ON_A_LINE = re.compile(rf"(?:[^\S\n]|[{ZERO_WIDTH}])*+(?P<separator>[,;][^\S\n]*+)?")
_GAP_IN_A_BLOCK = re.compile(rf"[\s{ZERO_WIDTH}]*+(?P<separator>[,;]\s*+)?")
_SENTENCE_END = re.compile("|".join((f"[\n{FULL_STOPS}]", *map(re.escape, CLOSERS))))
# How a special token begins that the lexicon does not know, or a result that the model writes itself.
_OTHER_TOKENS = ("<|", "<｜", *(header for header in PLAIN_RESULT_HEADERS if header.startswith("<")))
# Nobody shows this many calls in a row, and a model that loops must not be waited for.
_LONGEST_ROW = 32


class Showing:
    """Judges the calls of one text, in order. Its positions are those of the text that the scanner has in hand."""

    def __init__(self, reader: CallReader, lexicon: Lexicon) -> None:
        self._reader = reader
        self._lexicon = lexicon
        self._quotations = Quotations()
        self._is_closed_later: dict[str, bool] = {}
        self._followed_to = 1
        self._sentence_shows_a_call = False
        self._made_row_end = 0

    def forget(self, text: str, kept: int) -> None:
        """Take in the prose of `text`, of which the scanner will keep only `kept` characters."""
        self._follow(text, len(text) - 1)  # what the last character means depends on the next one
        self._followed_to -= len(text) - kept

    def note_made(self, end: int) -> None:
        """A call that is made stands in no quotation, and the marks in its values open none."""
        self._quotations.open_marks.clear()
        self._followed_to = end

    def is_in_made_row(self, offset: int) -> bool:
        """Whether the call at `offset` of the whole text follows a marked one that is made, with no prose between."""
        return offset < self._made_row_end

    def is_shown(self, parse: Parse, offset: int, line: LineSoFar) -> bool:
        """`offset` is that of the call in the whole text. Raises `NotYet` until enough has followed."""
        if self.is_in_made_row(offset):
            return False
        markup = parse.markup
        self._follow(markup.text, parse.start)
        if markup.closed_by_end and (line.names or line.is_block):
            # Half an example takes the prose after it for its arguments, so it only seems to end its line.
            return not markup.cut

        # The calls of one sentence are shown together, or the last would run in "use this CALL or that CALL".
        if not (self._sentence_shows_a_call or line.is_quoted or self._is_in_quotation(markup)):
            row_end = self._end_of_row_that_ends_line(markup, line)
            if row_end is not None:
                self._made_row_end = offset + row_end - parse.start
                return False
        self._sentence_shows_a_call = True
        self._followed_to = markup.position
        return True

    def _follow(self, text: str, end: int) -> None:
        start = self._followed_to
        if start >= end:
            return
        self._quotations.follow(text, start, end)
        if self._sentence_shows_a_call and _SENTENCE_END.search(text, start, end):
            self._sentence_shows_a_call = False
        self._followed_to = end

    def _is_in_quotation(self, markup: Markup) -> bool:
        """A mark that nothing closes is a stray one, and opens no quotation."""
        for opener in self._quotations.open_marks:
            if opener not in self._is_closed_later:  # to read the rest again for each call would be quadratic
                if not markup.ended:
                    raise NotYet
                self._is_closed_later[opener] = is_closed_later(opener, markup.text, markup.position)
            if self._is_closed_later[opener]:
                return True
        return False

    def _end_of_row_that_ends_line(self, markup: Markup, line: LineSoFar) -> int | None:
        """Where this call and those straight after it end. None if prose follows them.

        An indented block is Markdown's code, but some templates indent real calls. So there the row must end the text.
        """
        text, end = markup.text, markup.position
        gap_pattern = _GAP_IN_A_BLOCK if line.is_block else _GAP_ON_A_LINE
        for _ in range(_LONGEST_ROW):
            gap = gap_pattern.match(text, end)
            assert gap is not None  # the pattern matches the empty text too
            position = gap.end()
            if not markup.ended and (position == len(text) or self._lexicon.literals.may_begin_at(text, position)):
                raise NotYet
            if self._is_line_end(markup, position):
                return None if gap["separator"] else end
            if position == end and not line.is_block and _begins_sentence(text[position], line):
                return end
            following = self._reading_at(markup, position)
            if following is None:
                return end if position == end and damaged_closer_ends_line(markup, position) else None
            if not following.calls:  # a call that is cut or cannot be read is no prose either
                return end
            end = following.markup.position
        return end

    def _is_line_end(self, markup: Markup, position: int) -> bool:
        """A control token ends the line too, since it ends or interrupts what the model was writing."""
        text = markup.text
        if position == len(text) or text[position] == "\n":
            return True
        literals = self._lexicon.literals.at(text, position)
        if literals:
            return literals[0] in self._lexicon.control_tokens
        if Cursor(text, position, ended=markup.ended).peek(*_OTHER_TOKENS, tight=True):
            return True
        return text[position] in "<[" and self._lexicon.literals.may_begin_at(text, position)  # the end cut a token

    def _reading_at(self, markup: Markup, position: int) -> Parse | None:
        """The next call of a row, or what was meant as one. None for prose."""
        text = markup.text
        markers = self._lexicon.literals.at(text, position)
        places = ON_A_LINE if self._reader.head.match(text, position) else ()
        parse = self._reader.read(text, position, markers, places, ended=markup.ended, cut=markup.cut)
        if parse is None or parse.calls:
            return parse
        is_tag = parse.markup.marked and not parse.markup.marker[:1].isalpha()
        return parse if is_tag or parse.markup.opened else None


def _begins_sentence(letter: str, line: LineSoFar) -> bool:
    """Whether a letter that is glued to a call's end begins a new sentence, as Gemma's template writes one."""
    if letter.istitle():
        # Scripts without capitals glue a foreign name into their sentences, so there a capital proves nothing.
        return not is_caseless(line.tail[-1:])
    # A caseless letter proves nothing either, unless a whole sentence in another script stood before the call.
    return is_caseless(letter) and line.ends_sentence and is_cased(line.tail[-2:-1])
