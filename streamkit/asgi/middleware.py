"""The middleware itself."""

import os
from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import partial
from typing import Unpack

import anyio
from anyio.abc import TaskGroup

from streamkit.asgi.inner import InnerCall
from streamkit.asgi.messages import App, Receive, Scope, Send, read_body, send_error, send_whole, until_disconnect
from streamkit.drivers.responses import headers_to_resend
from streamkit.drivers.sources import AsyncSource
from streamkit.errors import StreamError
from streamkit.guard.bodies import guarded
from streamkit.guard.guard import Guard, log
from streamkit.guard.options import Options, options_from
from streamkit.guard.relay import Headers, Relay
from streamkit.jsontext import Json, dump_bytes
from streamkit.request import chat_body
from streamkit.wire.failures import http_error


class Middleware:
    """Mends an app's chat completions, and lets all else pass. Options not given come from `STREAMKIT_*` variables."""

    def __init__(self, app: App, **options: Unpack[Options]) -> None:
        self._app, self._guard = app, Guard(**options_from(os.environ) | options)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not self._guard.covers(scope["method"], scope["path"]):
            return await self._app(scope, receive, send)
        if (content := await read_body(scope, receive, send)) is None:
            return None
        self._guard.monitor.began()
        try:
            await _GuardedRequest(self._app, self._guard, scope, send).serve(content, receive)
        finally:
            self._guard.monitor.ended()


class _GuardedRequest:
    _tasks: TaskGroup

    def __init__(self, app: App, guard: Guard, scope: Scope, send: Send) -> None:
        self._app, self._guard, self._scope, self._send = app, guard, scope, send
        self._calls: list[InnerCall] = []

    async def serve(self, content: bytes, receive: Receive) -> None:
        fault: Exception | None = None
        async with anyio.create_task_group() as self._tasks:
            try:
                await until_disconnect(receive, partial(self._answer, content))
            except Exception as error:
                fault = error
            finally:
                for call in self._calls:
                    call.close()
        # The app's own exceptions go on to the server, which logs them.
        faults = (fault, *(call.fault for call in self._calls))
        if fault := next((f for f in faults if f and not isinstance(f, StreamError)), None):
            raise fault

    async def _answer(self, content: bytes) -> None:
        body = chat_body(content)
        relay = None if body is None else Relay(self._guard, body, self._scope["headers"])
        is_watched = bool(relay and relay.is_stream and not self._guard.observe_only)
        call = self._call(self._scope, content, is_watched=is_watched)
        try:
            status, headers = await call.head()
        except StreamError as error:
            log.warning("%s: %s", error.kind, error)
            self._guard.fail(error)
            return await send_error(self._send, error)
        if refused := not 200 <= status < 300:
            self._guard.monitor.error("http")
        if relay is None or refused:
            return await self._stream(status, headers, call.parts())
        async with aclosing(guarded(relay, call.source(), self._ask)) as parts:
            await anext(parts)
            if self._guard.observe_only:
                await self._stream(status, headers, parts)
            elif relay.is_stream and relay.status == 200:
                await self._stream(200, relay.headers(headers), parts)
            else:
                await send_whole(self._send, relay.status, relay.headers(headers), await anext(parts))

    async def _stream(self, status: int, headers: Headers, parts: AsyncIterator[bytes]) -> None:
        send = self._send
        await send({"type": "http.response.start", "status": status, "headers": headers})
        async for part in parts:
            await send({"type": "http.response.body", "body": part, "more_body": True})
        await send({"type": "http.response.body"})

    def _call(self, scope: Scope, content: bytes, *, is_watched: bool) -> InnerCall:
        idle_timeout = self._guard.limits.idle_timeout if is_watched else None
        self._calls.append(call := InnerCall(self._app, scope, content, self._tasks, idle_timeout))
        return call

    def _ask(self, body: Json) -> AsyncSource:
        headers = [*headers_to_resend(self._scope["headers"]), (b"content-type", b"application/json")]
        call = self._call({**self._scope, "headers": headers}, dump_bytes(body), is_watched=True)

        async def parts() -> AsyncIterator[bytes]:
            status, _ = await call.head()
            async with aclosing(call.source()) as source:
                if not 200 <= status < 300:
                    raise http_error(status, await anext(source.parts, b""))
                async for part in source.parts:
                    yield part

        return AsyncSource(parts(), call, drains=True)
