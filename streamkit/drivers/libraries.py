"""httpx and httpx2 have the same API, but each accepts only its own classes."""

import importlib
import importlib.util
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from functools import cache
from typing import Any

from streamkit.drivers.sources import is_running


def library_of(request: object) -> Any:
    name = next(kind.__module__ for kind in type(request).__mro__ if kind.__module__.startswith("httpx"))
    return importlib.import_module(name.partition(".")[0])


def library_for(transport: object) -> Any:
    """httpx2 where it is installed. But one library's transport fails in the other's client, so a given one decides."""
    if any(kind.__module__.startswith("httpx") for kind in type(transport).__mro__):
        return library_of(transport)
    return importlib.import_module("httpx2" if importlib.util.find_spec("httpx2") else "httpx")


class Body:
    """A response's body. `interrupt` ends the read that another thread waits in."""

    def __init__(self, parts: Generator[bytes, None, None], interrupt: Callable[[], None] | None = None) -> None:
        self._parts, self._interrupt = parts, interrupt

    def __iter__(self) -> Iterator[bytes]:
        return self._parts

    def close(self) -> None:
        if not is_running(self._parts):
            self._parts.close()
        elif self._interrupt:
            self._interrupt()


class AsyncBody:
    def __init__(
        self, parts: AsyncGenerator[bytes, None], interrupt: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        self._parts, self._interrupt = parts, interrupt

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._parts

    async def aclose(self) -> None:
        if not is_running(self._parts):
            await self._parts.aclose()
        elif self._interrupt:
            await self._interrupt()


@cache
def body_class(library: Any) -> type[Body]:
    return type("Body", (Body, library.SyncByteStream), {})


@cache
def async_body_class(library: Any) -> type[AsyncBody]:
    return type("AsyncBody", (AsyncBody, library.AsyncByteStream), {})
