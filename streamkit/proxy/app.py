"""The proxy as an ASGI app, and the server that runs it."""

import os
import tempfile
from contextlib import ExitStack
from typing import Unpack

import uvicorn

from streamkit.asgi import Middleware
from streamkit.asgi.messages import Message, Receive, Scope, Send, send_error, send_whole
from streamkit.errors import StreamError
from streamkit.guard.options import PREFIX, Options
from streamkit.proxy.forward import Forwarder, upstream_url
from streamkit.proxy.metrics import WORKERS_FOLDER, Metrics

_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "INFO"},
}


class Proxy:
    def __init__(self, upstream: str, **options: Unpack[Options]) -> None:
        self._middleware = Middleware(lambda *call: self._forwarder(*call), **options)
        guard = self._middleware._guard
        self._forwarder: Forwarder = Forwarder(upstream_url(upstream), guard.limits.idle_timeout)
        guard.monitor = self._metrics = Metrics()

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
        has_begun = False

        async def noting(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            await self._middleware(scope, receive, noting)
        except StreamError as error:  # on a route that is not guarded
            if not has_begun:  # else the server drops the connection, which is all that is left to do
                await send_error(send, error)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        await self._forwarder.open()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self._forwarder.aclose()
        await send({"type": "lifespan.shutdown.complete"})


def from_environment() -> Proxy:
    """Each worker builds its own."""
    return Proxy(os.environ[f"{PREFIX}UPSTREAM"])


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
