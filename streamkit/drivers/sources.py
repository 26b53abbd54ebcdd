"""Whatever a response comes from, as parts to read and a way to close them."""

import inspect
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import anyio

from streamkit.errors import StreamError, incomplete, stalled
from streamkit.jsontext import dump_bytes
from streamkit.wire.failures import upstream_error
from streamkit.wire.framing import framed


class SyncSource:
    def __init__(self, parts: Iterable[Any], *owners: object) -> None:
        """`owners` are closed with the parts."""
        self.parts: Iterator[Any] = iter(parts)
        self._open = [self.parts, *([] if parts is self.parts else [parts]), *owners]

    def close(self) -> None:
        while self._open:
            if close := getattr(self._open.pop(0), "close", None):
                close()


class AsyncSource:
    def __init__(self, parts: AsyncIterable[Any] | Iterable[Any], *owners: object, drains: bool = False) -> None:
        """`owners` are closed with the parts. A connection `drains`: once read to its end, it can be used again."""
        self.parts: AsyncIterator[Any] = aiter(parts if isinstance(parts, AsyncIterable) else _lifted(parts))
        self._open = [self.parts, *([] if parts is self.parts else [parts]), *owners]
        self._drains = drains

    async def drain(self) -> None:
        if self._drains:
            with suppress(Exception):  # the response is already complete
                async for _ in self.parts:
                    pass

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            while self._open:
                owner = self._open.pop(0)
                close: Callable[[], Awaitable[None] | None] | None
                close = getattr(owner, "aclose", None) or getattr(owner, "close", None)
                if close and inspect.isawaitable(closing := close()):
                    await closing


async def _lifted(parts: Iterable[Any]) -> AsyncIterator[Any]:
    for part in parts:
        yield part


def as_bytes(part: object) -> bytes:
    if isinstance(part, bytes | bytearray | memoryview):
        return bytes(part)
    if hasattr(part, "model_dump"):
        part = part.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    if not isinstance(part, Mapping | list):  # the SDK yields Gemini's error as a list
        raise TypeError(
            f"A stream's parts must be bytes, chunk dicts or SDK chunks, not {type(part).__name__}. "
            "Pass the response itself, or its bytes."
        )
    return framed(dump_bytes(part if isinstance(part, list) else dict(part)))


def read_failure(fault: Exception) -> StreamError:
    """Each HTTP library has errors of its own, but all of them name a timeout."""
    if isinstance(fault, StreamError):
        return fault
    name = type(fault).__name__
    if (body := getattr(fault, "body", None)) and name == "APIError":  # the openai SDK has seen an error event
        error = upstream_error(dump_bytes({"error": body}))
    elif any("Timeout" in kind.__name__ for kind in type(fault).__mro__):
        error = stalled(f"The server sent nothing within the read timeout ({name}).")
    else:
        detail = f"{name}: {fault}" if str(fault) else name
        error = incomplete(f"The connection failed before the response was complete ({detail}).")
    error.__cause__ = fault
    return error
