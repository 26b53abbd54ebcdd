"""What `wrap` and `wrap_sync` return."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import aclosing, closing
from typing import Any, Self

from streamkit.drivers.pumps import Write, pump, pump_sync
from streamkit.drivers.sources import AsyncSource, SyncSource
from streamkit.errors import Failure
from streamkit.events import Event, Step, Text
from streamkit.exchange.core import Exchange
from streamkit.exchange.writer import Writer
from streamkit.jsontext import Json


def as_events(events: list[Event]) -> Iterable[Event]:
    if events and type(last := events[-1]) is Failure:
        return _then_raise(events[:-1], last)
    return events


def _then_raise(items: Iterable[Any], failure: Failure) -> Iterator[Any]:
    yield from items
    raise failure.error


def _as_chunks(exchange: Exchange) -> Write:
    writer = Writer(exchange.intake.envelope, exchange.request.model)

    def write(events: list[Event]) -> Iterable[Json]:
        chunks = writer.chunks(events)
        return _then_raise(chunks, last) if events and isinstance(last := events[-1], Failure) else chunks

    return write


def _as_bytes(exchange: Exchange) -> Write:
    exchange.keep_chunk_bytes()
    writer = Writer(exchange.intake.envelope, exchange.request.model)
    return lambda events: filter(None, [writer.sse(events)])


_WRITERS: dict[str, Callable[[Exchange], Write]] = {
    "events": lambda _: as_events,
    "chunks": _as_chunks,
    "bytes": _as_bytes,
}


class _Forms:
    """The forms in which a response can be read. The first one asked for starts the pump."""

    def __init__(self, exchange: Exchange, start: Callable[[Write], Any]) -> None:
        self._exchange, self._start = exchange, start
        self._form = ""
        self._items: Any = None

    def _read_as(self, form: str) -> Any:
        if not self._form:
            self._form, self._items = form, self._start(_WRITERS[form](self._exchange))
        elif form != self._form:
            raise RuntimeError(f"This stream is already being read as {self._form}. Only .result() can follow that.")
        return self._items


class AsyncStream(_Forms):
    """One response's events. Read it once, in one of its forms; `result` may follow any of them."""

    def __init__(self, exchange: Exchange, source: AsyncSource, ask: Callable[[Json], AsyncSource]) -> None:
        super().__init__(exchange, lambda write: pump(exchange, source, ask, write))
        self._source = source

    def __aiter__(self) -> AsyncIterator[Event]:
        return self._read_as("events")  # type: ignore[no-any-return]

    async def __anext__(self) -> Event:
        return await anext(aiter(self))

    async def text(self, choice: int = 0) -> AsyncIterator[str]:
        """The pieces of the answer."""
        async with self:
            async for event in self:
                if isinstance(event, Text) and event.choice == choice:
                    yield event.text

    def chunks(self) -> AsyncIterator[Json]:
        """Strict `chat.completion.chunk` dicts."""
        return self._read_as("chunks")  # type: ignore[no-any-return]

    def sse(self) -> AsyncIterator[bytes]:
        """The body of an event stream. A failure is an `error` event in it, and is not raised."""
        return self._read_as("bytes")  # type: ignore[no-any-return]

    async def result(self, choice: int = 0) -> Step:
        """Read to the end, and give the whole step."""
        async for _ in self._items or self:
            pass
        return self._exchange.result(choice)

    async def aclose(self) -> None:
        """Close the source, which makes the server stop generating."""
        async with aclosing(self._source):
            await (self._items or self._read_as("events")).aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class Stream(_Forms):
    """The sync twin of `AsyncStream`."""

    def __init__(self, exchange: Exchange, source: SyncSource, ask: Callable[[Json], SyncSource]) -> None:
        super().__init__(exchange, lambda write: pump_sync(exchange, source, ask, write))
        self._source = source

    def __iter__(self) -> Iterator[Event]:
        return self._read_as("events")  # type: ignore[no-any-return]

    def __next__(self) -> Event:
        return next(iter(self))

    def text(self, choice: int = 0) -> Iterator[str]:
        with self:
            yield from (event.text for event in self if isinstance(event, Text) and event.choice == choice)

    def chunks(self) -> Iterator[Json]:
        return self._read_as("chunks")  # type: ignore[no-any-return]

    def sse(self) -> Iterator[bytes]:
        return self._read_as("bytes")  # type: ignore[no-any-return]

    def result(self, choice: int = 0) -> Step:
        for _ in self._items or self:
            pass
        return self._exchange.result(choice)

    def close(self) -> None:
        with closing(self._source):
            (self._items or self._read_as("events")).close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
