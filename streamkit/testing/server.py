"""An OpenAI-compatible server that says what it is told to."""

import socket
import threading
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import anyio

from streamkit.asgi.messages import read_body, until_disconnect
from streamkit.drivers.libraries import async_body_class, body_class, library_of
from streamkit.extras import needs_extra
from streamkit.jsontext import Json, dump_bytes, load_object
from streamkit.testing.replies import Reply


class ScriptedServer:
    """Answers chat requests with `replies` in order, and then with the last one again.

    A reply may also be a function of the request's body. The server is a transport for httpx and httpx2
    clients, sync or async; it is an ASGI app; and `listen` puts it on a port.
    """

    def __init__(
        self, *replies: Reply | str | Callable[[Json], Reply], models: Mapping[str, str] | None = None
    ) -> None:
        """`models` is what `/models` lists: each name with the root that it stands for."""
        if not replies:
            raise ValueError("A ScriptedServer needs at least one reply.")
        self.requests: list[Json] = []
        """The body of each chat request so far."""
        self.headers: list[dict[str, str]] = []
        """The headers of each."""
        self.open_responses = 0
        """How many bodies have begun, and have neither ended nor been left."""
        listed = [
            {"id": name, "object": "model", "root": root} for name, root in (models or {"scripted": "scripted"}).items()
        ]
        self._replies, self._models = replies, Reply(body=dump_bytes({"object": "list", "data": listed}))

    def _answer(self, path: str, headers: dict[str, str], content: bytes) -> tuple[Reply, Json]:
        if not path.endswith("/chat/completions"):
            return (self._models if path.endswith("/models") else Reply(status=404)), {}
        if (request := load_object(content.decode(errors="replace"))) is None:
            return Reply(status=400), {}
        reply = self._replies[min(len(self.requests), len(self._replies) - 1)]
        self.requests.append(request)
        self.headers.append(headers)
        return Reply(reply) if isinstance(reply, str) else reply(request) if callable(reply) else reply, request

    @contextmanager
    def _counted(self) -> Iterator[None]:
        self.open_responses += 1
        try:
            yield
        finally:
            self.open_responses -= 1

    # In process. Silence is an immediate read timeout there.

    def handle_request(self, request: Any) -> Any:
        library = library_of(request)
        reply, body = self._answer(request.url.path, dict(request.headers), request.read())

        def parts() -> Generator[bytes, None, None]:
            with self._counted():
                for part in reply._parts(body):
                    if reply.pause:
                        time.sleep(reply.pause)
                    yield part
            _break_off(reply, library)

        time.sleep(reply.wait)
        return library.Response(reply.status, headers=reply._headers(body), stream=body_class(library)(parts()))

    async def handle_async_request(self, request: Any) -> Any:
        library = library_of(request)
        reply, body = self._answer(request.url.path, dict(request.headers), await request.aread())

        async def parts() -> AsyncGenerator[bytes, None]:
            with self._counted():
                for part in reply._parts(body):
                    if reply.pause:
                        await anyio.sleep(reply.pause)
                    yield part
            _break_off(reply, library)

        await anyio.sleep(reply.wait)
        return library.Response(reply.status, headers=reply._headers(body), stream=async_body_class(library)(parts()))

    def close(self) -> None:
        """A client calls this on its transport. There is nothing to close."""

    async def aclose(self) -> None:
        """As `close`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    # As an ASGI app.

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return
        if (content := await read_body(scope, receive, send)) is None:
            return
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        reply, request = self._answer(scope["path"], headers, content)
        with self._counted():
            await until_disconnect(receive, partial(_send, reply, request, send))

    @contextmanager
    def listen(self, port: int = 0) -> Iterator[str]:
        """Serve on a loopback port, from a thread. Gives the base URL."""
        with listening(self, port) as address:
            yield f"{address}/v1"


@contextmanager
def listening(app: Any, port: int = 0, **settings: Any) -> Iterator[str]:
    with needs_extra("fuzz"):
        import uvicorn
    settings |= {"log_config": None, "log_level": "critical", "ws": "none", "timeout_graceful_shutdown": 1}
    server = uvicorn.Server(uvicorn.Config(app, **settings))
    with socket.create_server(("127.0.0.1", port), backlog=2048) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.005)
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


def _break_off(reply: Reply, library: Any) -> None:
    if reply.ending == "drop":
        raise library.RemoteProtocolError("The scripted server dropped the connection.")
    if reply.ending == "hang":
        raise library.ReadTimeout("The scripted server fell silent.")


async def _send(reply: Reply, request: Json, send: Any) -> None:
    await anyio.sleep(reply.wait)
    headers = [(name.encode(), value.encode()) for name, value in reply._headers(request)]
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})
    for part in reply._parts(request):
        await anyio.sleep(reply.pause)
        await send({"type": "http.response.body", "body": part, "more_body": True})
    if reply.ending == "hang":
        await anyio.sleep_forever()
    if reply.ending != "drop":  # an ASGI server closes the connection of a response that is left unfinished
        await send({"type": "http.response.body"})
