"""The order of a response that is made of parts, each opened, filled and closed."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Literal

from streamkit.errors import Failure, StreamError, changed_call
from streamkit.events import CallPart, Event, Extra, Finish, Reasoning, Text, ToolCall, Usage
from streamkit.jsontext import Json, as_str, dump_bytes
from streamkit.wire.chat.envelope import Envelope

Prose = Literal["text", "reasoning", "refusal"]

_PROSE: dict[type[Event], Prose] = {Text: "text", Reasoning: "reasoning"}


def new_id(prefix: str) -> str:
    """An id for a response or one of its items."""
    return f"{prefix}_{secrets.token_hex(12)}"


def named_event(kind: str, **fields: object) -> bytes:
    """A server-sent event that has its type both as its name and in its data."""
    return b"event: %b\ndata: %b\n\n" % (kind.encode(), dump_bytes({"type": kind, **fields}))


def prose_of(event: Event) -> tuple[Prose, str]:
    """The words that an event adds to the response, if any, and their kind."""
    if isinstance(event, Text):
        return "text", event.text
    if isinstance(event, Reasoning):
        return "reasoning", event.text
    return "refusal", as_str(event.delta.get("refusal")) if isinstance(event, Extra) else ""


class PartWriter(ABC):
    """Decides when each part opens and closes. A subclass gives the bytes.

    Clients run a call as soon as it closes, so none closes before the whole step is known to be good. They also mix
    up calls that are open together, so only a step's first call leaves in pieces.
    """

    def __init__(self, body: Json, envelope: Envelope) -> None:
        self._body, self._envelope = body, envelope
        self._has_begun = self._has_ended = False
        self._prose: Prose | None = None
        self._shown: dict[str, list[CallPart]] = {}
        self._behind_calls: list[tuple[Prose, str]] = []
        self._calls: list[ToolCall] = []
        self._usage = Usage(0, 0, 0)

    def stream(self, events: Sequence[Event]) -> bytes:
        """The next part of the event stream. It stays empty until there is output."""
        if len(events) == 1 and self._prose and _PROSE.get(type(events[0])) == self._prose:
            return self._add_prose(events[0].text)  # type: ignore[attr-defined]
        return b"".join([data for event in events if not self._has_ended for data in self._write(event)])

    def heartbeat(self) -> bytes:
        """An event that says nothing. Codex's idle timer does not count comments."""
        return b"" if self._has_ended else self._begin() + self._pulse()

    @property
    def _model(self) -> str:
        return as_str(self._envelope.head.get("model")) or as_str(self._body.get("model"))

    def _write(self, event: Event) -> Iterator[bytes]:
        kind, text = prose_of(event)
        if text and self._shown:
            self._behind_calls.append((kind, text))
        elif text:
            yield from self._say(kind, text)
        elif isinstance(event, CallPart):
            yield from self._show(event)
        elif isinstance(event, ToolCall):
            self._calls.append(event)
        elif isinstance(event, Usage):
            self._usage = event
        elif isinstance(event, Finish | Failure):
            yield self._begin()
            if isinstance(event, Failure):
                yield self._fail(event.error)
            elif self._keeps_its_word():
                yield from self._end(event)
            else:
                yield self._fail(changed_call())
            self._has_ended, self._prose = True, None

    def _begin(self) -> bytes:
        has_begun, self._has_begun = self._has_begun, True
        return b"" if has_begun else self._open()

    def _say(self, kind: Prose, text: str) -> Iterator[bytes]:
        if kind != self._prose:
            yield self._begin() + self._end_prose() + self._open_prose(kind)
            self._prose = kind
        yield self._add_prose(text)

    def _end_prose(self, *, is_cut: bool = False) -> bytes:
        kind, self._prose = self._prose, None
        return self._close_prose(kind, is_cut=is_cut) if kind else b""

    def _show(self, part: CallPart) -> Iterator[bytes]:
        if part.id not in self._shown:
            if self._shown:
                return
            yield self._begin() + self._end_prose() + self._open_call(part.id, part.name)
        self._shown.setdefault(part.id, []).append(part)
        if part.arguments:
            yield self._add_arguments(part.id, part.arguments)

    def _keeps_its_word(self) -> bool:
        calls = {call.id: call for call in self._calls}
        return all(call_id in calls and self._continues(calls[call_id]) for call_id in self._shown)

    def _continues(self, call: ToolCall) -> bool:
        return call.name == self._shown[call.id][0].name and call.arguments_json.startswith(self._shown_of(call))

    def _shown_of(self, call: ToolCall) -> str:
        return "".join(part.arguments for part in self._shown.get(call.id, ()))

    def _end(self, finish: Finish) -> Iterator[bytes]:
        for call in self._calls:
            if call.id in self._shown:
                yield self._close_call(call, call.arguments_json.removeprefix(self._shown_of(call)))
        for kind, text in self._behind_calls:
            yield from self._say(kind, text)
        yield self._end_prose(is_cut=bool(finish.cut_by) and not self._calls)
        for call in self._calls:
            if call.id not in self._shown:
                yield self._open_call(call.id, call.name) + self._close_call(call, call.arguments_json)
        yield self._close(finish)

    @abstractmethod
    def _open(self) -> bytes: ...

    @abstractmethod
    def _pulse(self) -> bytes: ...

    @abstractmethod
    def _open_prose(self, kind: Prose) -> bytes: ...

    @abstractmethod
    def _add_prose(self, text: str) -> bytes:
        """This runs for each token."""

    @abstractmethod
    def _close_prose(self, kind: Prose, *, is_cut: bool) -> bytes: ...

    @abstractmethod
    def _open_call(self, call_id: str, name: str) -> bytes: ...

    @abstractmethod
    def _add_arguments(self, call_id: str, arguments: str) -> bytes: ...

    @abstractmethod
    def _close_call(self, call: ToolCall, rest: str) -> bytes:
        """`rest` is the part of the arguments that has not left yet."""

    @abstractmethod
    def _close(self, finish: Finish) -> bytes: ...

    @abstractmethod
    def _fail(self, error: StreamError) -> bytes: ...
