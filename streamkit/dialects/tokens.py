"""Decides which control tokens are used and which are only named."""

from streamkit.advice import advice
from streamkit.arguments.cursor import Cursor, NotMine
from streamkit.dialects.characters import QUOTATION_MARKS, is_caseless, may_touch_a_word
from streamkit.dialects.lexicon import STRIKE, STRIKE_END, THOUGHTS, UNUSED
from streamkit.dialects.lines import LineSoFar, is_named, sentence_goes_on
from streamkit.dialects.reasoning import OWN_HEADERS, PLAIN_TURN_HEADERS, RESULT_HEADERS, TURN_HEADERS, take_token
from streamkit.dialects.scanner import Scanner
from streamkit.markdown import HTML_OPENERS

_HEADER_ENDS = ("\n", "<|end_header_id|>\n", "<|header_end|>\n")


class TokenScanner(Scanner):
    """Takes control tokens and imagined turns out of one choice's text. `CallFinder` adds the dialects.

    Each method for a kind of token gets a cursor that stands after the token, and returns where to read on.
    It raises `NotMine` for a token that is only named.
    """

    _open_strikes = 0
    _has_reported_closer = False
    _in_first_thought = False
    """Whether the text opened with a thought that stays in it, and that has not closed yet."""
    _in_later_thought = False
    """The same, for a thought that opened after prose or a call."""
    _doubted_from: int | None = None
    """The offset after a header that may be real, but has been left in the text."""

    @property
    def calls_end(self) -> int | None:
        """The offset after which no call counts."""
        return self.turn_end if self._doubted_from is None else self._doubted_from

    def _token(self, cursor: Cursor, token: str) -> int:
        start = cursor.position
        line = self._line(cursor.text, start)
        take_token(cursor, token)
        if token in RESULT_HEADERS and self._has_called() and not _names_result(line, cursor):
            return self._end_turn(cursor.text, start)
        if token == STRIKE or (token == STRIKE_END and self._open_strikes):
            self._open_strikes += 1 if token == STRIKE else -1
            self._prose(token)
            return cursor.position
        if token in self._lexicon.enders:
            return self._run_of_enders(self._cursor(cursor.text, start), line)
        if token in self._lexicon.draft_starts:
            return self._thought_in_text(cursor, start, line)
        if token in self._lexicon.draft_ends:
            return self._closer(cursor, start, line, stays=token not in self._lexicon.closers)
        if token in HTML_OPENERS:
            return self._element(cursor, token)
        if token == UNUSED:
            return self._unused_token(cursor, start, line)
        if token in THOUGHTS:
            return self._thought_channel(cursor, start, line, token)
        if token in TURN_HEADERS:
            return self._header(cursor, start, line, token)
        raise NotMine

    def _has_output(self) -> bool:
        return self.has_spoken or self._has_called()

    def _element(self, cursor: Cursor, opener: str) -> int:
        if opener.endswith(">") and sentence_goes_on(cursor, cursor.position):  # as in "a <code> tag"
            raise NotMine
        self._prose(opener)
        self._code.open_element(opener)
        self._passing_code = []
        return cursor.position

    def _unused_token(self, cursor: Cursor, start: int, line: LineSoFar) -> int:
        if cursor.text[start - 1] in QUOTATION_MARKS or is_named(line, cursor):
            raise NotMine
        self._remove(cursor.text, start, cursor.position)
        return cursor.position

    def _thought_channel(self, cursor: Cursor, start: int, line: LineSoFar, opener: str) -> int:
        if not opener.endswith("\n") and (line.names or sentence_goes_on(cursor, cursor.position)):
            raise NotMine
        self._remove(cursor.text, start, cursor.position)
        self._thought = THOUGHTS[opener]
        return cursor.position

    def _thought_in_text(self, cursor: Cursor, start: int, line: LineSoFar) -> int:
        """An opener such as `<think>` stays, since an answer may be about it. But the calls after it are drafts."""
        if is_named(line, cursor) or _is_spaced_as_a_foreign_word(line, cursor):
            raise NotMine
        if self._has_output():
            self._in_later_thought = True
        else:
            self._in_first_thought = True
        self._prose(cursor.text[start : cursor.position])
        return cursor.position

    def _closer(self, cursor: Cursor, start: int, line: LineSoFar, *, stays: bool) -> int:
        text, end = cursor.text, cursor.position
        if self._in_later_thought and not self._in_first_thought:
            self._in_later_thought = False
            self._prose(text[start:end])
            self._markup_end = self._offset_of(end)
            return end
        if is_named(line, cursor):
            raise NotMine

        # No opener may have come, so all that stands before the closer is taken for reasoning.
        while cursor.accept(*self._lexicon.enders):
            pass
        is_last = cursor.at_end()
        self._in_first_thought = self._in_later_thought = False
        self._end_drafts(self._offset_of(start), is_last=is_last)
        if stays:
            self._prose(text[start:end])
        elif is_last or not self.has_spoken:
            self._remove(text, start, end)
        else:
            self._closer_in_text(text[start:end], self._offset_of(start))
            self._markup_end = self._offset_of(end)
            self._report_closer(text[start:end])
        return end

    def _report_closer(self, closer: str) -> None:
        if not self._has_reported_closer:
            self._has_reported_closer = True
            cause = "The text closes a reasoning block that it never opened, so reasoning may be in the answer."
            remedy = advice(
                "Turn on the server's reasoning parser, or use {prompt_opens}.",
                "Turn on the server's reasoning parser.",
            )
            self._notice("reasoning_closer", f"{cause} {remedy}", closer)

    def _header(self, cursor: Cursor, start: int, line: LineSoFar, header: str) -> int:
        if self._open_strikes or _names_header(line, cursor):
            raise NotMine
        if _is_index(header, line, cursor) or _is_in_unspaced_sentence(line, cursor):
            if self._doubted_from is None:
                self._doubted_from = self._offset_of(cursor.position)
            raise NotMine
        if header in OWN_HEADERS and not self._has_output():
            self._remove(cursor.text, start, cursor.position)
            return cursor.position
        return self._end_turn(cursor.text, start)

    def _run_of_enders(self, cursor: Cursor, line: LineSoFar) -> int:
        """End tokens go where the text, the turn or one of its messages ends. An answer's wrappers go unless named."""
        text, start = cursor.text, cursor.position
        spans = self._take_enders(cursor)
        end = cursor.position
        if cursor.at_end():
            return self._remove_enders(text, spans)

        headers = TURN_HEADERS if line.names else (*TURN_HEADERS, *PLAIN_TURN_HEADERS)
        header = cursor.accept(*headers)
        if header:
            are_used = _is_laid_out_as_a_turn(line, cursor, end, header)
            if are_used and (self._has_output() or header not in OWN_HEADERS):
                return self._end_turn(text, start)
        elif any(text[first:last] in self._lexicon.wrappers for first, last in spans):
            are_used = not (line.is_in_string or is_named(line, cursor))
        else:
            are_used = not line.names and bool(cursor.peek(*self._lexicon.sequels, *RESULT_HEADERS))
        if are_used:
            return self._remove_enders(text, spans)
        self._prose(text[start:end])
        return end

    def _take_enders(self, cursor: Cursor) -> list[tuple[int, int]]:
        """Move past the end tokens and wrappers that come next, and give the place of each."""
        spans = []
        while token := cursor.accept(*self._lexicon.enders):
            spans.append((cursor.position - len(token), cursor.position))
            if token in RESULT_HEADERS and self._has_called():
                break
        return spans

    def _remove_enders(self, text: str, spans: list[tuple[int, int]]) -> int:
        """The white space between them stays. One that may also open a tool's result is left to be read again."""
        run_start = position = spans[0][0]
        for start, end in spans:
            if start > position:
                self._prose(text[position:start])
            if start > run_start and text[start:end] in RESULT_HEADERS:
                return start
            self._remove(text, start, end)
            position = end
        return position

    # What CallFinder overrides.

    def _closer_in_text(self, closer: str, offset: int) -> None:
        self._prose(closer)

    def _has_called(self) -> bool:
        return False

    def _end_drafts(self, offset: int, *, is_last: bool) -> None:
        """Reasoning ended at `offset`. With `is_last`, the text ends there too."""


