"""The middleware itself."""

import logging
import os
from functools import partial
from typing import Unpack

import anyio

from streamkit.asgi.answer import answer
from streamkit.asgi.inner import InnerCall
from streamkit.asgi.messages import App, Receive, Scope, Send, read_body, until_disconnect
from streamkit.drivers.guard import Guard, log
from streamkit.drivers.options import Options, options_from
from streamkit.errors import StreamError
from streamkit.wire.api import Api
from streamkit.wire.headers import Headers


class Middleware:
    """Mends an app's chat completions, and lets all else pass. Options not given come from `STREAMKIT_*` variables."""

    def __init__(self, app: App, **options: Unpack[Options]) -> None:
        self._app, self._guard = app, Guard(**options_from(os.environ) | options)
        _log_where_vllm_does()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not (api := self._guard.api_for(scope["method"], scope["path"])):
            await self._app(scope, receive, send)
        elif (content := await read_body(scope, receive, send)) is not None:
            await self._answer(api, scope, content, receive, send)

    async def _answer(self, api: Api, scope: Scope, content: bytes, receive: Receive, send: Send) -> None:
        untouched = _copy(scope)
        calls: list[InnerCall] = []
        faults: list[Exception | None] = []

        def open_call(headers: Headers, body: bytes, events_are_due: bool) -> InnerCall:
            idle_timeout = self._guard.setup.limits.idle_timeout if events_are_due else None
            own = _copy(untouched) if calls else scope  # outer middleware reads what the app leaves in the first
            sent = [header for header in headers if header[0] not in (b"content-length", b"transfer-encoding")]
            own["headers"] = [*sent, (b"content-length", b"%d" % len(body))]
            # Only plain body messages can be read.
            own["extensions"] = {k: v for k, v in (own.get("extensions") or {}).items() if "http.response" not in k}
            calls.append(InnerCall(self._app, own, body, tasks, idle_timeout))
            return calls[-1]

        work = partial(answer, self._guard, api, open_call, list(scope["headers"]), content, send)
        async with anyio.create_task_group() as tasks:
            try:
                await until_disconnect(receive, work)
            except Exception as fault:  # raised below, or the task group would wrap it
                faults.append(fault)
        # The app's own exceptions go on to the server, which logs them.
        for raised in (*faults, *(call.fault for call in calls)):
            if raised and not isinstance(raised, StreamError):
                raise raised


def _copy(scope: Scope) -> Scope:
    return {**scope, "state": dict(scope.get("state", {}))}


def _log_where_vllm_does() -> None:
    """vLLM 0.35 imports a library that sets the root logger to ERROR, which would hide every notice."""
    if (handlers := logging.getLogger("vllm").handlers) and not (log.handlers or log.level):
        log.setLevel(logging.WARNING)
        log.handlers, log.propagate = list(handlers), False
