"""One guarded request, without I/O: what to answer, when, and what to report."""

import json
import time
from functools import lru_cache

from streamkit.drivers.archive import Archive
from streamkit.drivers.guard import Guard
from streamkit.errors import Failure, StreamError
from streamkit.events import Event, Extra, Finish, Notice, Reasoning, Text, ToolCall
from streamkit.exchange.core import Exchange
from streamkit.exchange.intake import Untouched
from streamkit.exchange.writer import HEARTBEAT_SECONDS, Writer
from streamkit.jsontext import Json, as_str, dump, dump_bytes
from streamkit.limits import exceeded
from streamkit.profiles import profile_for
from streamkit.profiles.defaults import for_another_client
from streamkit.request import Request
from streamkit.wire.chat.completion import completion_body
from streamkit.wire.failures import error_body
from streamkit.wire.recording import Recording

Headers = list[tuple[bytes, bytes]]

_LAST = (Finish, Failure)
_MOST_HELD = 1024 * 1024
_LONGEST_SHARED_TOOLS = 256 * 1024
_parsed = lru_cache(maxsize=16)(json.loads)
_OF_THE_ENCODED_BODY = (b"content-length", b"content-encoding", b"transfer-encoding", b"etag")


def for_decoded_body(headers: Headers) -> Headers:
    return [(name, value) for name, value in headers if name.lower() not in _OF_THE_ENCODED_BODY]


def error_headers(headers: Headers) -> Headers:
    return _with_type(headers, b"application/json")


def _with_type(headers: Headers, content_type: bytes) -> Headers:
    others = [header for header in for_decoded_body(headers) if header[0].lower() != b"content-type"]
    return [*others, (b"content-type", content_type)]


def _is_output(event: Event) -> bool:
    match event:
        case Untouched(events=events):
            return any(map(_is_output, events))
        case Text(text) | Reasoning(text):
            return not text.isspace()
    return isinstance(event, ToolCall) or (isinstance(event, Extra) and bool(event.delta))


def _sharing_tools(body: Json) -> Json:
    """An agent sends the same tools each time, and parsed they are most of a stream's memory."""
    if body.get("tools") and len(text := dump(body["tools"])) < _LONGEST_SHARED_TOOLS:
        return body | {"tools": _parsed(text)}
    return body


class Relay:
    def __init__(self, guard: Guard, body: Json, request_headers: Headers) -> None:
        self.guard, self.is_stream = guard, body.get("stream") not in (None, False, "false", "False", "0")
        self.content: bytes | None = None
        """The request's body, if it is to be sent otherwise than it came."""
        fitted = for_another_client(body, profile_for(as_str(body.get("model")))) if guard.applies_profiles else body
        if fitted != body:
            body, self.content = fitted, dump_bytes(fitted)
        self.exchange = Exchange(
            Request(_sharing_tools(body)),
            guard.pipeline,
            guard.limits,
            for_framework=True,
            only_observes=guard.observe_only,
        )
        self.exchange.gate.on_notice = self._notice
        self.exchange.gate.log_prefix = "observe-only, so not applied: " if guard.observe_only else ""
        if self.is_stream and not guard.observe_only:
            self.exchange.keep_chunk_bytes()
        self.status = 200
        """The status to answer with. It is final once `write` has given bytes."""
        self._request_headers, self._began_at = request_headers, time.monotonic()
        self._writer = Writer(self.exchange.intake.envelope, self.exchange.request.model)
        self._held: bytearray | None = bytearray()
        self._held_since = 0.0
        self._chunks: list[Json] = []
        self._first_fault = ""
        self._has_output = False
        self.tapes: list[bytearray] = []
        """The upstream's bodies so far, where they are needed: the first, and those of regenerations."""
        self._tape_room = max(
            guard.archive.limit if guard.archive else 0, 0 if self.is_stream else guard.limits.event_size
        )

    @property
    def records(self) -> bool:
        return bool(self.guard.archive) or not (self.is_stream or self.guard.observe_only)

    def record(self, data: bytes) -> bytes:
        self._tape_room -= len(data)
        if self._tape_room >= 0:
            self.tapes[-1] += data
        return data

    def headers(self, upstream: Headers) -> Headers:
        is_stream = self.is_stream and self.status == 200
        return _with_type(upstream, b"text/event-stream; charset=utf-8" if is_stream else b"application/json")

    def write(self, events: list[Event]) -> tuple[bytes, ...]:
        """The first part is empty, and says that `status` is final.

        It waits for the first output or heartbeat, so that an early failure can be a real status.
        """
        last = self.watch(events)
        if self._held is None:
            return self._streamed(events)
        if isinstance(last, Failure) and not (self.is_stream and self._has_output):
            self.status = last.error.status
            return b"", error_body(last.error)
        if not self.is_stream:
            return self._whole(events, is_last=bool(last))
        self._held += self._writer.sse(events)
        if not (self._has_output or last or self._has_waited(self._held)):
            return ()
        data, self._held = bytes(self._held), None
        return b"", data

    def _streamed(self, events: list[Event]) -> tuple[bytes, ...]:
        intake = self.exchange.intake
        if intake.has_passed:
            intake.has_passed = False
            self._writer.note_write()
        if Text not in intake.passing:
            # The gate only wants to know whether there was any text or reasoning.
            transcript = self.exchange.gate.transcripts[0]
            intake.passing.update([Text] * transcript.has_output + [Reasoning] * transcript.has_reasoned)
        data = self._writer.sse(events)
        return (data,) if data else ()

    def watch(self, events: list[Event]) -> Finish | Failure | None:
        """Report what the events show. Gives the one that ends the response, if it is among them."""
        if not self._has_output and any(map(_is_output, events)):
            self._has_output = True
            self.guard.monitor.first_output(time.monotonic() - self._began_at)
        if not (events and isinstance(last := events[-1], _LAST)):
            return None
        error = self.exchange.gate.error
        if error:
            self.guard.fail(error)
        if self.guard.archive and (error or self._first_fault):
            self._save(self.guard.archive, error)
        return last

    def _save(self, archive: Archive, error: StreamError | None) -> None:
        if self._tape_room < 0:
            return archive.complain(f"it is larger than the limit of {archive.limit:,} bytes")
        recording = Recording(
            body=bytes(self.tapes[0]),
            request=self.exchange.request.body,
            connection_lost=bool(error and error.__cause__ and error.kind in ("incomplete", "stalled")),
            regenerations=tuple(tape.decode(errors="replace") for tape in self.tapes[1:]),
        )
        archive.save(recording, error.kind if error else self._first_fault, self._request_headers)

    def _notice(self, notice: Notice) -> None:
        self._first_fault = self._first_fault or notice.kind
        self.guard.notice(notice)

    def _has_waited(self, held: bytearray) -> bool:
        self._held_since = self._held_since or time.monotonic()
        return len(held) > _MOST_HELD or time.monotonic() - self._held_since >= HEARTBEAT_SECONDS

    def _whole(self, events: list[Event], *, is_last: bool) -> tuple[bytes, ...]:
        if self._tape_room < 0:
            self.exchange.intake.abort(exceeded(self.guard.limits, "event_size"))
        self._chunks += self._writer.chunks(events)
        return (b"", completion_body(self._chunks, bytes(self.tapes[0]))) if is_last else ()
