"""Answers one ASGI request from calls to whatever stands behind: an app, or an upstream server."""

import math
from collections.abc import Iterable
from contextlib import aclosing, suppress

import anyio
from anyio.lowlevel import checkpoint_if_cancelled

from streamkit.asgi.behind import Behind, Reach, is_zipped, source_behind
from streamkit.asgi.messages import Send, send_whole
from streamkit.drivers.guard import Guarded
from streamkit.drivers.pumps import pump
from streamkit.drivers.sources import AsyncSource
from streamkit.errors import Failure, StreamError, stage_failed
from streamkit.exchange import sends
from streamkit.exchange.bodies import StreamedBody
from streamkit.wire.headers import Headers, without

SHORTEST_TICK = 0.5
_PARTS_PER_CHECKPOINT = 16


class Answer:
    """Inside its block, its owner runs `run` until the client leaves, and calls `tick` whenever one is due."""

    def __init__(self, guarded: Guarded, reach: Reach, send: Send) -> None:
        self._exchange, self._body, self._reach, self._send = guarded.exchange, guarded.body, reach, send
        self._observer = guarded.observer
        self._headers = [*without(guarded.headers, b"accept-encoding"), (b"accept-encoding", b"identity")]
        self._answered: Headers = []
        self._has_status = self._is_streaming = self._is_over = False
        # The pump and the timer take turns. A lock would cost each chunk more than its stages do.
        self._pump_sends = False
        self._timer_sends: anyio.Event | None = None

    async def __aenter__(self) -> None:
        self._exchange.outlives_pump = True

    async def __aexit__(self, _: object, fault: BaseException | None, __: object) -> None:
        """A server that shuts down cancels this task. The client is still told why its response ends."""
        try:
            if isinstance(fault, anyio.get_cancelled_exc_class()):
                cause = "The server shut down before the response was complete."
                with anyio.move_on_after(1, shield=True), suppress(OSError):
                    await self._fail(StreamError(cause, kind="incomplete", remedy="Retry the request.", status=503))
        finally:
            self._observer.leave()

    async def run(self) -> None:
        count = 0
        try:
            async with aclosing(pump(self._exchange, self._send_upstream)) as parts:
                async for part in parts:
                    self._pump_sends = True
                    if self._timer_sends:
                        await self._timer_sends.wait()
                    # anyio cancels only a task that waits, and behind a fast upstream this one never does.
                    if not (count := count + 1) % _PARTS_PER_CHECKPOINT:
                        await checkpoint_if_cancelled()
                    if self._is_streaming:
                        await self._send({"type": "http.response.body", "body": part, "more_body": True})
                    else:
                        await self._write([part])
                    self._pump_sends = False
                    del part  # In the proxy, the next may be a whole stream away.
        except Exception as fault:
            if isinstance(fault, StreamError) or (isinstance(fault, OSError) and self._pump_sends):
                raise  # an observed body broke off, or the client has left
            self._observer.log_crash("A stage of the pipeline failed, and so did the response. Correct the stage.")
            await self._fail(stage_failed(fault))
        else:
            await self._end(())

    @property
    def seconds_to_tick(self) -> float:
        if self._is_over or not isinstance(self._body, StreamedBody):
            return math.inf
        if self._exchange.call_is_being_written:
            return 0
        if self._exchange.setup.streams_calls:  # One may begin at any moment.
            return min(self._body.seconds_to_heartbeat, SHORTEST_TICK / 2)
        return self._body.seconds_to_heartbeat

    async def tick(self) -> None:
        """Lets heartbeats and long calls leave while the upstream is silent."""
        if not (self._pump_sends or self._timer_sends or self._is_over) and (parts := self._exchange.tick()):
            self._timer_sends = sent = anyio.Event()
            try:
                with suppress(OSError):
                    await self._write(parts)
            finally:
                self._timer_sends = None
                sent.set()

    async def _fail(self, error: StreamError) -> None:
        if self._exchange.setup.only_observes and self._is_streaming:  # it must not look whole
            self._observer.end(error, None)
        elif not self._is_over:
            await self._end(() if self._exchange.is_closed else self._exchange.close([Failure(error)]))

    async def _end(self, parts: Iterable[bytes]) -> None:
        self._is_over = True
        if self._timer_sends:
            await self._timer_sends.wait()
        await self._write(parts)
        if self._is_streaming:
            await self._send({"type": "http.response.body"})

    async def _write(self, parts: Iterable[bytes]) -> None:
        """The first part is empty. For a whole body, the headers wait for its length."""
        body = self._body
        for part in parts:
            if self._is_streaming:
                await self._send({"type": "http.response.body", "body": part, "more_body": True})
            elif body.has_begun:
                self._is_streaming = True
                headers = self._response_headers()
                await self._send({"type": "http.response.start", "status": 200, "headers": headers})
            elif self._has_status:
                await send_whole(self._send, body.status, self._response_headers(), part)
            self._has_status = True

    def _response_headers(self) -> Headers:
        return self._observer.marked(self._body.headers(self._answered))

    async def _send_upstream(self, send: sends.Send) -> AsyncSource:
        call = self._reach(send, send.headers(self._headers))
        try:
            status, headers = await call.head()
        except BaseException:
            call.close()
            raise
        if send.is_first:
            self._answered = headers
            self._observer.answered(headers)
        source = await source_behind(call, status, headers)
        if not (send.timeout or is_zipped(headers)):
            self._pump_reads(call)
        return source

    def _pump_reads(self, call: Behind) -> None:
        """From now on, the pump passes each of the call's parts to the exchange as it is."""
