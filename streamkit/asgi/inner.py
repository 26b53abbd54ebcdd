"""One call to the inner app, whose pushed messages become a response to read."""

import math
import time
from collections.abc import AsyncIterator
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from streamkit.asgi.messages import App, Message, Scope
from streamkit.errors import StreamError, incomplete, stalled
from streamkit.wire.headers import Headers

# vLLM aborts a request when it hears of the disconnect, and cancelling it at once would keep that from it.
_SECONDS_TO_STOP = 0.4
_SECONDS_TO_FINISH = 30


class InnerCall:
    def __init__(self, app: App, scope: Scope, body: bytes, tasks: TaskGroup, idle_timeout: float | None) -> None:
        self.fault: Exception | None = None
        """What the app has raised."""
        self._body: bytes | None = body
        self._sender, self._messages = anyio.create_memory_object_stream[Message](1)
        self._left, self._is_complete = anyio.Event(), False
        self._is_closing = False
        self._app_scope, self._watch_scope = anyio.CancelScope(shield=True), anyio.CancelScope()
        self._waiting_since: float | None = None
        tasks.start_soon(self._run, app, scope)
        if idle_timeout:
            tasks.start_soon(self._watch, idle_timeout)

    async def head(self) -> tuple[int, Headers]:
        start = await self._next()
        return start["status"], [(bytes(name), bytes(value)) for name, value in start.get("headers", ())]

    async def parts(self) -> AsyncIterator[bytes]:
        while True:
            message = await self._next()
            if body := message.get("body"):
                yield bytes(body)
            if not message.get("more_body"):
                return

    def close(self, *, ended_well: bool = False) -> None:
        """After a sound response an app may still have work of its own, such as billing."""
        self._messages.close()
        self._watch_scope.cancel()
        if not ended_well or self._is_complete:
            self._left.set()
        if not self._is_complete:
            self._is_closing = True
            seconds = _SECONDS_TO_FINISH if ended_well else _SECONDS_TO_STOP
            self._app_scope.deadline = min(self._app_scope.deadline, anyio.current_time() + seconds)

    async def _next(self) -> Message:
        self._waiting_since = time.monotonic()
        try:
            return await self._messages.receive()
        except anyio.EndOfStream:
            if isinstance(self.fault, StreamError):
                raise self.fault from None
            # An exception's text is for the server's log, not for the client.
            cause = f"raised {type(self.fault).__name__}" if self.fault else "returned"
            raise incomplete(f"The app {cause} before its response was complete.") from self.fault
        finally:
            self._waiting_since = None

    async def _run(self, app: App, scope: Scope) -> None:
        with self._app_scope, self._sender:
            try:
                await app(scope, self._receive, self._send)
            except Exception as fault:
                self.fault = self.fault or fault

    async def _receive(self) -> Message:
        if self._body is not None:
            body, self._body = self._body, None
            return {"type": "http.request", "body": body, "more_body": False}
        await self._left.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message: Message) -> None:
        self._is_complete = message["type"] == "http.response.body" and not message.get("more_body")
        if self._is_complete and self._is_closing:
            self._app_scope.deadline = math.inf
            self._left.set()
        # An app that is cancelled here leaves its generator to the garbage collector, and its engine running.
        # So a cancellation waits for one of the app's own awaits, unless it never reaches one.
        with anyio.CancelScope(shield=anyio.current_time() < self._app_scope.deadline + _SECONDS_TO_STOP):
            # Like a server, it lets the app send on once the client has left.
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                await self._sender.send(message)

    async def _watch(self, idle_timeout: float) -> None:
        """There is no socket here, and so no read timeout."""
        with self._watch_scope:
            while (waited := time.monotonic() - (self._waiting_since or time.monotonic())) < idle_timeout:
                await anyio.sleep(idle_timeout - waited)
            self.fault = stalled(f"The server sent nothing for {idle_timeout:g} s.")
            self._sender.close()
