"""The one scanner: it finds markers outside code, and holds text only while one could be there."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import groupby
from typing import Any

from streamkit.arguments.cursor import Cursor, NotMine, NotYet
from streamkit.dialects.code import CodeTracker
from streamkit.dialects.lexicon import lexicon_for
from streamkit.dialects.lines import CONTEXT, LineSoFar, abridged
from streamkit.dialects.reasoning import Block, block_ends
from streamkit.errors import Failure
from streamkit.events import Event, Notice, Reasoning, Text
from streamkit.limits import Limits, exceeded

_ANY = re.compile("")
_ALWAYS_RETRY_BELOW = 64
_LONGEST_BEFORE = 256


class Scanner:
    """Walks one choice's text, and stops where a token or a call could begin."""

    # With its subclasses' it has over 30 attributes, and Python would keep those in a slower dict.
    __slots__ = (
        "_aside", "_before", "_choice", "_code", "_consumed", "_cut", "_ended", "_held", "_held_size", "_imagined",
        "_kept_size", "_lexicon", "_limits", "_line_searched", "_line_start", "_markup_end", "_out", "_removed",
        "_retry_at", "_rough", "_search", "_thought", "has_spoken", "thoughts", "turn_end",
    )  # fmt: skip

    def __init__(
        self,
        choice: int,
        limits: Limits,
        blocks: tuple[Block, ...],
        markers: Iterable[str] = (),
        starts: str = "",
        letter_after: str = "",
    ) -> None:
        """Besides `markers`, it looks at the pattern `starts`, and at a letter after any of `letter_after`."""
        self.has_spoken = False
        self.thoughts: list[str] = []
        """The reasoning that stood in the middle of the answer."""
        self.turn_end: int | None = None
        """The offset from which the model wrote what is not its to write."""
        self._choice, self._limits = choice, limits
        self._lexicon = lexicon_for(tuple(markers), blocks, starts, letter_after)
        self._code = CodeTracker()
        self._aside: list[str] | None = None
        """The code that is passing."""
        self._thought: Block | None = None
        self._before = "\n" * 2 * CONTEXT
        self._held: list[str] = []
        self._held_size = self._retry_at = self._consumed = self._line_start = self._line_searched = 0
        self._out: list[str | Event] = []
        self._ended = self._cut = False
        self._search: Callable[[str, int], object] = _ANY.search
        self._rough = _ANY
        self._removed: list[str] = []
        self._imagined: list[str] = []
        self._kept_size = self._markup_end = 0

    @property
    def offset(self) -> int:
        """How much text has come in."""
        return self._consumed + self._held_size

    def feed(self, event: Text) -> Event | list[Event]:
        text, known = event.text, len(self._before)
        probe = self._before + text
        if self._rough.search(probe, known - 1) is None or self._search(probe, known) is None:
            self._before = probe if known < _LONGEST_BEFORE else self._abridged(probe)
            self._consumed += len(text)
            if self._aside is not None and self._consumed < self._limits.held_size:
                self._aside.append(text)
            return event
        self._held.append(text)
        self._held_size += len(text)
        if self._held_size < self._retry_at:
            return []
        self._scan()
        try:  # most often it has found only text
            passed = "".join(self._out)  # type: ignore[arg-type]
        except TypeError:
            return self._drain()
        self._out.clear()
        return event if passed == text else Text(passed, choice=self._choice) if passed else []

    def finish(self, *, cut: bool) -> list[Event]:
        """`cut` says that the model did not stop by itself."""
        self._ended, self._cut = True, cut
        self._scan()
        self._leave_code()
        self._wrap_up()
        if self._removed:
            message = "Control tokens leaked into the text and were removed. Check the server's stop tokens."
            self._notice("control_token", message, "".join(self._removed))
        if self._imagined:
            message = "The model went on past its turn, so the rest was removed. Check the server's stop tokens."
            self._notice("imagined_turn", message, "".join(self._imagined))
        return self._drain()

    def _scan(self) -> None:
        text, position = self._before + "".join(self._held), len(self._before)
        self._line_start = self._line_searched = 0
        while position < len(text):
            found = self._pattern().search(text, position)
            start = found.start() if found else len(text)
            if start > position:
                self._pass(text[position:start])
                position = start
            if found:
                try:
                    position = self._step(text, start)
                except NotYet:
                    break
        self._consumed += position - len(self._before)
        before, rest = text[:position], text[position:]
        self._before = before if position < _LONGEST_BEFORE else self._abridged(before)
        self._held, self._held_size = [rest] if rest else [], len(rest)
        # Reading held text again for every delta would be quadratic, so wait until it has grown by a quarter.
        self._retry_at = 0 if len(rest) < _ALWAYS_RETRY_BELOW else min(len(rest) * 5 // 4, self._limits.held_size)
        pattern = _ANY if rest or self._thought or self._imagined or self._is_waiting() else self._pattern()
        if pattern is self._lexicon.exact:
            self._search, self._rough = self._matters, self._lexicon.rough
        else:
            self._search, self._rough = pattern.search, pattern
        if len(rest) + self._kept_size > self._limits.held_size:
            self._out.append(Failure(exceeded(self._limits, "held_size"), choice=self._choice))

    def _pattern(self) -> re.Pattern[str]:
        if self._thought:
            return block_ends(self._thought).pattern
        return _ANY if self._imagined else self._code.inside or self._lexicon.exact

    def _pass(self, text: str) -> None:
        if self._thought:
            self._out.append(Reasoning(text, choice=self._choice))
            self._keep(self.thoughts, text)
            return
        if self._aside is not None and self._consumed < self._limits.held_size:
            self._aside.append(text)
        self._prose(text)

    def _step(self, text: str, start: int) -> int:
        """Deal with what stands at `start`, and return where that ends."""
        if self._imagined:
            return self._end_turn(text, start)
        if self._thought:
            return self._end_thought(self._cursor(text, start), self._thought)
        end = start + 1
        if not self._code.inside:
            literals = self._literals_at(text, start)
            if literals and literals[0] in self._lexicon.tokens:
                with suppress(NotMine):
                    return self._token(self._cursor(text, start), literals[0])
            taken, end = self._read_markup(text, start, literals)
            if taken:
                self._markup_end = self._offset_of(end)
                return end
        elif text[start] == "\n" and self._code.may_be_unclosed:
            self._settle_code(text, end)
        if self._code.inside or (text[start] in "`~" and end == start + 1):
            self._code.step(cursor := self._cursor(text, start))
            end = cursor.position
        self._pass(text[start:end])
        if not self._code.inside:
            self._leave_code()
        elif self._aside is None:
            self._aside = []
        return end

    def _leave_code(self) -> None:
        if self._aside:
            self._review_code("".join(self._aside))
        self._aside = None

    def _token(self, cursor: Cursor, token: str) -> int:
        """Deal with a control token, and return where it ends. Raises `NotMine` where it is only named."""
        raise NotImplementedError

    def _end_thought(self, cursor: Cursor, block: Block) -> int:
        text, start = cursor.text, cursor.position
        if not (end := cursor.peek(*block_ends(block).all, tight=True)):
            self._pass(text[start])
            return start + 1
        self._thought = None
        if end not in block.closers:
            return start
        self._remove(text, start, start + len(end))
        return start + len(end)

    def _end_turn(self, text: str, start: int) -> int:
        if self.turn_end is None:
            self.turn_end = self._offset_of(start)
        self._keep(self._imagined, text[start:])
        return len(text)

    def _cursor(self, text: str, position: int) -> Cursor:
        return Cursor(text, position, ended=self._ended)

    def _literals_at(self, text: str, start: int) -> list[str]:
        if not self._ended and (start == len(text) or self._lexicon.literals.may_begin_at(text, start)):
            raise NotYet
        return self._lexicon.literals.at(text, start)

    def _offset_of(self, position: int) -> int:
        return self._consumed + position - len(self._before)

    def _line(self, text: str, position: int) -> LineSoFar:
        """What follows markup has no prose before it."""
        start = self._line_start = text.rfind("\n", self._line_searched, position) + 1 or self._line_start
        self._line_searched = position
        tail = text[max(start, position - CONTEXT) : position]
        if self._markup_end and self._offset_of(position) - (len(tail) - len(tail.rstrip())) == self._markup_end:
            return LineSoFar()
        return LineSoFar(text[start : min(start + CONTEXT - 1, position)], tail)

    def _keep(self, pieces: list[str], text: str) -> None:
        pieces.append(text)
        self._kept_size += len(text)

    def _remove(self, text: str, start: int, end: int) -> None:
        self._keep(self._removed, text[start:end])
        self._markup_end = self._offset_of(end)

    def _notice(self, kind: str, message: str, original: str) -> None:
        self._out.append(Notice(kind, message, original, choice=self._choice))

    def _drain(self) -> list[Event]:
        pieces, self._out = self._out, []
        events: list[Event] = []
        for is_text, group in groupby(pieces, key=lambda piece: isinstance(piece, str)):
            run: list[Any] = list(group)
            events += [Text("".join(run), choice=self._choice)] if is_text else run
        return events

    # What CallFinder overrides.

    def _prose(self, text: str) -> None:
        self._out.append(text)
        self.has_spoken = self.has_spoken or not text.isspace()

    def _read_markup(self, text: str, start: int, literals: list[str]) -> tuple[bool, int]:
        """Whether what stands at `start` was dealt with, and where it ends. If not, it is prose."""
        return False, start + 1

    def _matters(self, probe: str, known: int) -> object:
        """None if prose that the rough pattern stopped at needs no closer look."""
        return self._lexicon.exact.search(probe, known)

    def _abridged(self, text: str) -> str:
        return abridged(text)

    def _is_waiting(self) -> bool:
        return not self.has_spoken

    def _settle_code(self, text: str, line_start: int) -> None: ...

    def _review_code(self, code: str) -> None: ...

    def _wrap_up(self) -> None: ...
