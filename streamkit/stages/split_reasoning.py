"""Moves a reasoning block out of the text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from streamkit.dialects.literals import Literals, whole_or_begun
from streamkit.dialects.reasoning import BLOCKS, CLOSERS, END_TOKENS, PLAIN_BLOCKS, Block
from streamkit.dialects.scanner import Scanner
from streamkit.errors import Failure
from streamkit.events import Event, Finish, Notice, Reasoning, Text
from streamkit.limits import exceeded
from streamkit.pipeline.stage import Context, Output, RoutedStage
from streamkit.stages.extract_tool_calls import ExtractToolCalls

_OPENED_BY_PROMPT = Block((), CLOSERS)
_NOTHING_YET = re.compile(rf"(?:\s++|{'|'.join(map(re.escape, END_TOKENS))})*+")


class _State(Enum):
    OPENING = auto()
    INSIDE = auto()
    ANSWER = auto()


@lru_cache
def _openers(plain_blocks: tuple[str, ...]) -> tuple[Literals, dict[str, Block]]:
    blocks = (*BLOCKS, *(PLAIN_BLOCKS[name] for name in plain_blocks))
    by_opener = {opener: block for block in blocks for opener in block.openers}
    return Literals((*by_opener, *END_TOKENS)), by_opener


@lru_cache
def _ends(block: Block) -> tuple[Literals, re.Pattern[str]]:
    ends = Literals((*block.closers, *block.stops))
    return ends, re.compile(whole_or_begun(ends.all))


@dataclass(kw_only=True)
class SplitReasoning(RoutedStage):
    """Gives a block such as `<think>…</think>` that opens the text as `Reasoning`, and drops control tokens."""

    prompt_opens: bool = False
    """The chat template ends the prompt with the opener, as Qwen's does, so the text begins inside the block."""

    def begin(self, context: Context) -> None:
        self._handlers = {Text: self._text, Finish: self._end, Failure: self._end}
        if self.prompt_opens:
            self._handlers[Reasoning] = self._server_reasoning
        self._limits, self._choice = context.limits, context.choice
        self._openers, self._blocks = _openers(context.profile.plain_reasoning_blocks)
        self._state, self._starts_inside = _State.OPENING, self.prompt_opens
        self._block = _OPENED_BY_PROMPT
        self._ends, self._end_pattern = _ends(self._block)
        self._space: list[str] = []
        self._held = ""
        self._markers: list[str] = []
        self._size, self._has_closed = 0, False
        self._scanner = None if self._leaves_tokens(context) else Scanner(context.choice, context.limits)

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
        yield last

    def _read(self, *, ended: bool) -> Iterator[Event]:
        text, position, state = self._held, 0, None
        while state is not self._state and self._state is not _State.ANSWER:
            state = self._state
            if state is _State.OPENING:
                position = self._open(text, position, ended=ended)
            else:
                thought_end, after = self._close(text, position, ended=ended)
                if thought_end > position:
                    yield Reasoning(text[position:thought_end], choice=self._choice)
                position = after
        self._held = text[position:]
        if self._state is _State.ANSWER:
            yield from self._first_answer()
        elif self._size > self._limits.held_size:
            yield Failure(exceeded(self._limits, "held_size"))

    def _open(self, text: str, position: int, *, ended: bool) -> int:
        start = _NOTHING_YET.match(text, position).end()  # type: ignore[union-attr]
        if start > position:
            self._space.append(text[position:start])
            self._size += start - position
        if not ended and (start == len(text) or self._openers.may_begin_at(text, start)):
            return start
        opener = next(iter(self._openers.at(text, start)), "")
        end = start + len(opener)
        if opener and self._blocks[opener].glued:
            if end == len(text) and not ended:
                return start
            opener = opener if text[end : end + 1].isalpha() and not self._has_closed else ""
        if not (opener or self._starts_inside):
            self._state = _State.ANSWER
            return start
        self._block = self._blocks.get(opener, _OPENED_BY_PROMPT)
        self._ends, self._end_pattern = _ends(self._block)
        self._state, self._starts_inside = _State.INSIDE, False
        self._markers += (*self._space, opener)
        self._size += len(opener)
        self._space.clear()
        return start + len(opener)

    def _close(self, text: str, position: int, *, ended: bool) -> tuple[int, int]:
        """Where the reasoning that is sure ends, and where to read on."""
        found = self._end_pattern.search(text, position)
        start = found.start() if found else len(text)
        if not (ends := self._ends.at(text, start)):
            return (len(text), len(text)) if ended else (start, start)
        self._state = _State.OPENING
        closer = ends[0] if ends[0] in self._block.closers else ""
        self._markers.append(closer)
        self._has_closed = bool(closer)
        return start, start + len(closer)

    def _first_answer(self) -> Iterator[Event]:
        if self._markers:
            self._markers += self._space
        elif self._space:
            self._held = "".join(self._space) + self._held
        self._route(Text, self._scanner.feed if self._scanner else None)
        if self._held:
            text = Text(self._held, choice=self._choice)
            output = self._scanner.feed(text) if self._scanner else text
            yield from (output,) if isinstance(output, Event) else output
