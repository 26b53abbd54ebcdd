"""Decides which control tokens are used and which are only named."""

import re

from streamkit.arguments.cursor import Cursor, NotMine
from streamkit.dialects.code import HTML_OPENERS
from streamkit.dialects.lexicon import STRIKE, STRIKE_END, THOUGHTS, UNUSED
from streamkit.dialects.lines import FULL_STOPS, QUOTES, LineSoFar, sentence_goes_on
from streamkit.dialects.reasoning import OWN_HEADERS, PLAIN_TURN_HEADERS, RESULT_HEADERS, TURN_HEADERS, take_token
from streamkit.dialects.scanner import Scanner

_UNSPACED = re.compile(r"[\u3001\u3040-\u30ff\u4e00-\u9fff\uff0c]")
_HEADER_ENDS = ("\n", "<|end_header_id|>\n", "<|header_end|>\n")


def _names_header(line: LineSoFar, after: Cursor) -> bool:
    """Prose does not glue one to a full stop, and a template does not indent it."""
    if line.names or (line.is_blank and line.is_block):
        return True
    return not line.tail.endswith(tuple(FULL_STOPS)) and sentence_goes_on(after, after.position)


def _is_index(token: str, line: LineSoFar, after: Cursor) -> bool:
    """As in `ops[INST] = 3`."""
    return token[0] == "[" and line.tail[-1:].isalnum() and bool(after.peek("=", "+", "!="))


def _is_in_unspaced_sentence(line: LineSoFar, after: Cursor) -> bool:
    """Chinese and Japanese put no space around a word."""
    return bool(_UNSPACED.match(line.tail[-1:]) and not after.at_end() and _UNSPACED.match(after.text, after.position))


class TokenScanner(Scanner):
    """Takes control tokens and imagined turns out of one choice's text. `CallFinder` adds the dialects."""

    _open_strikes = 0
    _saw_closer = False
    _doubted_from: int | None = None
    """The offset after a header that may be real, but has been left in the text."""

    @property
    def calls_end(self) -> int | None:
        """The offset after which no call counts."""
        return self.turn_end if self._doubted_from is None else self._doubted_from

    def _token(self, cursor: Cursor, token: str) -> int:
        text, start, line = cursor.text, cursor.position, self._line(cursor.text, cursor.position)
        take_token(cursor, token)
        end = cursor.position
        is_result = token in RESULT_HEADERS and self._has_called()
        if is_result and not (line.names or (not line.is_blank and sentence_goes_on(cursor, end))):
            return self._end_turn(text, start)
        if token == STRIKE or (token == STRIKE_END and self._open_strikes):
            self._open_strikes += 1 if token == STRIKE else -1
            self._prose(token)
        elif token in self._lexicon.enders:
            return self._run_of_tokens(self._cursor(text, start), line)
        elif token in self._lexicon.draft_ends:
            if line.names and sentence_goes_on(cursor, end):
                raise NotMine
            self._lone_closer(cursor, start, stays=token not in self._lexicon.closers)
        elif token in HTML_OPENERS and not sentence_goes_on(cursor, end if token[-1] == ">" else start):
            self._prose(token)
            self._code.open_element(token)
            self._aside = []
        elif token == UNUSED and text[start - 1] not in QUOTES and not (line.names and sentence_goes_on(cursor, end)):
            self._remove(text, start, end)
        elif token in THOUGHTS and (token[-1] == "\n" or not (line.names or sentence_goes_on(cursor, end))):
            self._remove(text, start, end)
            self._thought = THOUGHTS[token]
        elif token not in TURN_HEADERS or self._open_strikes or _names_header(line, cursor):
            raise NotMine
        elif _is_index(token, line, cursor) or _is_in_unspaced_sentence(line, cursor):
            self._doubted_from = self._doubted_from or self._offset_of(end)
            raise NotMine
        elif token in OWN_HEADERS and not (self.has_spoken or self._has_called()):
            self._remove(text, start, end)
        else:
            return self._end_turn(text, start)
        return end

    def _run_of_tokens(self, cursor: Cursor, line: LineSoFar) -> int:
        """End tokens go where the text, the turn or one of its messages ends. An answer's wrappers go unless named."""
        text, start, spans = cursor.text, cursor.position, []
        while token := cursor.accept(*self._lexicon.enders):
            spans.append((cursor.position - len(token), cursor.position))
            if token in RESULT_HEADERS and self._has_called():
                break
        end, goes = cursor.position, cursor.at_end()
        if not goes and (header := cursor.accept(*TURN_HEADERS, *PLAIN_TURN_HEADERS * (not line.names))):
            goes = not line.names or "\n" in text[end : cursor.position] or bool(cursor.peek(*_HEADER_ENDS, tight=True))
            goes &= not text.endswith(("    ", "\t"), end, cursor.position - len(header))
            if goes and (self.has_spoken or self._has_called() or header not in OWN_HEADERS):
                return self._end_turn(text, start)
        elif not goes and any(text[first:last] in self._lexicon.wrappers for first, last in spans):
            goes = not (line.is_in_string or (line.names and sentence_goes_on(cursor, end)))
        elif not goes:
            goes = not line.names and bool(cursor.peek(*self._lexicon.sequels, *RESULT_HEADERS))
        if not goes:
            self._prose(text[start:end])
            return end
        for first, last in spans:
            if first > start:
                self._prose(text[start:first])
            if first > spans[0][0] and text[first:last] in RESULT_HEADERS:
                return first
            self._remove(text, first, start := last)
        return end

    def _lone_closer(self, cursor: Cursor, start: int, *, stays: bool) -> None:
        text, end = cursor.text, cursor.position
        while cursor.accept(*self._lexicon.enders):
            pass
        is_last = cursor.at_end()
        self._end_drafts(self._offset_of(start), is_last=is_last)
        if stays:
            return self._prose(text[start:end])
        if is_last or not self.has_spoken:
            return self._remove(text, start, end)
        self._closer_in_text(text[start:end], self._offset_of(start))
        self._markup_end = self._offset_of(end)
        if not self._saw_closer:
            self._saw_closer = True
            self._notice(
                "reasoning_closer",
                "The text closes a reasoning block that it never opened, so reasoning may be in the answer. "
                "Turn on the server's reasoning parser, or use SplitReasoning(prompt_opens=True).",
                text[start:end],
            )
        return None

    # What CallFinder overrides.

    def _closer_in_text(self, closer: str, offset: int) -> None:
        self._prose(closer)

    def _has_called(self) -> bool:
        return False

    def _end_drafts(self, offset: int, *, is_last: bool) -> None: ...
