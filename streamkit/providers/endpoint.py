"""One provider's address with its credentials, and the HTTP client that reaches it."""

import json
import os
from collections.abc import AsyncIterator, MutableMapping
from contextlib import aclosing, suppress
from functools import partial
from typing import Any
from urllib.parse import urljoin, urlsplit

import anyio

from streamkit.drivers.libraries import library_for
from streamkit.drivers.responses import async_source_of
from streamkit.errors import StreamError, malformed, no_credentials
from streamkit.jsontext import Json, as_dict, as_list, as_str, dump_bytes
from streamkit.limits import Limits
from streamkit.providers.aws import Aws
from streamkit.providers.google import Google
from streamkit.providers.keys import checked, find_key, without_key
from streamkit.providers.table import Provider
from streamkit.wire.failures import read_failure

Headers = MutableMapping[str, str]


def check_base_url(url: str) -> None:
    """The message leaves the URL out, since it may hold a password."""
    with suppress(ValueError):  # as for a port that is no number or out of range
        if (parts := urlsplit(url)).scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    raise ValueError("A base URL has http:// or https://, a host and perhaps a port, as in http://localhost:8000/v1.")


class Endpoint:
    def __init__(
        self, provider: Provider, key: str | None, credentials: Aws | Google | None, transport: Any, limits: Limits
    ) -> None:
        check_base_url(provider.base_url)
        kind = {"aws": Aws, "google": Google}.get(provider.cloud or "")
        if credentials is not None and type(credentials) is not kind:
            raise TypeError(f"{provider.name} does not take {type(credentials).__name__} as its credentials.")
        if key and kind is Google:
            raise ValueError("Vertex AI takes no API key on these routes. With a key, use the provider `gemini`.")
        self.provider, self.credentials = provider, credentials or (kind() if kind else None)
        # Credentials that the caller has named beat a key that merely lies about.
        self._key = (
            "" if isinstance(credentials, Aws) and credentials._is_explicit and not key else key and checked(key)
        )
        self._library = library = library_for(transport)
        self._new_http = partial(
            library.AsyncClient,
            timeout=library.Timeout(limits.idle_timeout, connect=10),
            limits=library.Limits(max_connections=1000, max_keepalive_connections=100),
            transport=transport,
        )
        self._http_by_process = {os.getpid(): self._new_http()}
        self._base, _, self.query = provider.base_url.partition("?")
        self._address: dict[str, str] | None = None

    @property
    def http(self) -> Any:
        """A forked process must neither use its parent's connections nor close them."""
        if (process := os.getpid()) not in self._http_by_process:
            self._http_by_process[process] = self._new_http()
        return self._http_by_process[process]

    async def key(self) -> str:
        if self._key is None:
            found = await anyio.to_thread.run_sync(find_key, self.provider)
            if not found and self.provider.is_hosted and not self.credentials:
                name, variable = self.provider.name, self.provider.key_variables[0]
                raise no_credentials(
                    f"There is no API key for {name}.", f"Set {variable}, or run `streamkit auth set {name}`."
                )
            self._key = checked(found.value) if found else ""
        return self._key

    async def address(self) -> dict[str, str]:
        if self._address is None:
            self._address = await anyio.to_thread.run_sync(self.credentials._address) if self.credentials else {}
        return self._address

    async def base_url(self) -> str:
        """Without its query, which goes after each request's path."""
        url = self._base.rstrip("/")
        return url.format_map(await self.address()) if self.credentials else url

    async def authorisation(self, method: str, url: str, content: bytes) -> dict[str, str]:
        key = await self.key()
        if self.credentials and not key:
            return await anyio.to_thread.run_sync(self.credentials._headers, method, url, content)
        if self.provider.api == "messages":
            return {"x-api-key": key, "anthropic-version": "2023-06-01"}
        return {"authorization": f"Bearer {key}"} if key else {}

    async def read(self, path: str, body: Json | None, answered: Headers) -> AsyncIterator[bytes]:
        """POST a body, or GET. The response's headers are put into `answered`."""
        base = await self.base_url()
        url = urljoin(f"{base}/", path) + (self.query and f"?{self.query}")
        method, content = ("POST", dump_bytes(body)) if body else ("GET", b"")
        headers = await self.authorisation(method, url, content)
        if body:
            headers["content-type"] = "application/json"
        try:
            request = self.http.build_request(method, url, content=content, headers=headers)
            response = await self.http.send(request, stream=True)
        except self._library.ReadTimeout as fault:
            raise read_failure(fault) from fault
        except (self._library.TransportError, self._library.InvalidURL) as fault:
            raise self.unreachable(base, fault) from fault
        answered.update(response.headers)
        async with aclosing(await async_source_of(response)) as source:
            async for part in source.parts:
                yield part

    async def get(self, path: str) -> Json:
        return await self._read_json(path, None)

    async def post(self, path: str, body: Json) -> Json:
        return await self._read_json(path, body)

    async def _read_json(self, path: str, body: Json | None) -> Json:
        headers: dict[str, str] = {}
        try:
            content = b"".join([part async for part in self.read(path, body, headers)])
        except self._library.HTTPError as fault:
            raise read_failure(fault) from fault
        except StreamError as error:
            error.headers = headers
            raise self.without_key(error) from error.__cause__
        try:
            return as_dict(json.loads(content))
        except ValueError:
            raise malformed(f"/{path} is not JSON", content) from None

    async def models(self) -> list[Json]:
        listing = await self.get("v1/models" if self.provider.api == "messages" else "models")
        return [entry for entry in as_list(listing.get("data")) if as_str(as_dict(entry).get("id"))]

    def unreachable(self, url: str, fault: BaseException) -> StreamError:
        scheme, _, rest = url.partition("://")
        host = rest.split("/")[0].rpartition("@")[2]
        cause = f"The server at {scheme}://{host} cannot be reached ({type(fault).__name__})."
        return StreamError(cause, kind="incomplete", remedy="Check that it is running, and the base URL.")

    def without_key(self, error: StreamError) -> StreamError:
        error.args, error.original = (without_key(str(error), self._key),), without_key(error.original, self._key)
        return error

    async def aclose(self) -> None:
        await self.http.aclose()
