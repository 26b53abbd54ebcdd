"""Moves a reasoning block out of the text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from streamkit.arguments.cursor import Cursor, NotMine, NotYet
from streamkit.dialects.literals import Literals
from streamkit.dialects.reasoning import (
    ANSWER_WRAPPERS,
    BLOCKS,
    CLOSERS,
    END_TOKENS,
    Block,
    block_ends,
    tags_among,
    take_token,
)
from streamkit.dialects.tokens import TokenScanner
from streamkit.errors import Failure
from streamkit.events import Event, Finish, Notice, Reasoning, Text, ToolCall, ToolCallDelta
from streamkit.limits import exceeded
from streamkit.pipeline.stage import Context, Output, Passage, RoutedStage
from streamkit.stages.extract_tool_calls import ExtractToolCalls, as_ended, further_blocks
from streamkit.stages.opened_reasoning import CloserSearch, may_begin_in_reasoning

_NOTHING_YET = re.compile(rf"(?:\s++|{'|'.join(map(re.escape, END_TOKENS))})*+")
_INDENT = re.compile(r"(?<=\n)(?:\t|  )[ \t]*+\Z")


class _State(Enum):
    OPENING = auto()
    """Nothing but white space and markers has come since the start, or since the last block."""
    JUST_OPENED = auto()
    INSIDE = auto()
    ANSWER = auto()


class _Openings(NamedTuple):
    markers: Literals
    """All that may open the text and is no part of the answer."""
    blocks: dict[str, Block]
    """The block of each opener."""
    by_prompt: Block
    """The block that a prompt has opened, which any closer ends."""


@lru_cache
def _openings(further: tuple[Block, ...]) -> _Openings:
    blocks = {opener: block for block in (*BLOCKS, *further) for opener in block.openers}
    closers = (*CLOSERS, *(closer for block in further for closer in tags_among(block.closers)))
    return _Openings(Literals((*blocks, *END_TOKENS, *closers, *ANSWER_WRAPPERS)), blocks, Block((), closers))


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
        self._limits = context.limits
        self._choice = context.choice
        further = further_blocks(context)
        self._openings = _openings((*further, *self.reasoning_blocks))
        self._scanner = None if self._leaves_tokens(context) else TokenScanner(context.choice, context.limits, further)

        self._state = _State.OPENING
        self._block = self._openings.by_prompt
        self._ends = block_ends(self._block)
        self._has_closed = False
        self._held = ""
        self._space: list[str] = []
        self._markers: list[str] = []
        self._kept_size = 0

        # The option is the user's word for it. A profile knows only the template, so then a closer must prove it.
        self._starts_inside = self.prompt_opens
        self._may_start_inside = may_begin_in_reasoning(context.request, context.profile)
        self._search: CloserSearch | None = None
        if self._starts_inside or self._may_start_inside:
            self._handlers[Reasoning] = self._server_reasoning
        if self._may_start_inside:
            self._handlers[ToolCallDelta] = self._handlers[ToolCall] = self._native_call

    def _passage(self, kind: type[Event]) -> Passage | None:
        watch = self._scanner.watch() if self._scanner and self._handlers[kind] == self._scanner.feed else None
        return Passage(self._limits.held_size, watch) if watch else None

    def _leaves_tokens(self, context: Context) -> bool:
        """A token inside a call's value is data, and only the stage that reads calls can tell."""
        return any(isinstance(stage, ExtractToolCalls) for stage in context.stages)

    def _server_reasoning(self, event: Reasoning) -> Output:
        """The server has a reasoning parser, so its text is the answer."""
        self._starts_inside = self._may_start_inside = False
        self._route(Reasoning, None)
        return [*self._end_search(), event]

    def _native_call(self, event: ToolCall | ToolCallDelta) -> Output:
        """Held text must not fall behind a call that came after it."""
        self._may_start_inside = False
        self._route(ToolCallDelta, None)
        self._route(ToolCall, None)
        return [*self._end_search(), event]

    def _text(self, event: Text) -> Output:
        if self._search:
            return self._search_in(event.text, self._search)
        self._held += event.text
        events = self._read(ended=False)
        return event if events == [event] else events

    def _end(self, last: Finish | Failure) -> Iterator[Event]:
        if self._state is not _State.ANSWER:
            yield from self._read(ended=True)
        yield from self._end_search()
        if self._markers:
            message = "Reasoning arrived inside the text, and was moved. Turn on the server's reasoning parser."
            yield Notice("reasoning_in_text", message, "".join(self._markers))
        if self._scanner:
            yield from self._scanner.finish(cut=False)
            last = as_ended(last, self._scanner)
        yield last

    def _read(self, *, ended: bool) -> list[Event]:
        """Deal with as much of the held text as can be decided."""
        text = self._held
        position = 0
        events: list[Event] = []
        try:
            while self._state is not _State.ANSWER:
                if self._state is _State.OPENING:
                    position = self._skip_space(text, position)
                if self._state is not _State.INSIDE:
                    position = self._open(Cursor(text, position, ended=ended))
                    continue
                found = self._ends.pattern.search(text, position)
                start = found.start() if found else len(text)
                if start > position:
                    events.append(Reasoning(text[position:start], choice=self._choice))
                    position = start
                if not found:
                    break
                end = self._close(Cursor(text, start, ended=ended))
                if end is None:
                    events.append(Reasoning(text[start], choice=self._choice))
                    end = start + 1
                position = end
        except NotYet:
            pass  # the rest may be half a marker
        self._held = text[position:]

        if self._state is _State.ANSWER:
            events += self._begin_search() if self._may_start_inside else self._begin_answer()
        elif self._kept_size > self._limits.held_size:
            events.append(Failure(exceeded(self._limits, "held_size")))
        return events

    def _skip_space(self, text: str, position: int) -> int:
        end = _NOTHING_YET.match(text, position).end()  # type: ignore[union-attr]
        if end > position:
            self._space.append(text[position:end])
            self._kept_size += end - position
        return end

    def _open(self, cursor: Cursor) -> int:
        """Take the marker that comes next, if any, and return where to read on."""
        start = cursor.position
        marker = self._take_marker(cursor)
        block = self._openings.blocks.get(marker)
        if self._state is _State.JUST_OPENED:
            is_said_twice = block is not None and not block.glued and block.closers == self._block.closers
            if not is_said_twice:
                self._state = _State.INSIDE
                marker = ""
        elif block or (self._starts_inside and not marker):
            self._state = _State.JUST_OPENED
            self._block = block or self._openings.by_prompt
            self._ends = block_ends(self._block)
        elif not marker:
            self._state = _State.ANSWER
            return start

        end = cursor.position if marker else start
        self._markers += (*self._space, cursor.text[start:end])
        self._kept_size += end - start
        self._space.clear()
        self._starts_inside = self._may_start_inside = False
        return end

    def _take_marker(self, cursor: Cursor) -> str:
        """Move past the marker that comes next, and give it. With none, the cursor's position means nothing."""
        text, start = cursor.text, cursor.position
        if not cursor.ended and (start == len(text) or self._openings.markers.may_begin_at(text, start)):
            raise NotYet
        markers = self._openings.markers.at(text, start)
        if not markers:
            return ""
        try:
            take_token(cursor, markers[0])
        except NotMine:
            return ""
        block = self._openings.blocks.get(markers[0])
        if block and block.glued:
            is_glued = not cursor.at_end() and text[cursor.position].isalpha()
            if self._has_closed or not is_glued:
                return ""
        return markers[0]

    def _close(self, cursor: Cursor) -> int | None:
        """Where to read on after the block. None if what comes next only began like its end."""
        start = cursor.position
        marker = cursor.peek(*self._ends.all, tight=True)
        if not marker:
            return None
        is_closer = marker in self._block.closers  # any other marker belongs to the text after the block
        if is_closer:
            try:
                take_token(cursor, marker)
            except NotMine:
                return None
        self._state = _State.OPENING
        self._has_closed = is_closer
        self._markers.append(cursor.text[start : cursor.position])
        return cursor.position

    def _begin_search(self) -> list[Event]:
        """The text opens with no marker, but the prompt may have held the opener."""
        self._may_start_inside = False
        self._search = CloserSearch(self._limits.held_size)
        return self._search_in(self._held, self._search)

    def _search_in(self, piece: str, search: CloserSearch) -> list[Event]:
        closer_start = search.add(piece)
        if closer_start is None:
            return self._end_search() if search.has_given_up else []
        text = search.text
        self._search = None
        self._state = _State.OPENING
        self._held = text[closer_start:]
        return [Reasoning(text[:closer_start], choice=self._choice), *self._read(ended=False)]

    def _end_search(self) -> list[Event]:
        """No closer has come, so what is held for one is the answer."""
        if self._search is None:
            return []
        self._held = self._search.text
        self._search = None
        return self._begin_answer()

    def _begin_answer(self) -> list[Event]:
        """Give the answer's first text. From here on, only the scanner looks at the text."""
        space = "".join(self._space)
        if self._markers:
            indent = _indent_to_keep(space, self._held)
            self._markers.append(space.removesuffix(indent))
            space = indent
        self._route(Text, self._scanner.feed if self._scanner else None)
        if not (space or self._held):
            return []
        text, self._held = Text(space + self._held, choice=self._choice), ""
        output = self._scanner.feed(text) if self._scanner else text
        return [output] if isinstance(output, Event) else output


def _indent_to_keep(space: str, answer: str) -> str:
    """The white space after a block goes with it, apart from the indent of the answer's first line."""
    if answer[:1] in "<[{":  # an indent would make a call an example
        return ""
    found = _INDENT.search(space)
    return found[0] if found else ""
