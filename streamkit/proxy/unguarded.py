"""A request that is only handed on, such as one for embeddings. It too has an id, and its failure is logged."""

from contextlib import closing

from streamkit.asgi.behind import Behind
from streamkit.asgi.messages import Scope, Send, send_whole
from streamkit.errors import StreamError
from streamkit.observing.observer import Observer
from streamkit.proxy.logs import about_request
from streamkit.request import Request
from streamkit.wire.failures import error_body, http_error
from streamkit.wire.headers import JSON


async def hand_on(call: Behind, scope: Scope, send: Send) -> None:
    """Answer with the call's response as it comes."""
    seen = Observer(Request(), headers=scope["headers"])
    route = f"{scope['method']} {scope['path'][:200]!r}"  # without the query, which may hold a key
    with closing(call):
        try:
            with about_request(lambda: seen.log_fields):
                status, headers = await call.head()
        except StreamError as error:
            seen.warn(f"{error.kind} ({route}): {error}", kind=error.kind, status=error.status)
            return await send_whole(send, error.status, seen.marked([(b"content-type", JSON)]), error_body(error))
        seen.answered(headers)
        if status >= 400:
            message = f"The server answered with HTTP {status}. {http_error(status, b'').remedy}"
            seen.warn(f"http ({route}): {message}", kind="http", status=status)
        await send({"type": "http.response.start", "status": status, "headers": seen.marked(headers)})
        async for part in call.parts():
            await send({"type": "http.response.body", "body": part, "more_body": True})
        await send({"type": "http.response.body"})
