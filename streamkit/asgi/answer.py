"""Answers one ASGI request from calls to whatever stands behind: an app, or an upstream server."""

import zlib
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import aclosing, closing
from typing import Protocol

from anyio.lowlevel import checkpoint_if_cancelled

from streamkit.asgi.messages import Send, send_error, send_whole
from streamkit.drivers.guard import Guard, log
from streamkit.drivers.pumps import pump
from streamkit.drivers.sources import AsyncSource, refusal
from streamkit.errors import Failure, StreamError, stage_failed
from streamkit.exchange import attempt
from streamkit.exchange.bodies import HttpBody
from streamkit.exchange.exchange import Exchange
from streamkit.wire.api import Api
from streamkit.wire.headers import Headers, value_of, without


class Behind(Protocol):
    """One request to what stands behind. Its failures are raised as `StreamError`."""

    async def head(self) -> tuple[int, Headers]: ...

    def parts(self) -> AsyncIterator[bytes]: ...

    def close(self, *, ended_well: bool = False) -> None: ...


Reach = Callable[[Headers, bytes, bool], Behind]
"""Takes a request's headers, its body, and whether events are due within the idle timeout."""


class _Body(AsyncSource):
    def __init__(self, call: Behind, headers: Headers) -> None:
        # Some gateways compress though they were asked not to.
        is_zipped = value_of(headers, b"content-encoding").lower() in (
            b"gzip",
            b"deflate",
        )
        super().__init__(_unzipped(call.parts()) if is_zipped else call.parts(), drains=True)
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


class _GuardedAnswer:
    def __init__(self, exchange: Exchange, body: HttpBody, reach: Reach, headers: Headers, send: Send) -> None:
        self._exchange, self._body, self._reach, self._send = exchange, body, reach, send
        self._headers = [*without(headers, b"accept-encoding"), (b"accept-encoding", b"identity")]
        self._answered: Headers = []
        self._is_streaming = self._has_status = False

    async def give(self) -> None:
        try:
            async with aclosing(pump(self._exchange, self._send_upstream)) as parts:
                async for part in parts:
                    # anyio cancels only a task that waits, and behind a fast upstream this one never does.
                    await checkpoint_if_cancelled()
                    if self._is_streaming:
                        await self._send({"type": "http.response.body", "body": part, "more_body": True})
                    else:
                        await self._begin(part)
        except (StreamError, OSError):  # an observed body broke off, or the client has left
            raise
        except Exception as fault:
            log.exception("A stage of the pipeline failed.")
            await self._write(self._exchange.close([Failure(stage_failed(fault))]))
        if self._is_streaming:
            await self._send({"type": "http.response.body"})

    async def _write(self, parts: Iterable[bytes]) -> None:
        for part in parts:
            if self._is_streaming:
                await self._send({"type": "http.response.body", "body": part, "more_body": True})
            else:
                await self._begin(part)

    async def _begin(self, part: bytes) -> None:
        """The first part is empty. For a whole body, the headers wait for its length."""
        body = self._body
        if body.has_begun and body.status == 200:
            self._is_streaming = True
            await self._send({"type": "http.response.start", "status": 200, "headers": body.headers(self._answered)})
        elif part or self._has_status:
            await send_whole(self._send, body.status, body.headers(self._answered), part)
        self._has_status = True

    async def _send_upstream(self, send: attempt.Send) -> AsyncSource:
        events_are_due = send.request.is_streamed and not self._exchange.setup.only_observes
        call = self._reach(send.headers(self._headers), send.request.to_bytes(), events_are_due)
        try:
            status, headers = await call.head()
        except BaseException:
            call.close()
            raise
        if send.is_first:
            self._answered = headers
        if not 200 <= status < 300:
            raise await refusal(status, _Body(call, headers))
        return _Body(call, headers)


async def answer(guard: Guard, api: Api | None, reach: Reach, headers: Headers, content: bytes, send: Send) -> None:
    if begun := api and guard.exchange_for(api, content, headers):
        await _GuardedAnswer(*begun, reach, headers, send).give()
    else:
        await _hand_on(reach(headers, content, False), send)


async def _hand_on(call: Behind, send: Send) -> None:
    """Answer with the call's response as it comes."""
    with closing(call):
        try:
            status, headers = await call.head()
        except StreamError as error:
            return await send_error(send, error)
        await send({"type": "http.response.start", "status": status, "headers": headers})
        async for part in call.parts():
            await checkpoint_if_cancelled()
            await send({"type": "http.response.body", "body": part, "more_body": True})
        await send({"type": "http.response.body"})
        call.close(ended_well=True)
