"""The result as an HTTP response. Its first part is empty, and says that the status is final."""

import time
from collections.abc import Callable, Iterable, Sequence

from streamkit.errors import Failure, Refusal, StreamError
from streamkit.events import Event
from streamkit.exchange import outputs
from streamkit.exchange.outputs import EventStream, WriteClock
from streamkit.jsontext import Json
from streamkit.wire.api import Api
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.chat.writer import CHAT
from streamkit.wire.headers import EVENT_STREAM, JSON, Headers, for_decoded_body, with_type, without
from streamkit.wire.translation.reports import is_overflow

_MOST_HELD = 1024 * 1024
_ADVICE_ON_RETRIES = ("retry-after", "x-should-retry")
_PAUSE_FOR_CODEX = "2"


class HttpBody(EventStream):
    status = 200
    content_type: bytes | None = JSON
    """None keeps the upstream's."""

    _error: StreamError | None = None

    def headers(self, upstream: Headers) -> Headers:
        """`upstream` are those of the first try's response. An error brings its own, whichever try it answers."""
        error = self._error
        if isinstance(error, Refusal) and error.raw_headers:
            upstream = error.raw_headers
        for name, value in self._advice_on_retries(error).items() if error else ():
            upstream = [*without(upstream, name.encode()), (name.encode(), value.encode("latin-1"))]
        return with_type(upstream, self.content_type) if self.content_type else for_decoded_body(upstream)

    def _advice_on_retries(self, error: StreamError) -> dict[str, str]:
        advice = {name: error.headers[name] for name in _ADVICE_ON_RETRIES if name in error.headers}
        if self.status >= 500 and is_overflow(error):
            advice.setdefault("x-should-retry", "false")
        if self.status == 429 and self._api.name == "responses" and "insufficient_quota" not in error.original:
            advice.setdefault("retry-after", _PAUSE_FOR_CODEX)  # without one, Codex gives up at once
        return advice

    def refuse(self, error: StreamError) -> Sequence[bytes]:
        self._error = error
        self.status = self._api.status_of(error)
        is_handed_on = isinstance(error, Refusal) and self._api is CHAT
        self.content_type = None if is_handed_on else JSON
        return b"", self._api.error_body(error)


class StreamedBody(HttpBody):
    """Waits for the first output or heartbeat, so that an early failure can be a real status."""

    content_type = EVENT_STREAM

    def __init__(self, api: Api, body: Json, envelope: Envelope) -> None:
        super().__init__(api, body, envelope)
        self._held: bytearray | None = bytearray()
        self._held_since = 0.0

    def write(self, events: list[Event], original: bytes) -> Sequence[bytes]:
        if self._held is None:
            return EventStream.write(self, events, original)
        if not self._held_since:
            self._held_since = self._clock.last_write = time.monotonic()
        self._held += b"".join(super().write(events, original))
        self.has_begun |= (
            len(self._held) > _MOST_HELD or time.monotonic() - self._held_since >= outputs.HEARTBEAT_SECONDS
        )
        if not self.has_begun:
            return ()
        data, self._held = bytes(self._held), None
        return (b"", data) if data else (b"",)

    def clock_for_forwarding(self) -> WriteClock | None:
        return self._clock if self._held is None and self._api is CHAT else None

    def joined(self, items: Sequence[bytes]) -> Sequence[bytes]:
        """Each part costs a proxy a system call."""
        return (b"".join(items),) if items[0] else items

    def end(self, events: list[Event]) -> Iterable[bytes]:
        if isinstance(last := events[-1], Failure) and not self.has_begun:
            return self.refuse(last.error)
        self.begin()
        return self.write(events, b"")


class WholeBody(HttpBody):
    def __init__(self, api: Api, body: Json, envelope: Envelope, original: Callable[[], bytes]) -> None:
        super().__init__(api, body, envelope)
        self._original, self._events = original, list[Event]()

    def begin(self) -> None:
        """Nothing leaves before the end."""

    def write(self, events: list[Event], original: bytes) -> Sequence[bytes]:
        self._events += events
        return ()

    def end(self, events: list[Event]) -> Iterable[bytes]:
        if isinstance(last := events[-1], Failure):
            return self.refuse(last.error)
        return b"", self._writer.whole(self._events + events, self._original())


class UnchangedBody(HttpBody):
    """For a response that is only observed. It writes only a failure to get any response."""

    content_type = None

    def _advice_on_retries(self, error: StreamError) -> dict[str, str]:
        return {}

    def write(self, events: list[Event], original: bytes) -> Sequence[bytes]:
        return ()

    def end(self, events: list[Event]) -> Iterable[bytes]:
        return self.refuse(last.error) if isinstance(last := events[-1], Failure) and not self.has_begun else ()
