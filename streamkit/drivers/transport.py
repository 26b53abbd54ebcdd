"""The pipeline under any SDK or framework that takes an httpx or httpx2 client."""

import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing
from functools import partial
from typing import Any, Self, Unpack

from streamkit.drivers.bodies import guarded, guarded_sync
from streamkit.drivers.guard import Guard
from streamkit.drivers.libraries import async_body_class, body_class, library_for, library_of
from streamkit.drivers.options import Options
from streamkit.drivers.relay import Relay, for_decoded_body
from streamkit.drivers.responses import Response, Target, async_source_of, lower_read_timeout, source_of, target_of
from streamkit.drivers.sources import AsyncSource, SyncSource
from streamkit.jsontext import Json
from streamkit.pipeline.stage import require_sync
from streamkit.request import chat_body


class _Base:
    _STOCK_CLASS: str

    def __init__(self, transport: Any = None, **options: Unpack[Options]) -> None:
        """`transport` sends the requests. By default it is the client's own kind, set up as the openai SDK does it."""
        self._guard, self._given = Guard(**options), transport
        self._stock: dict[Any, Any] = {}
        self._lock = threading.Lock()

    def _inner(self, request: Any) -> Any:
        if self._given is not None:
            return self._given
        library = library_of(request)
        with self._lock:
            if library not in self._stock:
                limits = library.Limits(max_connections=1000, max_keepalive_connections=100)
                self._stock[library] = getattr(library, self._STOCK_CLASS)(limits=limits)
        # A client that is given a transport ignores the environment's proxies. A stock one knows all their rules.
        return self._stock[library]._transport_for_url(request.url)

    def _all_inner(self) -> list[Any]:
        stock, self._stock = self._stock, {}
        return list(stock.values()) if self._given is None else [self._given]

    def _relay(self, request: Any) -> Relay | None:
        if (body := chat_body(request.content)) is None:
            return None
        relay = Relay(self._guard, body, request.headers.raw)
        # A response that is not streamed has no events to wait for.
        if relay.is_stream and not self._guard.observe_only:
            lower_read_timeout(target_of(request), self._guard.limits)
        return relay

    def _answer(self, request: Any, relay: Relay, upstream: Response, body: object) -> Response:
        status, headers = relay.status, relay.headers(upstream.headers.raw)
        if self._guard.observe_only:
            status, headers = upstream.status_code, for_decoded_body(upstream.headers.raw)
        extensions = {key: value for key, value in upstream.extensions.items() if key != "reason_phrase"}
        return library_of(request).Response(status, headers=headers, stream=body, extensions=extensions)


class Transport(_Base):
    """A transport for an httpx or httpx2 `Client`. It mends chat completions, and lets all else pass."""

    _STOCK_CLASS = "Client"

    def __init__(self, transport: Any = None, **options: Unpack[Options]) -> None:
        super().__init__(transport, **options)
        require_sync(self._guard.pipeline, "Use AsyncTransport or async_http_client.")

    def handle_request(self, request: Any) -> Any:
        relay = None
        if self._guard.covers(request.method, request.url.path):
            request.read()
            relay = self._relay(request)
        upstream = self._inner(request).handle_request(_as_sent(request, relay))
        if relay is None or not upstream.is_success:
            return upstream
        source = SyncSource(upstream.stream, upstream) if _is_plain(upstream) else source_of(upstream)
        parts = guarded_sync(relay, source, partial(self._ask, request, target_of(request)))
        next(parts)
        body = body_class(library_of(request))(parts, upstream)
        return self._answer(request, relay, upstream, body)

    def _ask(self, first: Any, target: Target, body: Json) -> SyncSource:
        def parts() -> Iterator[bytes]:
            request = library_of(first).Request("POST", **target.arguments(body))
            with closing(source_of(self._inner(request).handle_request(request))) as source:
                yield from source.parts

        return SyncSource(parts())

    def close(self) -> None:
        for inner in self._all_inner():
            inner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncTransport(_Base):
    """`Transport` for an `AsyncClient`."""

    _STOCK_CLASS = "AsyncClient"

    async def handle_async_request(self, request: Any) -> Any:
        relay = None
        if self._guard.covers(request.method, request.url.path):
            await request.aread()
            relay = self._relay(request)
        upstream = await self._inner(request).handle_async_request(_as_sent(request, relay))
        if relay is None or not upstream.is_success:
            return upstream
        source = (
            AsyncSource(upstream.stream, upstream, drains=True) if _is_plain(upstream) else async_source_of(upstream)
        )
        parts = guarded(relay, source, partial(self._ask, request, target_of(request)))
        await anext(parts)
        body = async_body_class(library_of(request))(parts, upstream)
        return self._answer(request, relay, upstream, body)

    def _ask(self, first: Any, target: Target, body: Json) -> AsyncSource:
        async def parts() -> AsyncIterator[bytes]:
            request = library_of(first).Request("POST", **target.arguments(body))
            async with aclosing(async_source_of(await self._inner(request).handle_async_request(request))) as source:
                async for part in source.parts:
                    yield part

        return AsyncSource(parts(), drains=True)

    async def aclose(self) -> None:
        for inner in self._all_inner():
            await inner.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def http_client(transport: Any = None, **options: Unpack[Options]) -> Any:
    """A client to give an SDK as its `http_client`. It is httpx2's where that is installed, and else httpx's."""
    library = library_for(transport)
    return library.Client(transport=Transport(transport, **options), **_as_the_sdk_has_it(library))


def async_http_client(transport: Any = None, **options: Unpack[Options]) -> Any:
    """`http_client` for async SDKs."""
    library = library_for(transport)
    return library.AsyncClient(transport=AsyncTransport(transport, **options), **_as_the_sdk_has_it(library))


def _as_sent(request: Any, relay: Relay | None) -> Any:
    if not (relay and relay.content):
        return request
    headers = for_decoded_body(request.headers.raw)
    return type(request)("POST", request.url, headers=headers, content=relay.content, extensions=request.extensions)


def _is_plain(response: Response) -> bool:
    """Whether its stream can be read directly, which spares each chunk two of httpx's generators."""
    return "content-encoding" not in response.headers and not response.is_stream_consumed


def _as_the_sdk_has_it(library: Any) -> Json:
    return {"timeout": library.Timeout(600, connect=5), "follow_redirects": True}
