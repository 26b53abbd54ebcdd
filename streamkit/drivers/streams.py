"""What `wrap` and `wrap_sync` return."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from contextlib import aclosing, closing
from typing import Self

from streamkit.drivers.pumps import pump, pump_sync
from streamkit.drivers.sources import AsyncSource, SyncSource
from streamkit.events import Event, Failure, Text
from streamkit.exchange.core import Exchange
from streamkit.exchange.writer import Writer
from streamkit.jsontext import Json
from streamkit.step import Step


class _View:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._form = ""

    def _read_as(self, form: str) -> None:
        if self._form and (self._form, form) != ("events", "events"):
            raise RuntimeError(f"This stream is already being read as {self._form}. Only .result() can follow that.")
        self._form = form

    def _writer(self, form: str) -> Writer:
        self._read_as(form)
        exchange = self._exchange
        if form == "bytes":
            exchange.keep_chunk_bytes()
        return Writer(exchange.intake.envelope, exchange.request.model)

    def _raise_failure(self, events: list[Event]) -> None:
        if events and isinstance(last := events[-1], Failure):
            raise last.error


class AsyncStream(_View):
    """One response's events. Read it once, in one of its forms; `result` may follow any of them."""

    def __init__(self, exchange: Exchange, source: AsyncSource, ask: Callable[[Json], AsyncSource]) -> None:
        super().__init__(exchange)
        self._source, self._reads = source, pump(exchange, source, ask)
        self._events = _flatten(self._reads)

    def __aiter__(self) -> AsyncIterator[Event]:
        self._read_as("events")
        return self._events

    async def __anext__(self) -> Event:
        return await anext(aiter(self))

    async def text(self, choice: int = 0) -> AsyncIterator[str]:
        """The pieces of the answer."""
        async with self:
            async for event in self:
                if isinstance(event, Text) and event.choice == choice:
                    yield event.text

    async def chunks(self) -> AsyncIterator[Json]:
        """Strict `chat.completion.chunk` dicts."""
        writer = self._writer("chunks")
        async with self:
            async for events in self._reads:
                for chunk in writer.chunks(events):
                    yield chunk
                self._raise_failure(events)

    async def sse(self) -> AsyncIterator[bytes]:
        """The body of an event stream. A failure is an `error` event in it, and is not raised."""
        writer = self._writer("bytes")
        async with self:
            async for events in self._reads:
                if data := writer.sse(events):
                    yield data

    async def result(self, choice: int = 0) -> Step:
        """Read to the end, and give the whole step."""
        async for _ in self._reads:
            pass
        return self._exchange.result(choice)

    async def aclose(self) -> None:
        """Close the source, which makes the server stop generating."""
        async with aclosing(self._source), aclosing(self._reads):
            await self._events.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class Stream(_View):
    """The sync twin of `AsyncStream`."""

    def __init__(self, exchange: Exchange, source: SyncSource, ask: Callable[[Json], SyncSource]) -> None:
        super().__init__(exchange)
        self._source, self._reads = source, pump_sync(exchange, source, ask)
        self._events = _flatten_sync(self._reads)

    def __iter__(self) -> Iterator[Event]:
        self._read_as("events")
        return self._events

    def __next__(self) -> Event:
        return next(iter(self))

    def text(self, choice: int = 0) -> Iterator[str]:
        with self:
            yield from (event.text for event in self if isinstance(event, Text) and event.choice == choice)

    def chunks(self) -> Iterator[Json]:
        writer = self._writer("chunks")
        with self:
            for events in self._reads:
                yield from writer.chunks(events)
                self._raise_failure(events)

    def sse(self) -> Iterator[bytes]:
        writer = self._writer("bytes")
        with self:
            yield from filter(None, map(writer.sse, self._reads))

    def result(self, choice: int = 0) -> Step:
        for _ in self._reads:
            pass
        return self._exchange.result(choice)

    def close(self) -> None:
        with closing(self._source), closing(self._reads):
            self._events.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


async def _flatten(reads: AsyncGenerator[list[Event], None]) -> AsyncGenerator[Event, None]:
    async with aclosing(reads):
        async for events in reads:
            for event in events:
                if type(event) is Failure:
                    raise event.error
                yield event


def _flatten_sync(reads: Generator[list[Event], None, None]) -> Generator[Event, None, None]:
    with closing(reads):
        for events in reads:
            for event in events:
                if type(event) is Failure:
                    raise event.error
                yield event
