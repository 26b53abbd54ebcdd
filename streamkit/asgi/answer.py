"""Answers one ASGI request from calls to whatever stands behind: an app, or an upstream server."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from functools import partial
from typing import Protocol

from anyio.lowlevel import checkpoint_if_cancelled

from streamkit.asgi.messages import Send, send_error, send_whole
from streamkit.drivers.bodies import guarded
from streamkit.drivers.guard import Guard, log
from streamkit.drivers.relay import Headers, Relay, error_headers
from streamkit.drivers.responses import headers_to_resend
from streamkit.drivers.sources import AsyncSource
from streamkit.errors import StreamError
from streamkit.jsontext import Json, dump_bytes
from streamkit.request import chat_body
from streamkit.wire.failures import error_body, http_error
from streamkit.wire.framing import DONE, framed


class Call(Protocol):
    """One request to what stands behind. Its failures are raised as `StreamError`."""

    async def head(self) -> tuple[int, Headers]: ...

    def parts(self) -> AsyncIterator[bytes]: ...

    def close(self, *, ended_well: bool = False) -> None: ...


Open = Callable[[Headers, bytes, bool], Call]
"""Takes a request's headers, its body, and whether events are due within the idle timeout."""


async def answer_guarded(guard: Guard, open_call: Open, headers: Headers, content: bytes, send: Send) -> None:
    headers = [header for header in headers if header[0] != b"accept-encoding"] + [(b"accept-encoding", b"identity")]
    relay = None if (body := chat_body(content)) is None else Relay(guard, body, headers)
    call = open_call(
        headers, (relay and relay.content) or content, bool(relay and relay.is_stream and not guard.observe_only)
    )
    ask, ended_well = partial(_ask, open_call, headers), False
    guard.monitor.began()
    try:
        try:
            status, answered = await call.head()
        except StreamError as error:
            log.warning("%s: %s", error.kind, error)
            guard.fail(error)
            return await send_error(send, error)
        if refused := not 200 <= status < 300:
            guard.monitor.error("http")
        elif relay is None:
            log.warning("A chat request was not guarded, because its body is not plain JSON.")
        if relay is None or refused:
            return await send_parts(send, status, answered, call.parts())
        await _send_guarded(relay, answered, guarded(relay, AsyncSource(call.parts(), drains=True), ask), send)
        ended_well = not relay.exchange.gate.error
    finally:
        call.close(ended_well=ended_well)
        guard.monitor.ended()


async def _send_guarded(relay: Relay, answered: Headers, parts: AsyncGenerator[bytes, None], send: Send) -> None:
    has_begun = False
    try:
        async with aclosing(parts):
            await anext(parts)
            has_begun = True
            if relay.guard.observe_only:
                await send_parts(send, 200, answered, parts)
            elif relay.is_stream and relay.status == 200:
                await send_parts(send, 200, relay.headers(answered), parts)
            else:
                await send_whole(send, relay.status, relay.headers(answered), await anext(parts))
    except (StreamError, OSError):  # an observed body broke off, or the client has left
        raise
    except Exception as fault:
        log.exception("A stage of the pipeline failed.")
        cause = f"A stage of the pipeline raised {type(fault).__name__}."
        relay.guard.fail(error := StreamError(cause, kind="stage", remedy="Look in the server's log.", status=500))
        relay.exchange.gate.error = error
        if has_begun:
            await send({"type": "http.response.body", "body": framed(error_body(error)) + framed(DONE)})
        else:
            await send_whole(send, error.status, error_headers(answered), error_body(error))


async def send_parts(send: Send, status: int, headers: Headers, parts: AsyncIterator[bytes]) -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})
    async for part in parts:
        # anyio cancels only a task that waits, and behind a fast upstream this one never does.
        await checkpoint_if_cancelled()
        await send({"type": "http.response.body", "body": part, "more_body": True})
    await send({"type": "http.response.body"})


def _ask(open_call: Open, headers: Headers, body: Json) -> AsyncSource:
    call = open_call([*headers_to_resend(headers), (b"content-type", b"application/json")], dump_bytes(body), True)

    async def parts() -> AsyncIterator[bytes]:
        status, _ = await call.head()
        async with aclosing(AsyncSource(call.parts())) as source:
            if not 200 <= status < 300:
                raise http_error(status, await anext(source.parts, b""))
            async for part in source.parts:
                yield part

    return AsyncSource(parts(), call, drains=True)
