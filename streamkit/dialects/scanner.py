"""The one scanner: it finds markers outside code, and holds text only while one could be there."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from streamkit.arguments.cursor import Cursor, NotMine, NotYet
from streamkit.dialects.code import CONTEXT, CodeTracker
from streamkit.dialects.literals import Literals, whole_or_begun
from streamkit.dialects.reasoning import ANSWER_HEADERS, CLOSERS, END_TOKENS
from streamkit.errors import Failure
from streamkit.events import Event, Notice, Text
from streamkit.limits import Limits, exceeded

_UNUSED, _STRIKE, _STRIKE_END = "<unused", "<s>", "</s>"
_TOKENS = (*END_TOKENS, *ANSWER_HEADERS, _UNUSED, _STRIKE, _STRIKE_END, *CLOSERS)
_ANY = re.compile("")
_DIGITS = re.compile(r"\d*")
_LAST = CONTEXT - 1
_ALWAYS_RETRY_BELOW = 64
_TOKEN_OR_STRIKE_END = re.compile("|".join(map(re.escape, (*END_TOKENS, _STRIKE_END))))


@lru_cache(maxsize=32)
def _compile(
    markers: tuple[str, ...], starts: str, letter_after: str
) -> tuple[Literals, re.Pattern[str], re.Pattern[str]]:
    """The literals; a pattern for every place to look at; and a looser one that `re` can search four times as fast."""
    literals = Literals((*_TOKENS, *markers))
    common = f"`|~|{whole_or_begun(literals.all, at_word_start=True)}{starts}"
    exact = f"|(?<=[{letter_after}])[A-Za-z_]" if letter_after else ""
    # It is fast because each branch opens with a plain character, so it must begin one character early.
    loose = "".join(f"|{re.escape(character)}[A-Za-z_]" for character in letter_after)
    return literals, re.compile(common + exact), re.compile(common + loose)


class Scanner:
    """By itself it takes control tokens out of one choice's text. `CallFinder` adds the dialects."""

    def __init__(
        self, choice: int, limits: Limits, markers: Iterable[str] = (), starts: str = "", letter_after: str = ""
    ) -> None:
        """Besides `markers`, it looks at the pattern `starts`, and at a letter after any of `letter_after`."""
        self._choice, self._limits = choice, limits
        self._literals, self._in_prose, self._roughly_in_prose = _compile(tuple(markers), starts, letter_after)
        self._code = CodeTracker()
        self._before = "\n" * CONTEXT
        self._held: list[str] = []
        self._held_size = self._retry_at = 0
        self._consumed = 0
        self._out: list[str | Event] = []
        self._ended = self._cut = False
        self._search = self._rough_search = _ANY.search
        self._removed: list[str] = []
        self._removed_size = self._open_strikes = 0
        self._saw_closer = False

    @property
    def offset(self) -> int:
        """How much text has come in."""
        return self._consumed + self._held_size

    def feed(self, event: Text) -> Event | list[Event]:
        text = event.text
        probe = self._before + text
        if self._rough_search(probe, _LAST) is None or self._search(probe, CONTEXT) is None:
            self._before = probe[-CONTEXT:]
            self._consumed += len(text)
            return event
        self._held.append(text)
        self._held_size += len(text)
        if self._held_size < self._retry_at:
            return []
        self._scan()
        events = self._drain() if self._out else []
        return event if events == [event] else events

    def finish(self, *, cut: bool) -> list[Event]:
        """`cut` says that the model did not stop by itself."""
        self._ended, self._cut = True, cut
        self._scan()
        self._wrap_up()
        if self._removed:
            message = "Control tokens leaked into the text and were removed. Check the server's stop tokens."
            self._notice("control_token", message, "".join(self._removed))
        return self._drain()

    def _scan(self) -> None:
        text, position = self._before + "".join(self._held), CONTEXT
        while position < len(text):
            found = self._pattern().search(text, position)
            start = found.start() if found else len(text)
            if start > position:
                self._prose(text[position:start])
                position = start
            if found:
                try:
                    position = self._step(text, start)
                except NotYet:
                    break
        self._before, rest = text[position - CONTEXT : position], text[position:]
        self._consumed += position - CONTEXT
        self._held, self._held_size = [rest] if rest else [], len(rest)
        # Reading held text again for every delta would be quadratic, so wait until it has grown by a quarter.
        self._retry_at = 0 if len(rest) < _ALWAYS_RETRY_BELOW else min(len(rest) * 5 // 4, self._limits.held_size)
        pattern = _ANY if rest or self._is_waiting() else self._pattern()
        self._search = pattern.search
        self._rough_search = (self._roughly_in_prose if pattern is self._in_prose else pattern).search
        self._check_size(len(rest))

    def _check_size(self, size: int) -> None:
        if size + self._removed_size > self._limits.held_size:
            self._out.append(Failure(exceeded(self._limits, "held_size"), choice=self._choice))

    def _pattern(self) -> re.Pattern[str]:
        return self._code.inside or self._in_prose

    def _step(self, text: str, start: int) -> int:
        """Deal with what stands at `start`, and return where that ends."""
        end = start + 1
        if not self._code.inside:
            if not self._ended and self._literals.may_begin_at(text, start):
                raise NotYet
            markers = self._literals.at(text, start)
            if markers and markers[0] in _TOKENS:
                with suppress(NotMine):
                    return self._token(Cursor(text, start, ended=self._ended), markers[0])
            taken, end = self._read_markup(text, start, markers)
            if taken:
                return end
        if self._code.inside or text[start] in "`~":
            cursor = Cursor(text, start, ended=self._ended)
            self._code.step(cursor)
            end = cursor.position
        self._prose(text[start:end])
        return end

    def _token(self, cursor: Cursor, token: str) -> int:
        start = cursor.position
        cursor.position += len(token)
        if token == _UNUSED and not (cursor.run(_DIGITS) and cursor.accept(">", tight=True)):
            raise NotMine
        if token == _STRIKE or (token == _STRIKE_END and self._open_strikes):
            self._open_strikes += 1 if token == _STRIKE else -1
            self._prose(token)
        elif token == _STRIKE_END:
            self._closing_tokens(cursor, start)
        elif token in CLOSERS:
            self._lone_closer(token)
        else:
            self._remove(cursor.text[start : cursor.position])
        return cursor.position

    def _closing_tokens(self, cursor: Cursor, start: int) -> None:
        """`</s>` is also HTML, so it goes only where nothing but other end tokens follows."""
        while cursor.accept(*END_TOKENS, _STRIKE_END):
            pass
        is_last, run = cursor.at_end(), cursor.text[start : cursor.position]
        for space, token in zip(_TOKEN_OR_STRIKE_END.split(run), _TOKEN_OR_STRIKE_END.findall(run), strict=False):
            if space:
                self._prose(space)
            if token == _STRIKE_END and not is_last:
                self._prose(token)
            else:
                self._remove(token)

    def _lone_closer(self, closer: str) -> None:
        self._prose(closer)
        if not self._saw_closer:
            self._saw_closer = True
            self._notice(
                "reasoning_closer",
                "The text closes a reasoning block that it never opened, so reasoning may be in the answer. "
                "Turn on the server's reasoning parser, or use SplitReasoning(prompt_opens=True).",
                closer,
            )

    def _remove(self, token: str) -> None:
        self._removed.append(token)
        self._removed_size += len(token)

    def _notice(self, kind: str, message: str, original: str) -> None:
        self._out.append(Notice(kind, message, original, choice=self._choice))

    def _drain(self) -> list[Event]:
        pieces, self._out = self._out, []
        if len(pieces) == 1 and isinstance(pieces[0], str):
            return [Text(pieces[0], choice=self._choice)]
        others = [piece for piece in pieces if not isinstance(piece, str)]
        text = "".join([piece for piece in pieces if isinstance(piece, str)])
        return [Text(text, choice=self._choice), *others] if text else others

    # What CallFinder overrides.

    def _prose(self, text: str) -> None:
        self._out.append(text)

    def _read_markup(self, text: str, start: int, markers: list[str]) -> tuple[bool, int]:
        """Whether what stands at `start` was dealt with, and where it ends. If not, it is prose."""
        return False, start + 1

    def _is_waiting(self) -> bool:
        return False

    def _wrap_up(self) -> None:
        pass
