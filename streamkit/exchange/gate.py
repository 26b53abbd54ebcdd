"""What happens after the last stage. Calls pass only once the whole response has ended well."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from streamkit.digits import exact_key, load_exact
from streamkit.errors import Failure, StreamError
from streamkit.events import (
    CallPart,
    Event,
    Extra,
    Finish,
    Notice,
    Reasoning,
    Text,
    ToolCall,
    ToolCallDelta,
    Usage,
    new_call_id,
)
from streamkit.exchange.outputs import Events, Output
from streamkit.exchange.setup import Setup
from streamkit.exchange.transcript import Transcript
from streamkit.limits import exceeded
from streamkit.observing.observer import Observer
from streamkit.pipeline.chain import withheld
from streamkit.request import Request


class Gate:
    def __init__(self, setup: Setup, observer: Observer) -> None:
        room = 0 if setup.for_framework else setup.limits.held_size
        self.transcripts: dict[int, Transcript] = defaultdict(lambda: Transcript(room))
        self.output: Output[Any] = Events()
        self.usage: Usage | None = None
        self.error: StreamError | None = None
        self.is_closed = self.has_open_calls = False
        self._setup, self._observer, self._has_output = setup, observer, False
        self._before_async = Transcript(room) if setup.pipeline.async_stages else None

    @property
    def take(self) -> Callable[[list[Event], bytes], Sequence[Any]]:
        """Takes what the sync stages let leave, and its chunk's own bytes if no stage has changed it."""
        return self._hand_to_async_stages if self._before_async else self.admit

    @property
    def said(self) -> Transcript:
        """What the sync stages have let leave of the first choice."""
        return self._before_async or self.transcripts[0]

    def _hand_to_async_stages(self, events: list[Event], original: bytes = b"") -> Sequence[Any]:
        """Their driver gets the events in the place of items, and then calls `admit`."""
        for event in events:
            self.said.add(event)
        return (events,)

    def admit(self, events: list[Event], original: bytes = b"") -> Sequence[Any]:
        for event in events:
            if type(event) is Text and self._has_output:
                self.transcripts[event.choice].add_text(event.text)
            elif type(event) is ToolCallDelta or (type(event) is Extra and not event.delta):
                continue  # These are no part of a step.
            else:
                self.record(event)
        return self.output.write(events, original)

    def room_for_a_lane(self, choice: int) -> float:
        """How much text may go straight to the output, and be told to `record` later."""
        if self._before_async or not self._has_output:
            return 0
        room = self.transcripts[choice].room
        return room if room >= 0 else math.inf

    def joined(self, items: Sequence[Any]) -> Sequence[Any]:
        """What `take` has given for one read, in as few items as its form allows."""
        return items if self._before_async else self.output.joined(items)

    def end_response(self) -> None:
        """One upstream response is over, though another may follow."""

    def close(self, ending: list[Event], request: Request, *, hides_usage: bool) -> Iterable[Any]:
        """Write each choice's calls, the usage and the finishes, or else one `Failure`."""
        calls = [event for event in ending if isinstance(event, ToolCall)]
        finishes = {event.choice: event for event in ending if isinstance(event, Finish)}
        self.usage = next((event for event in reversed(ending) if isinstance(event, Usage)), None)
        self.error = _first_error(ending)
        events: list[Event] = []
        if not self.error:
            choices = {*self.transcripts, *finishes, *(call.choice for call in calls)}
            for choice in sorted(choices) or [0]:
                finish = finishes.get(choice, Finish("stop", choice=choice))
                events += self._end_choice([call for call in calls if call.choice == choice], finish, request)
            self.error = _first_error(events)
        if self.error:
            events = [*map(withheld, calls), Failure(self.error)]
        for event in events:
            self.record(event)
        if self.usage and not hides_usage:
            events.append(self.usage)
        events.sort(key=lambda event: isinstance(event, Finish | Failure))
        self._observer.finish_reasons = [event.reason for event in events if isinstance(event, Finish)]
        self.is_closed = True
        return self.output.end(events)

    def record(self, event: Event) -> None:
        self.transcripts[event.choice].add(event)
        if isinstance(event, Notice):
            self._observer.notice(event)
        elif not self._has_output and _is_output(event):
            self._has_output = True
            self._observer.first_output()
            self.output.begin()

    def _end_choice(self, calls: list[ToolCall], finish: Finish, request: Request) -> Iterator[Event]:
        if len(calls) > self._setup.limits.calls:
            yield Failure(exceeded(self._setup.limits, "calls"))
        yield from _distinct(calls, request)
        reason = "tool_calls" if calls and not finish.cut_by else finish.reason
        if reason == "tool_calls" and not calls:
            message = "The server announced tool calls but sent none. Check that its tool parser suits the model."
            yield Notice("missing_call", message, reason, choice=finish.choice)
            reason = "stop"
        yield finish.replace(reason=reason)


def _first_error(events: list[Event]) -> StreamError | None:
    return next((event.error for event in events if isinstance(event, Failure)), None)


def _is_output(event: Event) -> bool:
    if isinstance(event, (Text, Reasoning)):
        return bool(event.text.strip())
    return isinstance(event, (ToolCall, CallPart)) or (isinstance(event, Extra) and bool(event.delta))


def _distinct(calls: list[ToolCall], request: Request) -> Iterator[Event]:
    ids: set[str] = set()
    seen: set[str] = set()
    for call in calls:
        if not request.allows_parallel_calls:
            if (key := exact_key([call.name, load_exact(call.arguments_json)])) in seen:
                message = (
                    "The same call came twice despite parallel_tool_calls=false, and was delivered once. "
                    "If both were meant, allow parallel calls."
                )
                yield Notice("duplicate_call", message, call.arguments_json, choice=call.choice)
                continue
            seen.add(key)
        if call.id in ids or not call.id:
            message = "A call had no id of its own, and was given one. No action is needed."
            yield Notice("call_id", message, call.id, choice=call.choice)
            call = call.replace(id=new_call_id())
        ids.add(call.id)
        yield call
