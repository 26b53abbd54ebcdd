"""The middleware itself."""

import logging
from functools import partial
from importlib.util import find_spec
from typing import Unpack
from urllib.parse import quote

import anyio

from streamkit.advice import AS_VARIABLES, IN_PYTHON, spelling
from streamkit.asgi.answer import SHORTEST_TICK, Answer
from streamkit.asgi.front import Front, ServerOptions, server_options
from streamkit.asgi.inner import InnerCall
from streamkit.asgi.messages import App, Message, Receive, Scope, Send, read_body, until_disconnect
from streamkit.drivers.environment import announce
from streamkit.drivers.guard import Guarded, log
from streamkit.errors import StreamError
from streamkit.exchange import sends
from streamkit.wire.headers import Headers, without


class Middleware:
    """Guards an app's chat completions, Responses and Messages. Options not given come from `STREAMKIT_*` variables."""

    def __init__(self, app: App, **options: Unpack[ServerOptions]) -> None:
        defaults = ServerOptions(metrics=bool(find_spec("prometheus_client")))
        with spelling(AS_VARIABLES):
            from_variables = server_options()
        # vLLM's --middleware can pass no keywords.
        self._spellings = IN_PYTHON if options else AS_VARIABLES
        with spelling(self._spellings):
            self._app, self._front = app, Front(defaults | from_variables | options)
        _log_where_vllm_does()
        announce(self._front.setup)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = self._front.route_of(scope) if scope["type"] == "http" else None
        if route is None:
            await self._app(scope, receive, send)
            return
        content = await read_body(scope, receive, send)
        if content is not None:
            take = partial(self._take, _copy(scope), scope, content, receive)
            with spelling(self._spellings):
                await self._front.answer(route, scope, content, take, send)

    async def _take(
        self, untouched: Scope, scope: Scope, content: bytes, receive: Receive, guarded: Guarded | None, send: Send
    ) -> None:
        scope.update(untouched, state=scope.get("state", {}))  # an earlier way may have changed its path
        if guarded:
            await self._answer(guarded, scope, receive, send)
            return
        unread = [{"type": "http.request", "body": content}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, receive_again, send)

    async def _answer(self, guarded: Guarded, scope: Scope, receive: Receive, send: Send) -> None:
        untouched, setup = _copy(scope), self._front.setup
        calls: list[InnerCall] = []
        faults: list[Exception | None] = []

        def reach(wanted: sends.Send, headers: Headers) -> InnerCall:
            # Outer middleware reads what the app leaves in the client's own scope.
            own, body = scope if wanted.is_first else _copy(untouched), wanted.content
            if not wanted.is_clients_own:
                path = wanted.path(untouched["path"])
                own.update(method=wanted.method, path=path, raw_path=quote(path).encode())
            sent = without(headers, b"content-length", b"transfer-encoding")
            own["headers"] = [*sent, (b"content-length", b"%d" % len(body))]
            # Only plain body messages can be read.
            own["extensions"] = {k: v for k, v in (own.get("extensions") or {}).items() if "http.response" not in k}
            events_are_due = wanted.request.is_streamed and not setup.only_observes
            calls.append(InnerCall(self._app, own, body, tasks, setup.limits.idle_timeout if events_are_due else None))
            return calls[-1]

        async with anyio.create_task_group() as tasks:
            try:
                await _run(Answer(guarded, reach, send), receive)
            except Exception as fault:  # raised below, or the task group would wrap it
                faults.append(fault)
        # The app's own exceptions go on to the server, which logs them.
        for raised in (*faults, *(call.fault for call in calls)):
            if raised and not isinstance(raised, StreamError):
                raise raised


async def _run(answer: Answer, receive: Receive) -> None:
    async def keep_time() -> None:
        while True:
            await anyio.sleep(max(answer.seconds_to_tick, SHORTEST_TICK))
            await answer.tick()

    async with answer:
        await until_disconnect(receive, answer.run, keep_time)


def _copy(scope: Scope) -> Scope:
    return {**scope, "state": dict(scope.get("state", {}))}


def _log_where_vllm_does() -> None:
    """vLLM 0.35 imports a library that sets the root logger to ERROR, which would hide every notice."""
    if (handlers := logging.getLogger("vllm").handlers) and not (log.handlers or log.level):
        log.setLevel(logging.INFO)
        log.handlers, log.propagate = list(handlers), False
