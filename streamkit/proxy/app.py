"""The proxy as an ASGI app, and the server that runs it."""

import gc
import os
import tempfile
from contextlib import ExitStack, suppress
from functools import partial
from typing import Unpack

import uvicorn

from streamkit.asgi.answer import Behind, answer
from streamkit.asgi.messages import Receive, Scope, Send, read_body, send_error, send_whole, until_disconnect
from streamkit.drivers.guard import Guard
from streamkit.drivers.options import PREFIX, Options, options_from
from streamkit.errors import StreamError
from streamkit.proxy.metrics import WORKERS_FOLDER, Metrics
from streamkit.proxy.upstream import Upstream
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

        def open_call(headers: Headers, body: bytes, _: bool) -> Behind:
            return self._upstream.call(scope["method"], url, headers, body)

        api = self._guard.api_for(scope["method"], scope["path"])
        work = partial(answer, self._guard, api, open_call, scope["headers"], content, send)
        # A body that is only handed on may break off. The server then drops the connection, as the upstream did.
        with suppress(StreamError):
            await until_disconnect(receive, work)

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
