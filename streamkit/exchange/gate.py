"""What happens after the last stage: calls wait here until the whole response has ended well."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator

from streamkit.errors import Failure, StreamError
from streamkit.events import Event, Finish, Notice, SecondTry, Text, ToolCall, ToolCallDelta, Usage, new_call_id
from streamkit.exchange.intake import Untouched
from streamkit.exchange.transcript import Transcript
from streamkit.jsontext import canonical
from streamkit.limits import Limits, exceeded
from streamkit.pipeline.chain import withheld
from streamkit.request import Request
from streamkit.stages.surface_errors import judge_empty

log = logging.getLogger("streamkit")

_HELD = (ToolCall, Usage, Finish, Failure, SecondTry)


class Gate:
    def __init__(self, request: Request, limits: Limits, *, refuses_empty: bool, room: int) -> None:
        self.transcripts: dict[int, Transcript] = defaultdict(lambda: Transcript(room))
        self.on_notice: Callable[[Notice], None] | None = None
        self.log_prefix = ""
        self.usage: Usage | None = None
        self.error: StreamError | None = None
        self._request, self._limits, self._refuses_empty = request, limits, refuses_empty
        self._calls: list[ToolCall] = []
        self._finishes: dict[int, Finish] = {}

    def admit(self, events: list[Event]) -> list[Event]:
        """The events that may leave now."""
        leaving = events
        for event in events:
            if type(event) is Text:
                self.transcripts[event.choice].add_text(event.text)
            elif type(event) is ToolCallDelta:
                continue
            elif type(event) is Untouched:
                self.admit(event.events)
            elif self._hold(event):
                leaving = [e for e in events if not isinstance(e, _HELD)] if leaving is events else leaving
            else:
                self._record(event)
        return leaving

    def close(self) -> list[Event]:
        """The last events: each choice's calls, usage and the finishes, or else one `Failure`."""
        choices = sorted({*self.transcripts, *self._finishes, *(call.choice for call in self._calls)}) or [0]
        events = [] if self.error else [event for choice in choices for event in self._end_choice(choice)]
        self.error = self.error or next((e.error for e in events if isinstance(e, Failure)), None)
        if self.error:
            events = [*map(withheld, self._calls), Failure(self.error)]
            self._log(self.error.kind, f"The response failed. {self.error.remedy}")
        for event in events:
            self._record(event)
        events.sort(key=lambda event: isinstance(event, Finish | Failure))
        if self.usage:
            events.insert(sum(not isinstance(event, Finish | Failure) for event in events), self.usage)
        return events

    def _hold(self, event: Event) -> bool:
        if isinstance(event, ToolCall):
            self._calls.append(event)
        elif isinstance(event, Usage):
            self.usage = event
        elif isinstance(event, Finish):
            self._finishes[event.choice] = event
        elif isinstance(event, Failure):
            self.error = self.error or event.error
        return isinstance(event, _HELD)

    def _record(self, event: Event) -> None:
        self.transcripts[event.choice].add(event)
        if isinstance(event, Notice):
            self._log(event.kind, event.message)
            if self.on_notice:
                self.on_notice(event)

    def _log(self, kind: str, message: str) -> None:
        model = self._request.model
        fields = {"kind": kind, "model": model}
        log.warning("%s%s (model %r): %s", self.log_prefix, kind, model[:200], message, extra=fields)

    def _end_choice(self, choice: int) -> Iterator[Event]:
        calls = [call for call in self._calls if call.choice == choice]
        finish, transcript = self._finishes.get(choice, Finish("stop", choice=choice)), self.transcripts[choice]
        if len(calls) > self._limits.calls:
            yield Failure(exceeded(self._limits, "calls"))
        if self._refuses_empty and not (calls or transcript.has_output):
            yield judge_empty(self._request, finish, reasoned=transcript.has_reasoned)
        yield from self._distinct(calls)
        reason = "tool_calls" if calls and not finish.cut_by else finish.reason
        if reason == "tool_calls" and not calls:
            message = "The server announced tool calls but sent none. Check that its tool parser suits the model."
            yield Notice("missing_call", message, reason, choice=choice)
            reason = "stop"
        yield finish.replace(reason=reason)

    def _distinct(self, calls: list[ToolCall]) -> Iterator[Event]:
        ids: set[str] = set()
        seen: set[str] = set()
        for call in calls:
            if self._request.body.get("parallel_tool_calls") is False:
                if (key := canonical([call.name, call.arguments])) in seen:
                    message = "The same call came twice despite parallel_tool_calls=false, and was delivered once."
                    yield Notice("duplicate_call", message, call.arguments_json, choice=call.choice)
                    continue
                seen.add(key)
            if call.id in ids or not call.id:
                yield Notice("call_id", "A call had no id of its own, and was given one.", call.id, choice=call.choice)
                call = call.replace(id=new_call_id())
            ids.add(call.id)
            yield call
