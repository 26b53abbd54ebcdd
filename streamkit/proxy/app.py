"""The proxy as an ASGI app, and the server that runs it."""

import gc
import logging
import os
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Unpack

import uvicorn

from streamkit.advice import IN_THE_PROXY, PREFIX, spelling
from streamkit.asgi.behind import Behind
from streamkit.asgi.front import Front, ServerOptions, server_options
from streamkit.asgi.messages import Receive, Scope, Send, read_body, send_error, send_whole
from streamkit.drivers.guard import Guarded
from streamkit.errors import StreamError
from streamkit.exchange import sends
from streamkit.proxy.logs import about_request, log_config
from streamkit.proxy.relay import ProtocolWithLine, answer_for
from streamkit.proxy.scraping import WORKERS_FOLDER, metrics_page
from streamkit.proxy.tasks import OpenAnswers, until_client_leaves
from streamkit.proxy.unguarded import hand_on
from streamkit.proxy.upstream import Upstream, with_path
from streamkit.wire.headers import Headers


class Proxy:
    def __init__(self, upstream: str, ca_file: str | None = None, **options: Unpack[ServerOptions]) -> None:
        self._front = Front(ServerOptions(metrics=True) | options)
        self.setup = setup = self._front.setup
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
            with spelling(IN_THE_PROXY):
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
            return self._upstream.call(wanted.method, target, headers, wanted.content, may_repeat=True)

        async def take(guarded: Guarded | None, send: Send) -> None:
            if guarded:
                with about_request(lambda: guarded.observer.log_fields):
                    await self._answers.run(answer_for(scope, guarded, reach, send), receive)
            else:
                call = self._upstream.call(scope["method"], url, scope["headers"], content)
                await until_client_leaves(hand_on(call, scope, send), receive)

        route = self._front.route_of(scope, url.host or "")
        # A body that is only handed on may break off. The server then drops the connection, as the upstream did.
        with suppress(StreamError):
            if route:
                await self._front.answer(route, scope, content, take, send)
            else:
                await take(None, send)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        # A full collection would halt every stream for a tenth of a second.
        gc.freeze()
        gc.set_threshold(10_000, 20, 20)
        await send({"type": "lifespan.startup.complete"})
        await receive()
        self._upstream.close()
        await send({"type": "lifespan.shutdown.complete"})


def from_environment() -> Proxy:
    """Each worker builds its own."""
    logging.captureWarnings(True)
    with spelling(IN_THE_PROXY):
        return Proxy(os.environ[f"{PREFIX}UPSTREAM"], os.environ.get(f"{PREFIX}CA_FILE"), **server_options())


def run(host: str, port: int, workers: int, drain_seconds: int, *, logs_json: bool) -> None:
    with ExitStack() as stack:
        if workers > 1:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="streamkit-"))
            os.environ[WORKERS_FOLDER] = folder
            if "store" not in server_options():  # each worker would have one of its own
                os.environ[f"{PREFIX}STORE"] = str(Path(folder, "responses.sqlite"))
        uvicorn.run(
            f"{__name__}:from_environment",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            lifespan="on",
            http=ProtocolWithLine,
            ws="none",
            log_config=log_config(as_json=logs_json),
            access_log=False,  # a query may hold a key
            server_header=False,
            date_header=False,
            proxy_headers=False,
            timeout_keep_alive=75,  # longer than load balancers keep an idle connection
            timeout_graceful_shutdown=drain_seconds,
        )
