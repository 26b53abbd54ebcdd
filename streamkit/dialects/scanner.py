"""The one scanner: it finds markers outside code, and holds text only while one could be there."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

from streamkit.arguments.cursor import Cursor, NotMine, NotYet
from streamkit.dialects.lexicon import lexicon_for
from streamkit.dialects.lines import LineSoFar, abridged
from streamkit.dialects.reasoning import Block, block_ends
from streamkit.errors import Failure
from streamkit.events import Event, Notice, Reasoning, Text
from streamkit.limits import Limits, exceeded
from streamkit.markdown import CONTEXT, CodeTracker, Undecided

_ANY = re.compile("")
_ALWAYS_RETRY_BELOW = 64
_LONGEST_BEFORE = 256


class Watch(NamedTuple):
    """A new piece of text needs the scanner only if both searches find something. Each takes a text and a position."""

    before: str
    """The end of the text so far, which they may look back at."""
    rough: Callable[[str, int], object]
    """It starts one character before the piece."""
    exact: Callable[[str, int], object]


class Scanner:
    """Walks one choice's text, and stops where a token or a call could begin.

    The text in hand is a little of what has passed (`_before`), and then all that is held. A *position* is an index
    into that, and an *offset* counts from the start of the whole text. A step that cannot decide yet raises `NotYet`
    before it changes anything, and is tried again from the same place once more text has come.
    """

    # With its subclasses' it has over 30 attributes, and Python would keep those in a slower dict.
    __slots__ = (
        "_before", "_choice", "_code", "_consumed", "_cut", "_ended", "_held", "_held_size", "_imagined",
        "_kept_size", "_lexicon", "_limits", "_line_searched", "_line_start", "_markup_end", "_out", "_passing_code",
        "_removed", "_retry_at", "_rough", "_search", "_thought", "has_spoken", "thoughts", "turn_end",
    )  # fmt: skip

    def __init__(
        self,
        choice: int,
        limits: Limits,
        blocks: tuple[Block, ...],
        markers: Iterable[str] = (),
        starts: str = "",
        name_after: str = "",
    ) -> None:
        """Besides `markers`, it stops at the pattern `starts`, and at a name after any character of `name_after`."""
        self.has_spoken = False
        """Whether any prose has left."""
        self.thoughts: list[str] = []
        """The reasoning that stood in the middle of the answer."""
        self.turn_end: int | None = None
        """The offset from which the model wrote what is not its to write."""
        self._choice = choice
        self._limits = limits
        self._lexicon = lexicon_for(tuple(markers), blocks, starts, name_after)

        # Where the text stands.
        self._code = CodeTracker()
        self._thought: Block | None = None
        self._ended = self._cut = False
        self._line_start = self._line_searched = 0
        self._markup_end = 0

        # The text in hand, and what is ready to leave.
        self._before = "\n" * 2 * CONTEXT
        self._consumed = 0
        self._held: list[str] = []
        self._held_size = 0
        self._retry_at = 0
        self._out: list[str | Event] = []

        # A delta needs a closer look only if both of these find something in it.
        self._rough = _ANY
        self._search: Callable[[str, int], object] | None = _ANY.search
        """None stands for `_matters`. To keep that method here would make the scanner refer to itself."""

        # What is kept for notices.
        self._passing_code: list[str] | None = None
        self._removed: list[str] = []
        self._imagined: list[str] = []
        self._kept_size = 0

    @property
    def offset(self) -> int:
        """How much text has come in."""
        return self._consumed + self._held_size

    def watch(self) -> Watch | None:
        """How `feed` would tell the coming text that simply passes. None while all of it needs a closer look."""
        if self._rough is _ANY:
            return None
        return Watch(self._before[-CONTEXT:], self._rough.search, self._search or self._matters)

    def feed(self, event: Text) -> Event | list[Event]:
        text = event.text
        known = len(self._before)
        probe = self._before + text
        if self._rough.search(probe, known - 1) is None or (self._search or self._matters)(probe, known) is None:
            # Nearly every delta leaves here, so this branch calls as little as it can.
            self._before = probe if known < _LONGEST_BEFORE else self._abridged(probe)
            self._consumed += len(text)
            if self._passing_code is not None and self._consumed < self._limits.held_size:
                self._passing_code.append(text)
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
        if passed == text:
            return event
        return Text(passed, choice=self._choice) if passed else []

    def finish(self, *, cut: bool) -> list[Event]:
        """Give all that is still held. `cut` says that the model did not stop by itself."""
        self._ended = True
        self._cut = cut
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
        """Deal with as much of the held text as can be decided, and hold the rest."""
        text = self._before + "".join(self._held)
        position = len(self._before)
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
                except (NotYet, Undecided):
                    break

        self._consumed += position - len(self._before)
        before, rest = text[:position], text[position:]
        self._before = before if position < _LONGEST_BEFORE else self._abridged(before)
        self._held = [rest] if rest else []
        self._held_size = len(rest)
        if len(rest) < _ALWAYS_RETRY_BELOW:
            self._retry_at = 0
        else:  # reading held text again for every delta would be quadratic, so wait until it has grown by a quarter
            self._retry_at = min(len(rest) * 5 // 4, self._limits.held_size)

        is_busy = rest or self._thought or self._imagined or self._is_waiting()
        pattern = _ANY if is_busy else self._pattern()
        if pattern is self._lexicon.exact:
            self._rough, self._search = self._lexicon.rough, None
        else:
            self._rough, self._search = pattern, pattern.search
        if len(rest) + self._kept_size > self._limits.held_size:
            self._out.append(Failure(exceeded(self._limits, "held_size"), choice=self._choice))

    def _pattern(self) -> re.Pattern[str]:
        """What finds the next place to stop at."""
        if self._thought:
            return block_ends(self._thought).pattern
        if self._imagined:
            return _ANY
        return self._code.inside or self._lexicon.exact

    def _pass(self, text: str) -> None:
        """Let text through that holds no markup."""
        if self._thought:
            self._out.append(Reasoning(text, choice=self._choice))
            self._keep(self.thoughts, text)
            return
        if self._passing_code is not None and self._consumed < self._limits.held_size:
            self._passing_code.append(text)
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
            is_taken, end = self._read_markup(text, start, literals)
            if is_taken:
                self._markup_end = self._offset_of(end)
                return end
        elif text[start] == "\n" and self._code.may_be_unclosed:
            self._settle_code(text, end)

        if self._code.inside or (text[start] in "`~" and end == start + 1):
            end = self._code.step(text, start, ended=self._ended)
        self._pass(text[start:end])
        if not self._code.inside:
            self._leave_code()
        elif self._passing_code is None:
            self._passing_code = []
        return end

    def _leave_code(self) -> None:
        if self._passing_code:
            self._review_code("".join(self._passing_code))
        self._passing_code = None

    def _end_thought(self, cursor: Cursor, block: Block) -> int:
        text, start = cursor.text, cursor.position
        marker = cursor.peek(*block_ends(block).all, tight=True)
        if not marker:
            self._pass(text[start])
            return start + 1
        self._thought = None
        if marker not in block.closers:  # it belongs to the text after the block
            return start
        self._remove(text, start, start + len(marker))
        return start + len(marker)

    def _end_turn(self, text: str, start: int) -> int:
        """Set aside all from `start` on, which the model only imagined."""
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
        """What stands before `position` on its line. Straight after markup, that counts as nothing."""
        # The search goes on from the last one, or a long line with many markers would take quadratic time.
        newline = text.rfind("\n", self._line_searched, position)
        if newline >= 0:
            self._line_start = newline + 1
        self._line_searched = position

        start = self._line_start
        tail = text[max(start, position - CONTEXT) : position]
        blanks = len(tail) - len(tail.rstrip())
        if self._markup_end and self._offset_of(position - blanks) == self._markup_end:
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
        """What is ready to leave, with each run of strings as one `Text`."""
        pieces, self._out = self._out, []
        events: list[Event] = []
        for is_text, group in groupby(pieces, key=lambda piece: isinstance(piece, str)):
            run: list[Any] = list(group)
            if is_text:
                events.append(Text("".join(run), choice=self._choice))
            else:
                events += run
        return events

    # What TokenScanner overrides.

    def _token(self, cursor: Cursor, token: str) -> int:
        """Deal with a control token, and return where it ends. Raises `NotMine` where it is only named."""
        raise NotImplementedError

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
        """What to keep in hand of the text that has passed."""
        return abridged(text)

    def _is_waiting(self) -> bool:
        """Whether even plain prose would change something."""
        return not self.has_spoken

    def _settle_code(self, text: str, line_start: int) -> None:
        """A line begins in code that may never be closed."""

    def _review_code(self, code: str) -> None:
        """A piece of code has passed."""

    def _wrap_up(self) -> None:
        """The text has ended."""
