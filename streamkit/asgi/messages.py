"""The few things that an ASGI app needs to say and hear."""

from collections.abc import Awaitable, Callable, Coroutine, MutableMapping
from typing import Any

import anyio

from streamkit.errors import StreamError
from streamkit.limits import MIB
from streamkit.wire.failures import error_body
from streamkit.wire.headers import JSON, Headers

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]
Work = Callable[[], Coroutine[Any, Any, None]]

LARGEST_REQUEST = 64 * MIB


async def read_body(scope: Scope, receive: Receive, send: Send) -> bytes | None:
    """None when the client has left, or has been told that its body is too large."""
    declared = dict(scope["headers"]).get(b"content-length", b"")
    parts, size = [], 0
    while size <= LARGEST_REQUEST and not (declared.isdigit() and float(declared) > LARGEST_REQUEST):
        message = await receive()
        if message["type"] != "http.request":
            return None
        parts.append(message.get("body", b""))
        size += len(parts[-1])
        if size <= LARGEST_REQUEST and not message.get("more_body"):
            return b"".join(parts)
    cause = f"The request's body is larger than {LARGEST_REQUEST // MIB} MiB."
    await send_error(send, StreamError(cause, kind="limit", remedy="Send fewer or smaller attachments.", status=413))
    return None


async def send_whole(send: Send, status: int, headers: Headers, body: bytes) -> None:
    headers = [*headers, (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def send_error(send: Send, error: StreamError) -> None:
    await send_whole(send, error.status, [(b"content-type", JSON)], error_body(error))


async def client_left(receive: Receive) -> None:
    """Returns once it has. Servers say so only to an app that keeps listening."""
    while (await receive())["type"] != "http.disconnect":
        pass


async def until_disconnect(receive: Receive, work: Work, *beside: Work) -> None:
    """Run `work`, and cancel it when the client leaves."""
    fault = None

    async def run() -> None:
        nonlocal fault
        try:
            await work()
        except Exception as error:  # raised below, or the task group would wrap it
            fault = error
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        # The work gets a task of its own, or each chunk would wake it through all the server's frames.
        for task in (run, *beside):
            tasks.start_soon(task)
        await client_left(receive)
        tasks.cancel_scope.cancel()
    if fault:
        raise fault