def _names_result(line: LineSoFar, after: Cursor) -> bool:
    """A result's own words may follow its header in lower case, so at the start of a line that is no sign."""
    return line.names or (not line.is_blank and sentence_goes_on(after, after.position))


def _names_header(line: LineSoFar, after: Cursor) -> bool:
    """Prose does not glue a header to a full stop, and a template does not indent one."""
    if line.names or (line.is_blank and line.is_block):
        return True
    return not line.ends_sentence and sentence_goes_on(after, after.position)


def _is_index(token: str, line: LineSoFar, after: Cursor) -> bool:
    """Whether it is code, as in `ops[INST] = 3`."""
    return token[0] == "[" and line.tail[-1:].isalnum() and bool(after.peek("=", "+", "!="))


def _is_in_unspaced_sentence(line: LineSoFar, after: Cursor) -> bool:
    """Scripts such as Chinese put no space around a word."""
    return may_touch_a_word(line.tail[-1:]) and not after.at_end() and may_touch_a_word(after.text[after.position])


def _is_spaced_as_a_foreign_word(line: LineSoFar, after: Cursor) -> bool:
    """A script without capitals cannot show by its next letter that a sentence goes on, but it shows it by spaces."""
    following = after.text[after.position : after.position + 2]
    return line.names and following[:1] == " " and is_caseless(following[1:])


def _is_laid_out_as_a_turn(line: LineSoFar, after: Cursor, enders_end: int, header: str) -> bool:
    """Whether end tokens and the header after them stand as a template writes them, and not as a listing does."""
    text = after.text
    header_start = after.position - len(header)
    if text.endswith(("    ", "\t"), enders_end, header_start):
        return False
    return not line.names or "\n" in text[enders_end : after.position] or bool(after.peek(*_HEADER_ENDS, tight=True))
