"""httpx and httpx2 have the same API, but each accepts only its own classes."""

import importlib
import importlib.util
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from functools import cache
from typing import Any


def library_of(request: object) -> Any:
    name = next(kind.__module__ for kind in type(request).__mro__ if kind.__module__.startswith("httpx"))
    return importlib.import_module(name.partition(".")[0])


def library_for(transport: object) -> Any:
    """httpx2 where it is installed. But one library's transport fails in the other's client, so a given one decides."""
    if any(kind.__module__.startswith("httpx") for kind in type(transport).__mro__):
        return library_of(transport)
    return importlib.import_module("httpx2" if importlib.util.find_spec("httpx2") else "httpx")


class Body:
    """A response's body. `upstream` is the response that its parts come from."""

    def __init__(self, parts: Generator[bytes, None, None], upstream: Any = None) -> None:
        self._parts, self._upstream = parts, upstream

    def __iter__(self) -> Iterator[bytes]:
        return self._parts

    def close(self) -> None:
        if not self._parts.gi_running:  # type: ignore[attr-defined]
            self._parts.close()
        elif self._upstream:  # another thread waits in a read, and closing the connection ends that
            self._upstream.close()


class AsyncBody:
    def __init__(self, parts: AsyncGenerator[bytes, None], upstream: Any = None) -> None:
        self._parts, self._upstream = parts, upstream

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._parts

    async def aclose(self) -> None:
        if not self._parts.ag_running:  # type: ignore[attr-defined]
            await self._parts.aclose()
        elif self._upstream:
            await self._upstream.aclose()


@cache
def body_class(library: Any) -> type[Body]:
    return type("Body", (Body, library.SyncByteStream), {})


@cache
def async_body_class(library: Any) -> type[AsyncBody]:
    return type("AsyncBody", (AsyncBody, library.AsyncByteStream), {})
