"""Whatever a response comes from, as parts to read and a way to close them."""

import inspect
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import aclosing, closing, suppress
from typing import Any

import anyio

from streamkit.errors import StreamError
from streamkit.jsontext import dump_bytes
from streamkit.wire.failures import http_error
from streamkit.wire.framing import framed
from streamkit.wire.headers import Headers

# A server's complaint may quote the whole request.
_LONGEST_ERROR_BODY = 4 * 1024 * 1024
# After [DONE] the body's end is normally in the same packet, and reading it keeps the connection.
_DRAIN_SECONDS = 0.05


class FeedingFailed(Exception):
    """A source that feeds the exchange by itself passes on what that raised, which is no fault of the upstream's."""

    def __init__(self, crash: Exception) -> None:
        self.crash = crash


def is_running(parts: object) -> bool:
    """Whether it is a generator that another thread or task is reading. Such a one cannot be closed."""
    return bool(getattr(parts, "gi_running", False) or getattr(parts, "ag_running", False))


def _take_closable(owners: list[Any]) -> Iterator[Any]:
    """Each is taken out before it is closed, so that a second call, as from another thread, does not close it too."""
    while places := [place for place, owner in enumerate(owners) if not is_running(owner)]:
        yield owners.pop(places[0])


def _with_its_iterable(iterator: object, iterable: object) -> list[object]:
    """Both may need closing."""
    return [iterator] if iterator is iterable else [iterator, iterable]


class SyncSource:
    def __init__(self, parts: Iterable[Any], *owners: object, drains: bool = False) -> None:
        """`owners` are closed with the parts. A connection `drains`: once read to its end, it can be used again."""
        self.drains = drains
        self.parts: Iterator[Any] = iter(parts)
        self._open = [*_with_its_iterable(self.parts, parts), *owners]

    def drain(self) -> None:
        with suppress(Exception):  # The response is already complete.
            deque(self.parts, maxlen=0)

    def close(self) -> None:
        for owner in _take_closable(self._open):
            if close := getattr(owner, "close", None):
                close()


class AsyncSource:
    def __init__(self, parts: AsyncIterable[Any] | Iterable[Any], *owners: object, drains: bool = False) -> None:
        self.parts: AsyncIterator[Any] = aiter(parts if isinstance(parts, AsyncIterable) else _lifted(parts))
        self._open = [*_with_its_iterable(self.parts, parts), *owners]
        self._drains = drains

    async def drain(self) -> None:
        if self._drains:
            with anyio.move_on_after(_DRAIN_SECONDS), suppress(Exception):  # The response is already complete.
                async for _ in self.parts:
                    pass

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            for owner in _take_closable(self._open):
                close: Callable[[], Awaitable[None] | None] | None
                close = getattr(owner, "aclose", None) or getattr(owner, "close", None)
                if close and inspect.isawaitable(awaited := close()):
                    await awaited


async def _lifted(parts: Iterable[Any]) -> AsyncIterator[Any]:
    for part in parts:
        yield part


def as_bytes(part: object) -> bytes:
    if isinstance(part, bytes | bytearray | memoryview):
        return bytes(part)
    if hasattr(part, "model_dump"):
        part = part.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    if not isinstance(part, Mapping | list):  # The SDK yields Gemini's error as a list.
        raise TypeError(
            f"A stream's parts must be bytes, chunk dicts or SDK chunks, not {type(part).__name__}. "
            "Pass the response itself, or its bytes."
        )
    return framed(dump_bytes(part if isinstance(part, list) else dict(part)))


def refusal_sync(status: int, source: SyncSource, headers: Headers) -> StreamError:
    body = bytearray()
    with closing(source), suppress(Exception):  # The status is the fault, whatever becomes of the body.
        while len(body) < _LONGEST_ERROR_BODY:
            body += next(source.parts)
    return http_error(status, bytes(body), headers)


async def refusal(status: int, source: AsyncSource, headers: Headers) -> StreamError:
    body = bytearray()
    async with aclosing(source):
        with suppress(Exception):
            while len(body) < _LONGEST_ERROR_BODY:
                body += await anext(source.parts)
    return http_error(status, bytes(body), headers)
