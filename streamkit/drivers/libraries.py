"""httpx and httpx2 have the same API, but each accepts only its own classes."""

import importlib
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from functools import cache
from typing import Any


def library_of(request: object) -> Any:
    name = next(kind.__module__ for kind in type(request).__mro__ if kind.__module__.startswith("httpx"))
    return importlib.import_module(name.partition(".")[0])


class Body:
    """A response's body. Closing it closes what it reads from, even before the first read."""

    def __init__(self, parts: Generator[bytes, None, None], close: Callable[[], None] | None = None) -> None:
        self._parts, self._close = parts, close

    def __iter__(self) -> Iterator[bytes]:
        return self._parts

    def close(self) -> None:
        self._parts.close()
        if self._close:
            self._close()


class AsyncBody:
    def __init__(self, parts: AsyncGenerator[bytes, None], close: Callable[[], Awaitable[None]] | None = None) -> None:
        self._parts, self._close = parts, close

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._parts

    async def aclose(self) -> None:
        # Another task may be waiting in a read, which then ends by the close below.
        if not self._parts.ag_running:  # type: ignore[attr-defined]
            await self._parts.aclose()
        if self._close:
            await self._close()


@cache
def body_class(library: Any) -> type[Body]:
    return type("Body", (Body, library.SyncByteStream), {})


@cache
def async_body_class(library: Any) -> type[AsyncBody]:
    return type("AsyncBody", (AsyncBody, library.AsyncByteStream), {})
