"""The client's HTTP."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from typing import Any

from streamkit.drivers.libraries import library_for
from streamkit.drivers.pumps import pump
from streamkit.drivers.responses import async_source_of
from streamkit.drivers.sources import AsyncSource, read_failure
from streamkit.drivers.streams import as_events
from streamkit.errors import StreamError, malformed
from streamkit.events import Event
from streamkit.exchange.core import Exchange
from streamkit.jsontext import Json, as_dict, as_list, as_str, dump_bytes
from streamkit.limits import Limits
from streamkit.wire.failures import http_error


class Connection:
    def __init__(self, base_url: str, key: str | None, transport: Any, limits: Limits) -> None:
        self._library = library = library_for(transport)
        if not base_url.startswith(("http://", "https://")):
            raise ValueError("The base URL must begin with http:// or https://, as in http://localhost:8000/v1.")
        if (key := (key or "").strip()) and not (key.isascii() and key.isprintable()):
            raise ValueError("The API key holds a character that no header can carry.")
        self._http = library.AsyncClient(
            base_url=base_url,
            headers={"authorization": f"Bearer {key}"} if key else {},
            timeout=library.Timeout(limits.idle_timeout, connect=10),
            limits=library.Limits(max_connections=1000, max_keepalive_connections=100),
            transport=transport,
        )

    async def models(self) -> list[Json]:
        response = await self._send("GET", "models", stream=False)
        if not response.is_success:
            error = http_error(response.status_code, response.content)
            error.headers = dict(response.headers)
            raise error
        try:
            entries = as_list(as_dict(json.loads(response.content)).get("data"))
        except ValueError:
            raise malformed("its list of models is not JSON", response.content) from None
        return [entry for entry in entries if as_str(as_dict(entry).get("id"))]

    async def events(self, exchange: Exchange, on_the_wire: Callable[[Json], Json]) -> AsyncGenerator[Event, None]:
        headers: list[dict[str, str]] = []

        def ask(request: Json) -> AsyncSource:
            async def parts() -> AsyncIterator[bytes]:
                response = await self._send("POST", "chat/completions", content)
                headers.append(dict(response.headers))
                async with aclosing(async_source_of(response)) as source:
                    async for part in source.parts:
                        yield part

            content = dump_bytes(on_the_wire(request))
            return AsyncSource(parts(), drains=True)

        try:
            async with aclosing(pump(exchange, ask(exchange.request.body), ask, as_events)) as events:
                async for event in events:
                    yield event
        except StreamError as error:
            error.headers = headers[0] if headers else {}
            raise

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _send(self, method: str, path: str, content: bytes | None = None, *, stream: bool = True) -> Any:
        headers = {"content-type": "application/json"} if content else {}
        try:
            return await self._http.send(
                self._http.build_request(method, path, content=content, headers=headers), stream=stream
            )
        except self._library.ReadTimeout as fault:
            raise read_failure(fault) from fault
        except self._library.TransportError as fault:
            url = self._http.base_url
            cause = f"The server at {url.scheme}://{url.netloc.decode()} cannot be reached ({type(fault).__name__})."
            raise StreamError(cause, kind="incomplete", remedy="Check that it is running, and the base URL.") from fault
