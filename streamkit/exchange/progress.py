"""Lets a call that takes long begin to leave. Its end still waits at the gate."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

from streamkit.arguments.certain import CertainArguments, continued
from streamkit.arguments.schema import Schema
from streamkit.errors import Failure, changed_call
from streamkit.events import CallPart, Event, Reasoning, Text, ToolCall, ToolCallDelta
from streamkit.exchange.gate import Gate
from streamkit.exchange.setup import Setup
from streamkit.limits import exceeded
from streamkit.observing.observer import Observer
from streamkit.request import Request

SHORT_CALL_SECONDS = 1.0


class _Previewed:
    """A call of which previews have come."""

    def __init__(self, call_id: str) -> None:
        self.id, self.name, self.began_at = call_id, "", time.monotonic()
        self.arguments: CertainArguments | None = None
        """None for a call that is written as text, whose previews have only its name."""
        self.sent: list[str] = []
        """The pieces of its arguments that have left."""

    def may_repeat(self, other: Self) -> bool:
        """Some servers send a call both as text and parsed, and only one of the two is delivered."""
        return self.name == other.name and (self.arguments is None) != (other.arguments is None)

    def opening(self) -> Iterator[CallPart]:
        """The brace leaves with the name, since some clients would run a call that has no arguments at all."""
        if not self.sent:
            yield self._part("{")

    def progress(self) -> Iterator[CallPart]:
        """As much more of the arguments as no repair could change."""
        text = self.arguments.take() if self.arguments else ""
        if self.sent == ["{"]:
            text = text.lstrip().removeprefix("{")
        if text:
            yield self._part(text)

    def _part(self, piece: str) -> CallPart:
        self.sent.append(piece)
        return CallPart(self.id, self.name, piece)

    def completed_by(self, call: ToolCall) -> Event:
        """The final call in the spelling that has begun to leave, or a failure if it does not continue that."""
        if call.name != self.name or call.broken:
            return Failure(changed_call())
        raw = continued("".join(self.sent), call.arguments_json)
        return Failure(changed_call()) if raw is None else call.replace(id=self.id, raw=raw)


class ProgressGate(Gate):
    def __init__(self, setup: Setup, observer: Observer) -> None:
        super().__init__(setup, observer)
        self._previewed: dict[str, _Previewed] = {}
        self._being_written: _Previewed | None = None
        self._later_words: list[Event] = []
        self._room = setup.limits.held_size

    @property
    def call_is_being_written(self) -> bool:
        return self._being_written is not None

    def admit(self, events: list[Event], original: bytes = b"") -> Sequence[Any]:
        leaving = [event for event in events if not self._takes(event)]
        leaving += self._parts()
        return super().admit(leaving, original if leaving == events else b"")

    def room_for_a_lane(self, choice: int) -> float:
        return 0 if self._previewed else super().room_for_a_lane(choice)

    def end_response(self) -> None:
        """Another response brings calls of its own, so only those that have begun to leave still count."""
        self._being_written = None
        self._previewed = {call_id: call for call_id, call in self._previewed.items() if call.sent}

    def close(self, ending: list[Event], request: Request, *, hides_usage: bool) -> Iterable[Any]:
        items = super().admit(self._later_words)
        begun = [call for call in self._previewed.values() if call.sent]
        completed: list[Event] = []
        for event in ending:
            if begun and isinstance(event, ToolCall):
                completed.append(begun.pop(0).completed_by(event))
            else:
                completed.append(event)
        if begun:  # A call that had begun to leave was withdrawn.
            completed.append(Failure(changed_call()))
        return [*items, *super().close(completed, request, hides_usage=hides_usage)]

    def _takes(self, event: Event) -> bool:
        """Whether the event stays here, and does not leave now."""
        if isinstance(event, ToolCallDelta):
            self._follow(event)
            return True
        if not isinstance(event, Text | Reasoning):
            return False
        if not event.text.isspace():
            self._being_written = None
        if self.has_open_calls:  # Words cannot come between a call's parts.
            self._later_words.append(event)
            self._room -= len(event.text)
            if self._room < 0:
                raise exceeded(self._setup.limits, "held_size")
        return self.has_open_calls

    def _follow(self, preview: ToolCallDelta) -> None:
        if preview.id not in self._previewed:
            self._previewed[preview.id] = _Previewed(preview.id)
        call = self._being_written = self._previewed[preview.id]
        # An empty preview takes back markup that has proved to be no call.
        if not (preview.name or preview.arguments or call.arguments or call.sent):
            del self._previewed[preview.id]
            self._being_written = None
            return
        if call.arguments is None:
            tools = self._observer.request.tools
            if not call.sent:
                call.name = tools.resolve(preview.name) or ""
            if preview.arguments:
                call.arguments = CertainArguments(Schema(tools.get(call.name)))
        if call.arguments:
            call.arguments.add(preview.arguments)

    def _parts(self) -> Iterator[CallPart]:
        call = self._being_written
        if call is None or call is not next(reversed(self._previewed.values())):
            return
        if not call.sent:
            if not self._may_begin(call):
                return
            self.has_open_calls = True
            # Earlier calls keep their places, and all their repairs, by leaving with no arguments.
            for each in self._previewed.values():
                yield from each.opening()
        yield from call.progress()

    def _may_begin(self, call: _Previewed) -> bool:
        is_short = time.monotonic() - call.began_at < SHORT_CALL_SECONDS
        if is_short or (call.arguments and call.arguments.is_closed):
            return False
        return all(other.name and not call.may_repeat(other) for other in self._previewed.values())
