"""Moves a reasoning block out of the text."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache

from streamkit.arguments.cursor import Cursor, NotMine, NotYet
from streamkit.dialects.literals import Literals
from streamkit.dialects.reasoning import ANSWER_WRAPPERS, BLOCKS, CLOSERS, END_TOKENS, Block, block_ends, take_token
from streamkit.dialects.tokens import TokenScanner
from streamkit.errors import Failure
from streamkit.events import Event, Finish, Notice, Reasoning, Text
from streamkit.limits import exceeded
from streamkit.pipeline.stage import Context, Output, RoutedStage
from streamkit.stages.extract_tool_calls import ExtractToolCalls, as_ended, further_blocks

_NOTHING_YET = re.compile(rf"(?:\s++|{'|'.join(map(re.escape, END_TOKENS))})*+")
_INDENT = re.compile(r"(?<=\n)(?:\t|  )[ \t]*+\Z")


class _State(Enum):
    OPENING = auto()
    JUST_OPENED = auto()
    INSIDE = auto()
    ANSWER = auto()


@lru_cache
def _openers(further: tuple[Block, ...]) -> tuple[Literals, dict[str, Block], Block]:
    """All that may open the text; the block of each opener; and the block that a prompt has opened."""
    by_opener = {opener: block for block in (*BLOCKS, *further) for opener in block.openers}
    closers = (*CLOSERS, *(closer for block in further for closer in block.closers if not closer[0].isalpha()))
    return Literals((*by_opener, *END_TOKENS, *closers, *ANSWER_WRAPPERS)), by_opener, Block((), closers)


@dataclass(kw_only=True)
class SplitReasoning(RoutedStage):
    """Gives a block such as `<think>…</think>` that opens the text as `Reasoning`, and drops control tokens."""

    prompt_opens: bool = False
    """The chat template ends the prompt with the opener, as Qwen's does, so the text begins inside the block."""
    markers: Iterable[tuple[str, str]] = ()
    """Further pairs of an opener and its closer, such as `[("<plan>", "</plan>")]`."""
    reasoning_blocks: tuple[Block, ...] = field(default=(), init=False, repr=False)

    def __post_init__(self) -> None:
        self.markers = tuple(self.markers)
        for pair in self.markers:
            is_pair = isinstance(pair, tuple | list) and len(pair) == 2
            if not (is_pair and all(isinstance(marker, str) and marker[:1].strip() for marker in pair)):
                raise ValueError(
                    "Each of SplitReasoning's markers must be an opener and a closer that begin with a visible "
                    f'character, as in markers=[("<plan>", "</plan>")], not {pair!r}.'
                )
        self.reasoning_blocks = tuple(Block((opener,), (closer,)) for opener, closer in self.markers)

    def begin(self, context: Context) -> None:
        self._handlers = {Text: self._text, Finish: self._end, Failure: self._end}
        if self.prompt_opens:
            self._handlers[Reasoning] = self._server_reasoning
        self._limits, self._choice = context.limits, context.choice
        further = further_blocks(context)
        self._openers, self._blocks, self._opened_by_prompt = _openers((*further, *self.reasoning_blocks))
        self._state, self._starts_inside = _State.OPENING, self.prompt_opens
        self._block = self._opened_by_prompt
        self._ends = block_ends(self._block)
        self._space: list[str] = []
        self._held = ""
        self._markers: list[str] = []
        self._size, self._has_closed = 0, False
        self._scanner = None if self._leaves_tokens(context) else TokenScanner(context.choice, context.limits, further)

    def _leaves_tokens(self, context: Context) -> bool:
        """A token inside a call's value is data, and only the stage that reads calls can tell."""
        return any(isinstance(stage, ExtractToolCalls) for stage in context.stages)

    def _server_reasoning(self, event: Reasoning) -> Event:
        self._starts_inside = False
        return event

    def _text(self, event: Text) -> Output:
        self._held += event.text
        events = list(self._read(ended=False))
        return event if events == [event] else events

    def _end(self, last: Finish | Failure) -> Iterator[Event]:
        if self._state is not _State.ANSWER:
            yield from self._read(ended=True)
        if self._markers:
            message = "Reasoning arrived inside the text, and was moved. Turn on the server's reasoning parser."
            yield Notice("reasoning_in_text", message, "".join(self._markers))
        if self._scanner:
            yield from self._scanner.finish(cut=False)
        yield as_ended(last, self._scanner) if self._scanner else last

    def _read(self, *, ended: bool) -> Iterator[Event]:
        text, position = self._held, 0
        with suppress(NotYet):
            while self._state is not _State.ANSWER:
                if self._state is not _State.INSIDE:
                    position = self._skip_space(text, position) if self._state is _State.OPENING else position
                    position = self._open(Cursor(text, position, ended=ended))
                    continue
                found = self._ends.pattern.search(text, position)
                if (start := found.start() if found else len(text)) > position:
                    yield Reasoning(text[position:start], choice=self._choice)
                    position = start
                if not found:
                    break
                if (position := self._close(Cursor(text, start, ended=ended))) < 0:
                    yield Reasoning(text[start], choice=self._choice)
                    position = start + 1
        self._held = text[position:]
        if self._state is _State.ANSWER:
            yield from self._first_answer()
        elif self._size > self._limits.held_size:
            yield Failure(exceeded(self._limits, "held_size"))

    def _skip_space(self, text: str, position: int) -> int:
        end = _NOTHING_YET.match(text, position).end()  # type: ignore[union-attr]
        if end > position:
            self._space.append(text[position:end])
            self._size += end - position
        return end

    def _open(self, cursor: Cursor) -> int:
        """Take the marker that comes next, if any, and return where to read on."""
        text, start = cursor.text, cursor.position
        if not cursor.ended and (start == len(text) or self._openers.may_begin_at(text, start)):
            raise NotYet
        marker = next(iter(self._openers.at(text, start)), "")
        block = self._blocks.get(marker)
        try:
            take_token(cursor, marker)
        except NotMine:
            marker, block = "", None
        if block and block.glued:
            cursor.at_end()
            if self._has_closed or not text[cursor.position : cursor.position + 1].isalpha():
                marker, block = "", None
        if self._state is _State.JUST_OPENED:  # an opener that is said twice
            is_same = block is not None and not block.glued and block.closers == self._block.closers
            self._state, marker = (self._state, marker) if is_same else (_State.INSIDE, "")
        elif block or (self._starts_inside and not marker):
            self._block, self._state = block or self._opened_by_prompt, _State.JUST_OPENED
            self._ends = block_ends(self._block)
        elif not marker:
            self._state = _State.ANSWER
            return start
        end = cursor.position if marker else start
        self._markers += (*self._space, text[start:end])
        self._size += end - start
        self._space.clear()
        self._starts_inside = False
        return end

    def _close(self, cursor: Cursor) -> int:
        """Where to read on after the block; -1 if what comes next only began like its end."""
        start = cursor.position
        if not (end := cursor.peek(*self._ends.all, tight=True)):
            return -1
        try:
            take_token(cursor, end if end in self._block.closers else "")
        except NotMine:
            return -1
        self._state, self._has_closed = _State.OPENING, cursor.position > start
        self._markers.append(cursor.text[start : cursor.position])
        return cursor.position

    def _first_answer(self) -> Iterator[Event]:
        if self._markers:
            space = "".join(self._space)
            may_be_call = self._held[:1] in "<[{"  # which an indent would make an example
            indent = found[0] if not may_be_call and (found := _INDENT.search(space)) else ""
            self._markers.append(space.removesuffix(indent))
            self._held = indent + self._held
        elif self._space:
            self._held = "".join(self._space) + self._held
        self._route(Text, self._scanner.feed if self._scanner else None)
        if self._held:
            text = Text(self._held, choice=self._choice)
            output = self._scanner.feed(text) if self._scanner else text
            yield from (output,) if isinstance(output, Event) else output
