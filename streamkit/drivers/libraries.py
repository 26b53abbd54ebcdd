"""httpx and httpx2 have the same API, but each accepts only its own classes."""

import importlib
from collections.abc import AsyncGenerator, Awaitable, Generator, Iterator
from functools import cache
from typing import Any, Self


def library_of(request: object) -> Any:
    name = next(kind.__module__ for kind in type(request).__mro__ if kind.__module__.startswith("httpx"))
    return importlib.import_module(name.partition(".")[0])


class Body:
    """A response's body. `first` is a part that has been read already, and `upstream` is where the others come from."""

    def __init__(self, parts: Generator[bytes, None, None], first: bytes = b"", upstream: Any = None) -> None:
        self._parts, self._first, self._upstream = parts, first, upstream

    def __iter__(self) -> Iterator[bytes]:
        if self._first:
            yield self._first
        yield from self._parts

    def close(self) -> None:
        if not self._parts.gi_running:  # type: ignore[attr-defined]
            self._parts.close()
        elif self._upstream:  # another thread waits in a read, and closing the connection ends that
            self._upstream.close()


class AsyncBody:
    def __init__(self, parts: AsyncGenerator[bytes, None], first: bytes = b"", upstream: Any = None) -> None:
        self._parts, self._first, self._upstream = parts, first, upstream

    def __aiter__(self) -> Self:
        return self

    def __anext__(self) -> Awaitable[bytes]:
        if not self._first:
            return self._parts.__anext__()
        first, self._first = self._first, b""
        return _ready(first)

    async def aclose(self) -> None:
        if not self._parts.ag_running:  # type: ignore[attr-defined]
            await self._parts.aclose()
        elif self._upstream:
            await self._upstream.aclose()


async def _ready(part: bytes) -> bytes:
    return part


@cache
def body_class(library: Any) -> type[Body]:
    return type("Body", (Body, library.SyncByteStream), {})


@cache
def async_body_class(library: Any) -> type[AsyncBody]:
    return type("AsyncBody", (AsyncBody, library.AsyncByteStream), {})
