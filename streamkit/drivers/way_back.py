"""How `wrap` reaches the server again. No further request may meet a host that the first one did not."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, aclosing, closing, suppress
from typing import Any

from streamkit.drivers.libraries import library_of
from streamkit.drivers.responses import Client, Response, arguments_for, async_source_of, source_of
from streamkit.drivers.sources import AsyncSource, SyncSource
from streamkit.errors import StreamError
from streamkit.exchange.sends import Send

_PORTS = {"http": 80, "https": 443}


class WayBack:
    def __init__(self, first: Any, response: Response, client: Client | None) -> None:
        """`first` is the request that `response` answers, and `client` the one that sent it, if that is known."""
        self._first, self._client = first, client
        self._was_redirected = bool(response.history)
        self._connection = response.extensions.get("network_stream")
        self._peer: object = None
        if client is None and self._connection is not None:
            with suppress(Exception):  # A connection that has closed no longer knows its peer.
                self._peer = self._connection.get_extra_info("server_addr")

    @property
    def exists(self) -> bool:
        """A response that came over no connection, as from a mock, says nothing of where its URL leads."""
        return self._client is not None or self._connection is not None

    def ask_sync(self, send: Send) -> SyncSource:
        import httpx

        with ExitStack() as stack:
            client = self._client or stack.enter_context(httpx.Client(**self._route()))
            response = stack.enter_context(closing(self._send_with(client, send)))
            parts: Iterator[bytes] = source_of(response).parts
            return SyncSource(parts, stack.pop_all())

    async def ask(self, send: Send) -> AsyncSource:
        import httpx

        async with AsyncExitStack() as stack:
            client = self._client or await stack.enter_async_context(httpx.AsyncClient(**self._route()))
            response = await stack.enter_async_context(aclosing(await self._send_with(client, send)))
            source = await stack.enter_async_context(aclosing(await async_source_of(response)))
            parts: AsyncIterator[bytes] = source.parts
            return AsyncSource(parts, stack.pop_all(), drains=True)

    def _send_with(self, client: Client, send: Send) -> Any:
        """After a redirect to another host httpx has taken the key out, so the client must not put it in again."""
        request = library_of(client).Request(**arguments_for(send, self._first))
        no_key = {"auth": None} if self._was_redirected else {}
        return client.send(request, stream=True, **no_key)

    def _route(self) -> dict[str, Any]:
        """The settings of a client of our own: direct, or through the environment's proxy if the first went there."""
        from urllib.request import getproxies

        import httpx

        url, peer = self._first.url, self._peer
        direct = {"trust_env": False, "verify": httpx.create_ssl_context()}
        port = peer[1] if isinstance(peer, tuple) else None
        if peer is None or port == (url.port or _PORTS.get(url.scheme)):
            return direct
        proxies = getproxies()
        if proxy := proxies.get(url.scheme) or proxies.get("all"):
            address = httpx.URL(proxy if "://" in proxy else f"http://{proxy}")
            if port == (address.port or _PORTS.get(address.scheme)):
                return direct | {"proxy": address}
        cause = "The first request took a way to the server that is not known, so no further one was sent."
        raise StreamError(cause, kind="request", remedy="Pass your httpx client to wrap as `client`.", status=400)
