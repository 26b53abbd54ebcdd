"""The proxy as an ASGI app, and the server that runs it."""

import gc
import logging
import os
import tempfile
from contextlib import ExitStack, suppress
from typing import Unpack

import uvicorn

from streamkit.asgi.answer import Answer
from streamkit.asgi.behind import Behind
from streamkit.asgi.messages import Receive, Scope, Send, read_body, send_error, send_whole
from streamkit.asgi.ways import try_ways
from streamkit.drivers.environment import PREFIX, options_from
from streamkit.drivers.guard import UNCHANGED, Guard, Guarded
from streamkit.drivers.options import Options
from streamkit.errors import StreamError
from streamkit.exchange import sends
from streamkit.proxy.logs import about_request, log_config
from streamkit.proxy.scraping import WORKERS_FOLDER, metrics_page
from streamkit.proxy.tasks import OpenAnswers, until_client_leaves
from streamkit.proxy.unguarded import hand_on
from streamkit.proxy.upstream import Upstream, with_path
from streamkit.wire.headers import Headers


class Proxy:
    def __init__(self, upstream: str, ca_file: str | None = None, **options: Unpack[Options]) -> None:
        self._guard = Guard(**Options(metrics=True, translate=True) | options)
        self.setup = setup = self._guard.setup
        self._upstream = Upstream(upstream, None if setup.only_observes else setup.limits.idle_timeout, ca_file)
        self._answers = OpenAnswers()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
        elif scope["path"] == "/healthz":
            await send_whole(send, 200, [(b"content-type", b"text/plain")], b"ok\n")
        elif scope["path"] == "/metrics":
            await send_whole(send, 200, [(b"content-type", b"text/plain; version=0.0.4")], metrics_page())
        else:
            await self._pass_on(scope, receive, send)

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            url = self._upstream.url_for(scope)
        except StreamError as error:
            return await send_error(send, error)
        if (content := await read_body(scope, receive, send)) is None:
            return None

        def reach(wanted: sends.Send, headers: Headers) -> Behind:
            target = with_path(url, wanted.path(url.raw_path))
            return self._upstream.call(wanted.method, target, headers, wanted.content)

        async def take(guarded: Guarded | None, send: Send) -> None:
            if guarded:
                with about_request(lambda: guarded.observer.log_fields):
                    await self._answers.run(Answer(guarded, reach, send), receive)
            else:
                call = self._upstream.call(scope["method"], url, scope["headers"], content)
                await until_client_leaves(hand_on(call, scope, send), receive)

        route = self._guard.route_of(scope["method"], scope["path"], url.host or "")
        ways = self._guard.ways(route, content, scope["headers"]) if route else [UNCHANGED]
        # A body that is only handed on may break off. The server then drops the connection, as the upstream did.
        with suppress(StreamError):
            await try_ways(ways, take, send)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        await self._upstream.open()
        # A full collection would halt every stream for a tenth of a second.
        gc.freeze()
        gc.set_threshold(10_000, 20, 20)
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self._upstream.aclose()
        await send({"type": "lifespan.shutdown.complete"})


def from_environment() -> Proxy:
    """Each worker builds its own."""
    logging.captureWarnings(True)
    return Proxy(os.environ[f"{PREFIX}UPSTREAM"], os.environ.get(f"{PREFIX}CA_FILE"), **options_from(os.environ))


def run(host: str, port: int, workers: int, drain_seconds: int, *, logs_json: bool) -> None:
    with ExitStack() as stack:
        if workers > 1:
            os.environ[WORKERS_FOLDER] = stack.enter_context(tempfile.TemporaryDirectory(prefix="streamkit-"))
        uvicorn.run(
            f"{__name__}:from_environment",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            lifespan="on",
            ws="none",
            log_config=log_config(as_json=logs_json),
            access_log=False,  # a query may hold a key
            server_header=False,
            date_header=False,
            proxy_headers=False,
            timeout_keep_alive=75,  # longer than load balancers keep an idle connection
            timeout_graceful_shutdown=drain_seconds,
        )
