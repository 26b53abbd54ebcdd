"""The proxy as an ASGI app, and the server that runs it."""

import gc
import os
import tempfile
from contextlib import ExitStack, suppress
from typing import Unpack

import uvicorn

from streamkit.asgi.answer import answer, hand_on
from streamkit.asgi.behind import Behind
from streamkit.asgi.messages import Receive, Scope, Send, read_body, send_error, send_whole
from streamkit.drivers.guard import Guard
from streamkit.drivers.options import PREFIX, Options, options_from
from streamkit.errors import StreamError
from streamkit.exchange import sends
from streamkit.proxy.metrics import WORKERS_FOLDER, Metrics
from streamkit.proxy.upstream import Upstream, with_path
from streamkit.wire.headers import Headers

_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "INFO"},
}


class Proxy:
    def __init__(self, upstream: str, **options: Unpack[Options]) -> None:
        self._metrics = Metrics()
        self._guard = Guard(self._metrics, **options)
        setup = self._guard.setup
        self._upstream = Upstream(upstream, None if setup.only_observes else setup.limits.idle_timeout)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
        elif scope["path"] == "/healthz":
            await send_whole(send, 200, [(b"content-type", b"text/plain")], b"ok\n")
        elif scope["path"] == "/metrics":
            await send_whole(send, 200, [(b"content-type", b"text/plain; version=0.0.4")], self._metrics.page())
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

        route = self._guard.route_of(scope["method"], scope["path"], url.host or "")
        # A body that is only handed on may break off. The server then drops the connection, as the upstream did.
        with suppress(StreamError):
            if guarded := route and self._guard.begin(route, content, scope["headers"]):
                await answer(guarded, reach, receive, send)
            else:
                await hand_on(self._upstream.call(scope["method"], url, scope["headers"], content), receive, send)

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
    return Proxy(os.environ[f"{PREFIX}UPSTREAM"], **options_from(os.environ))


def run(host: str, port: int, workers: int, drain_seconds: int) -> None:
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
            log_config=_LOGGING,
            access_log=False,  # a query may hold a key
            server_header=False,
            date_header=False,
            proxy_headers=False,
            timeout_keep_alive=75,  # longer than load balancers keep an idle connection
            timeout_graceful_shutdown=drain_seconds,
        )
