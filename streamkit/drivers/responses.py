"""Reading the responses of httpx and httpx2, which share an API but no class."""

from collections.abc import AsyncIterable
from contextlib import suppress
from typing import Any, TypeAlias

from streamkit.drivers.sources import AsyncSource, SyncSource, refusal, refusal_sync
from streamkit.exchange.sends import Send
from streamkit.limits import Limits
from streamkit.wire.headers import Headers

Response: TypeAlias = Any
Client: TypeAlias = Any


def is_response(source: object) -> bool:
    return hasattr(source, "aiter_bytes") and hasattr(source, "status_code")


def is_plain(response: Response) -> bool:
    """Whether its stream can be read as it is, which spares each chunk httpx's decoding layer."""
    return response.is_success and "content-encoding" not in response.headers and not response.is_stream_consumed


def request_of(response: Response) -> Any:
    with suppress(RuntimeError):  # A response that was built by hand has none.
        return response.request
    return None


def content_of(request: Any) -> bytes:
    with suppress(RuntimeError):  # A streamed body is gone.
        return request.content if request else b""
    return b""


def lower_read_timeout(request: Any, limits: Limits) -> None:
    """It works on a request that has been sent too: the timeout is looked up when the body's reading begins."""
    timeout = request.extensions.setdefault("timeout", {})
    timeout["read"] = min(timeout.get("read") or limits.idle_timeout, limits.idle_timeout)


def arguments_for(send: Send, first: Any, headers: Headers | None = None) -> dict[str, Any]:
    """Those of a request that goes where the caller's own went, with its headers and timeouts."""
    path, mark, query = first.url.raw_path.decode().partition("?")
    extensions = dict(first.extensions)
    if send.timeout:
        extensions["timeout"] = dict.fromkeys(("connect", "read", "write", "pool"), send.timeout)
    return {
        "method": send.method,
        "url": str(first.url.copy_with(raw_path=(send.path(path) + mark + query).encode())),
        "headers": send.headers(headers or first.headers.raw),
        "content": send.content,
        "extensions": extensions,
    }


def source_of(response: Response) -> SyncSource:
    """Raises for a status other than 2xx."""
    source = SyncSource(response.iter_bytes(), response)
    if not response.is_success:
        raise refusal_sync(response.status_code, source, response.headers.raw)
    return source


def async_body_of(response: Response) -> AsyncSource:
    if not isinstance(response.stream, AsyncIterable):  # A sync client has read it whole.
        return AsyncSource(response.iter_bytes())
    return AsyncSource(response.aiter_raw() if is_plain(response) else response.aiter_bytes(), response, drains=True)


async def async_source_of(response: Response) -> AsyncSource:
    if not response.is_success:
        raise await refusal(response.status_code, async_body_of(response), response.headers.raw)
    return async_body_of(response)
