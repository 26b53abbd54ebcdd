"""The forms that a result can take."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Generic, TypeVar

from streamkit.errors import Failure
from streamkit.events import Event, Extra
from streamkit.jsontext import Json
from streamkit.wire.api import Api, Writer
from streamkit.wire.chat.encode import Encoder
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.chat.writer import ChatWriter

T = TypeVar("T")

HEARTBEAT_SECONDS = 5.0


class WriteClock:
    """Tells when a heartbeat is due."""

    __slots__ = ("last_write",)

    def __init__(self) -> None:
        self.last_write = time.monotonic()


class Output(Generic[T]):
    has_begun = False
    """Whether the client has had part of the response, and so can no longer just send its request again."""

    def begin(self) -> None:
        """The next events hold the first output."""
        self.has_begun = True

    def write(self, events: list[Event], original: bytes) -> Sequence[T]:
        """It is called for each read, even with no events, since silence is what calls for a heartbeat."""
        raise NotImplementedError

    def clock_for_forwarding(self) -> WriteClock | None:
        """If `write` would give further chunks like the last as they came, this is all that it would change."""
        return None

    def joined(self, items: Sequence[T]) -> Sequence[T]:
        return items

    def end(self, events: list[Event]) -> Iterable[T]:
        """The last events. By default a failure among them is raised after the others."""
        if isinstance(last := events[-1], Failure):
            return _then_raise(self.write(events[:-1], b""), last)
        return self.write(events, b"")


def _then_raise(items: Iterable[T], failure: Failure) -> Iterator[T]:
    yield from items
    raise failure.error


class Events(Output[Event]):
    def write(self, events: list[Event], original: bytes) -> Sequence[Event]:
        return events


class Chunks(Output[Json]):
    def __init__(self, body: Json, envelope: Envelope) -> None:
        self._encoder, self._clock = Encoder(envelope, body), WriteClock()

    def write(self, events: list[Event], original: bytes) -> Sequence[Json]:
        chunks, now = self._encoder.chunks(events), time.monotonic()
        if not chunks and now - self._clock.last_write < HEARTBEAT_SECONDS:
            return ()
        self._clock.last_write = now
        return chunks or self._encoder.chunks([Extra()])


class EventStream(Output[bytes]):
    def __init__(self, api: Api, body: Json, envelope: Envelope) -> None:
        """`body` is the client's."""
        self._api, self._body, self._envelope = api, body, envelope
        self._clock = WriteClock()

    @property
    def seconds_to_heartbeat(self) -> float:
        return self._clock.last_write + HEARTBEAT_SECONDS - time.monotonic()

    @cached_property
    def _writer(self) -> Writer:
        """Made late, since a body that the API has refused may be too odd for one."""
        return self._api.writer(self._body, self._envelope)

    def write(self, events: list[Event], original: bytes) -> Sequence[bytes]:
        writer, now = self._writer, time.monotonic()
        if original and type(writer) is ChatWriter:
            data = writer.passed(original)
        else:
            data = writer.stream(events) if events else b""
        if not data and now - self._clock.last_write < HEARTBEAT_SECONDS:
            return ()
        self._clock.last_write = now
        return (data or writer.heartbeat(),)

    def end(self, events: list[Event]) -> Iterable[bytes]:
        return self.write(events, b"")
