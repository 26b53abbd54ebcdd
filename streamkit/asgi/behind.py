"""One request to what stands behind: an app, or an upstream server."""

import zlib
from collections.abc import AsyncIterator, Callable
from typing import Protocol

from streamkit.drivers.sources import AsyncSource, refusal
from streamkit.exchange.sends import Send
from streamkit.wire.headers import Headers, value_of


class Behind(Protocol):
    """Its failures are raised as `StreamError`."""

    async def head(self) -> tuple[int, Headers]: ...

    def parts(self) -> AsyncIterator[bytes]: ...

    def close(self, *, ended_well: bool = False) -> None: ...


Reach = Callable[[Send, Headers], Behind]


def is_zipped(headers: Headers) -> bool:
    """Some gateways compress though they were asked not to."""
    return value_of(headers, b"content-encoding").lower() in (b"gzip", b"deflate")


async def source_behind(call: Behind, status: int, headers: Headers) -> AsyncSource:
    """Raises for a status other than 2xx."""
    source = _BodyBehind(call, _unzipped(call.parts()) if is_zipped(headers) else call.parts())
    if not 200 <= status < 300:
        raise await refusal(status, source, headers)
    return source


class _BodyBehind(AsyncSource):
    def __init__(self, call: Behind, parts: AsyncIterator[bytes]) -> None:
        super().__init__(parts, drains=True)
        self._call, self._is_whole = call, False

    async def drain(self) -> None:
        self._is_whole = True
        await super().drain()

    async def aclose(self) -> None:
        self._call.close(ended_well=self._is_whole)
        await super().aclose()


async def _unzipped(parts: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    unzipper = zlib.decompressobj(zlib.MAX_WBITS | 32)
    async for part in parts:
        while part:  # in pieces, since a small part may grow a thousandfold
            yield unzipper.decompress(part, 64 * 1024)
            part = unzipper.unconsumed_tail
    yield unzipper.flush()
