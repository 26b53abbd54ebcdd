"""The pipeline under any SDK or framework that takes an httpx or httpx2 client."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from streamkit.drivers.guard import Guard, Guarded
from streamkit.drivers.libraries import async_body_class, body_class, library_for, library_of
from streamkit.drivers.options import Options
from streamkit.drivers.pumps import pump, pump_sync
from streamkit.drivers.responses import (
    Response,
    arguments_for,
    async_source_of,
    is_plain,
    lower_read_timeout,
    source_of,
)
from streamkit.drivers.senders import AsyncSender, EitherAsyncTransport, EitherTransport, Sender
from streamkit.drivers.sources import AsyncSource, SyncSource
from streamkit.exchange.sends import Send
from streamkit.jsontext import Json
from streamkit.pipeline.stage import require_sync

if TYPE_CHECKING:
    import httpx
    import httpx2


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
        return self._stock[library]._transport_for_url(request.url)  # noqa: SLF001

    def _all_inner(self) -> list[Any]:
        stock, self._stock = self._stock, {}
        return list(stock.values()) if self._given is None else [self._given]


class _Sending:
    """One guarded request, and what the server has first said to it."""

    def __init__(self, request: Any, guarded: Guarded) -> None:
        self._request = request
        self.exchange, self._body, self._headers, self._observer = guarded
        self._first: Response = None
        self._latest: Response = None
        self.fault: Exception | None = None

    @contextmanager
    def sending(self, send: Send) -> Iterator[Any]:
        """Gives the request to send."""
        setup, request = self.exchange.setup, self._request
        if timeout := request.extensions.get("timeout", {}).get("read"):
            self.exchange.wait_at_most(timeout)
        if send.is_first:
            self.fault = None
        # A response that is not streamed has no events to wait for.
        if send.request.is_streamed and not setup.only_observes:
            lower_read_timeout(request, setup.limits)
        try:
            yield request if send.is_clients_own else type(request)(**arguments_for(send, request, self._headers))
        except Exception as fault:
            self.fault = fault if send.is_first else self.fault
            raise

    def answered(self, send: Send, response: Response) -> None:
        self._latest = response
        if send.is_first:
            self._first = response
            self._observer.answered(response.headers.raw)

    def interrupt(self) -> None:
        self.exchange.leave()
        if self._latest:
            self._latest.close()

    async def interrupt_async(self) -> None:
        self.exchange.leave()
        if self._latest:
            await self._latest.aclose()

    def response(self, stream: object) -> Response:
        error = self.exchange.error
        has_waited_in_vain = error is not None and error.kind == "unreachable"
        if self.fault and not has_waited_in_vain:  # The caller's library knows what to do with its own errors.
            raise self.fault
        upstream, status = self._first, self._body.status
        headers = self._observer.marked(self._body.headers(upstream.headers.raw if upstream else []))
        extensions = dict(upstream.extensions) if upstream else {}
        extensions.pop("reason_phrase", None)  # It may belong to another status.
        return library_of(self._request).Response(status, headers=headers, stream=stream, extensions=extensions)


class Transport(_Base, EitherTransport):
    """A transport for an httpx or httpx2 `Client`. It fixes chat completions, and lets all else pass."""

    _STOCK_CLASS = "Client"

    def __init__(self, transport: Any = None, **options: Unpack[Options]) -> None:
        super().__init__(transport, **options)
        require_sync(self._guard.setup.pipeline, "Use AsyncTransport or async_http_client.")

    def handle_request(self, request: Any) -> Any:
        route, inner = self._guard.route_of(request.method, request.url.path, request.url.host), self._inner(request)
        if route is None:
            return inner.handle_request(request)
        for begun, stands in self._guard.ways(route, request.read(), request.headers.raw, _address(request)):
            response = self._answer(request, begun, inner) if begun else inner.handle_request(request)
            if stands is None or stands(response.status_code):
                break
            response.close()
        return response

    def _answer(self, request: Any, begun: Guarded, inner: Any) -> Response:
        guarded = _Sending(request, begun)

        def send(wanted: Send) -> SyncSource:
            with guarded.sending(wanted) as sent:
                response = inner.handle_request(sent)
            guarded.answered(wanted, response)
            return SyncSource(response.stream, response, drains=True) if is_plain(response) else source_of(response)

        parts = pump_sync(guarded.exchange, send)
        next(parts)
        return guarded.response(body_class(library_of(request))(parts, guarded.interrupt))

    def close(self) -> None:
        for inner in self._all_inner():
            inner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncTransport(_Base, EitherAsyncTransport):
    """`Transport` for an `AsyncClient`."""

    _STOCK_CLASS = "AsyncClient"

    async def handle_async_request(self, request: Any) -> Any:
        route, inner = self._guard.route_of(request.method, request.url.path, request.url.host), self._inner(request)
        if route is None:
            return await inner.handle_async_request(request)
        for begun, stands in self._guard.ways(route, await request.aread(), request.headers.raw, _address(request)):
            response = await (self._answer(request, begun, inner) if begun else inner.handle_async_request(request))
            if stands is None or stands(response.status_code):
                break
            await response.aclose()
        return response

    async def _answer(self, request: Any, begun: Guarded, inner: Any) -> Response:
        guarded = _Sending(request, begun)

        async def send(wanted: Send) -> AsyncSource:
            with guarded.sending(wanted) as sent:
                response = await inner.handle_async_request(sent)
            guarded.answered(wanted, response)
            if is_plain(response):
                return AsyncSource(response.stream, response, drains=True)
            return await async_source_of(response)

        parts = pump(guarded.exchange, send)
        await anext(parts)
        try:
            return guarded.response(async_body_class(library_of(request))(parts, guarded.interrupt_async))
        except Exception:
            await parts.aclose()
            raise

    async def aclose(self) -> None:
        for inner in self._all_inner():
            await inner.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


@overload
def http_client(transport: "httpx.BaseTransport", **options: Unpack[Options]) -> "httpx.Client": ...  # type: ignore[overload-overlap]
@overload
def http_client(transport: Sender | None = None, **options: Unpack[Options]) -> "httpx2.Client": ...
def http_client(transport: Sender | None = None, **options: Unpack[Options]) -> object:
    """A client to give an SDK as its `http_client`. It is httpx2's where that is installed, and else httpx's."""
    library = library_for(transport)
    return library.Client(transport=Transport(transport, **options), **_as_the_sdk_has_it(library))


@overload
def async_http_client(transport: "httpx.AsyncBaseTransport", **options: Unpack[Options]) -> "httpx.AsyncClient": ...  # type: ignore[overload-overlap]
@overload
def async_http_client(transport: AsyncSender | None = None, **options: Unpack[Options]) -> "httpx2.AsyncClient": ...
def async_http_client(transport: AsyncSender | None = None, **options: Unpack[Options]) -> object:
    """`http_client` for async SDKs."""
    library = library_for(transport)
    return library.AsyncClient(transport=AsyncTransport(transport, **options), **_as_the_sdk_has_it(library))


def _address(request: Any) -> str:
    return f"{request.url.netloc.decode()}{request.url.path}"


def _as_the_sdk_has_it(library: Any) -> Json:
    return {"timeout": library.Timeout(600, connect=5), "follow_redirects": True}
