"""What `wrap` and `wrap_sync` return."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing
from typing import Any, Self

from streamkit.drivers.sources import AsyncSource, SyncSource, is_running
from streamkit.events import Event, Step, Text
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.outputs import Chunks, Events, EventStream, Output
from streamkit.jsontext import Json
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.chat.writer import CHAT

_FORMS: dict[str, Callable[[Json, Envelope], Output[Any]]] = {
    "events": lambda *_: Events(),
    "chunks": Chunks,
    "bytes": lambda body, envelope: EventStream(CHAT, body, envelope),
}


class _Forms:
    """The forms in which a response can be read. The first one asked for stays."""

    def __init__(self, exchange: Exchange, body: Json, items: Any) -> None:
        self._exchange, self._body, self._items, self._form = exchange, body, items, ""

    def _read_as(self, form: str) -> Any:
        if not self._form:
            self._form = form
            self._exchange.write_to(_FORMS[form](self._body, self._exchange.envelope))
        elif form != self._form:
            raise RuntimeError(f"This stream is already being read as {self._form}. Only .result() can follow that.")
        return self._items


class AsyncStream(_Forms):
    """One response's events. Read it once, in one of its forms; `result` may follow any of them."""

    def __init__(self, exchange: Exchange, body: Json, items: AsyncIterator[Any], source: AsyncSource) -> None:
        super().__init__(exchange, body, items)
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
        async for _ in self._read_as(self._form or "events"):
            pass
        return self._exchange.result(choice)

    async def aclose(self) -> None:
        """Close the source, which makes the server stop generating."""
        async with aclosing(self._source):
            if is_running(self._items):
                return self._exchange.leave()
            await self._items.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class Stream(_Forms):
    """The sync twin of `AsyncStream`."""

    def __init__(self, exchange: Exchange, body: Json, items: Iterator[Any], source: SyncSource) -> None:
        super().__init__(exchange, body, items)
        self._source = source

    def __iter__(self) -> Iterator[Event]:
        return self._read_as("events")  # type: ignore[no-any-return]

    def __next__(self) -> Event:
        return next(iter(self))

    def text(self, choice: int = 0) -> Iterator[str]:
        """The pieces of the answer."""
        with self:
            yield from (event.text for event in self if isinstance(event, Text) and event.choice == choice)

    def chunks(self) -> Iterator[Json]:
        """Strict `chat.completion.chunk` dicts."""
        return self._read_as("chunks")  # type: ignore[no-any-return]

    def sse(self) -> Iterator[bytes]:
        """The body of an event stream. A failure is an `error` event in it, and is not raised."""
        return self._read_as("bytes")  # type: ignore[no-any-return]

    def result(self, choice: int = 0) -> Step:
        """Read to the end, and give the whole step."""
        for _ in self._read_as(self._form or "events"):
            pass
        return self._exchange.result(choice)

    def close(self) -> None:
        """Close the source, which makes the server stop generating."""
        with closing(self._source):
            if is_running(self._items):
                return self._exchange.leave()
            self._items.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
