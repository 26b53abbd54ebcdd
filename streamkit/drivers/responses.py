"""Reading the responses of httpx and httpx2, which share an API but no class, and asking their server again."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, aclosing, suppress
from typing import Any, NamedTuple, TypeAlias

from streamkit.drivers.sources import AsyncSource, SyncSource
from streamkit.errors import StreamError
from streamkit.jsontext import Json, dump_bytes
from streamkit.limits import Limits
from streamkit.request import chat_body
from streamkit.wire.failures import http_error

Response: TypeAlias = Any
Client: TypeAlias = Any

_LONGEST_ERROR_BODY = 64 * 1024
_OF_THE_FIRST_BODY = (
    b"content-length",
    b"content-encoding",
    b"transfer-encoding",
    b"content-type",
    b"idempotency-key",
)


class Target(NamedTuple):
    """Where a regeneration goes."""

    url: str
    headers: list[tuple[bytes, bytes]]
    timeout: dict[str, float | None]

    def arguments(self, body: Json) -> dict[str, Any]:
        headers = [*headers_to_resend(self.headers), (b"content-type", b"application/json")]
        return {
            "url": self.url,
            "headers": headers,
            "content": dump_bytes(body),
            "extensions": {"timeout": self.timeout},
        }


def headers_to_resend(headers: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers if name.lower() not in _OF_THE_FIRST_BODY]


def is_response(source: object) -> bool:
    return hasattr(source, "aiter_bytes") and hasattr(source, "status_code")


def request_of(response: Response) -> Any:
    with suppress(RuntimeError):  # a response that was built by hand has none
        return response.request
    return None


def body_of(request: Any) -> Json | None:
    with suppress(RuntimeError):  # a streamed body is gone
        return chat_body(request.content)
    return None


def target_of(request: Any) -> Target:
    return Target(str(request.url), request.headers.raw, request.extensions.setdefault("timeout", {}))


def lower_read_timeout(target: Target, limits: Limits) -> None:
    """It works on a request that has been sent too: the timeout is looked up when the body's reading begins."""
    target.timeout["read"] = min(target.timeout.get("read") or limits.idle_timeout, limits.idle_timeout)


def source_of(response: Response) -> SyncSource:
    return SyncSource(response.iter_bytes() if response.is_success else _refusal(response), response)


def async_source_of(response: Response) -> AsyncSource:
    return AsyncSource(
        response.aiter_bytes() if response.is_success else _async_refusal(response), response, drains=True
    )


def _refusal(response: Response) -> Iterator[bytes]:
    body = b""
    with suppress(Exception):  # the status is the fault, whatever becomes of the body
        for part in response.iter_bytes():
            if len(body := body + part) > _LONGEST_ERROR_BODY:
                break
    raise http_error(response.status_code, body)
    yield


async def _async_refusal(response: Response) -> AsyncIterator[bytes]:
    body = b""
    with suppress(Exception):
        async with aclosing(response.aiter_bytes()) as parts:
            async for part in parts:
                if len(body := body + part) > _LONGEST_ERROR_BODY:
                    break
    raise http_error(response.status_code, body)
    yield


def _no_server() -> StreamError:
    return StreamError("No server is known: only an HTTP response or an SDK stream names one.", kind="incomplete")


def ask_sync(target: Target | None, client: Client | None, body: Json) -> SyncSource:
    def parts() -> Iterator[bytes]:
        if target is None:
            raise _no_server()
        import httpx

        with ExitStack() as stack:
            sender = client or stack.enter_context(httpx.Client())
            yield from source_of(stack.enter_context(sender.stream("POST", **target.arguments(body)))).parts

    return SyncSource(parts())


def ask(target: Target | None, client: Client | None, body: Json) -> AsyncSource:
    async def parts() -> AsyncIterator[bytes]:
        if target is None:
            raise _no_server()
        import httpx

        async with AsyncExitStack() as stack:
            sender = client or await stack.enter_async_context(httpx.AsyncClient())
            response = await stack.enter_async_context(sender.stream("POST", **target.arguments(body)))
            async for part in (await stack.enter_async_context(aclosing(async_source_of(response)))).parts:
                yield part

    return AsyncSource(parts(), drains=True)
