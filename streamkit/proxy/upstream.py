"""Requests to the one upstream."""

import asyncio
import re
from collections.abc import AsyncIterator

import aiohttp
from yarl import URL

from streamkit.asgi.messages import Scope
from streamkit.errors import StreamError, stalled
from streamkit.wire.headers import Headers

_HOP_BY_HOP = frozenset(
    {b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade", b"expect"}
    | {b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"}
)
_LEAVES_THE_BASE = re.compile(r"(?:\A|[/\\])\.\.(?:[/\\;]|\Z)")


class Upstream:
    def __init__(self, base_url: str, idle_timeout: float | None) -> None:
        try:
            self._url = URL(base_url.strip())
        except ValueError:
            self._url = URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise ValueError("The upstream must be a base URL such as http://localhost:8000/v1.")
        if self._url.user or self._url.password:
            raise ValueError(
                "The upstream's URL must hold no credentials. Clients send their own, which are passed on."
            )
        self._base = self._url.raw_path.rstrip("/").removesuffix("/chat/completions")
        self._idle_timeout = idle_timeout

    async def open(self) -> None:
        self._session = aiohttp.ClientSession(
            # uvicorn, and so vLLM, closes an idle connection after 5 s. Reusing one at that moment would fail.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            timeout=aiohttp.ClientTimeout(sock_connect=10, sock_read=self._idle_timeout),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("accept", "accept-encoding", "content-type", "user-agent"),
        )

    async def aclose(self) -> None:
        await self._session.close()

    def url_for(self, scope: Scope) -> URL:
        """The proxy's `/v1` stands for the upstream's base. Only the path and the query come from the client."""
        path, own = scope["raw_path"].decode("latin-1"), self._url
        if not path.startswith("/") or _LEAVES_THE_BASE.search(scope["path"]):
            raise StreamError("A path must begin with `/` and hold no `..`.", kind="http", status=400)
        path = self._base + re.sub(r"\A/v1(?=/|\Z)", "", path) if self._base else path
        query = "&".join(filter(None, (own.raw_query_string, scope["query_string"].decode("latin-1"))))
        return URL.build(scheme=own.scheme, authority=own.raw_authority, path=path, query_string=query, encoded=True)

    def call(self, method: str, url: URL, headers: Headers, body: bytes) -> "UpstreamCall":
        return UpstreamCall(self._session, method, url, headers, body)


class UpstreamCall:
    def __init__(self, session: aiohttp.ClientSession, method: str, url: URL, headers: Headers, body: bytes) -> None:
        self._session, self._method, self._url, self._headers, self._body = session, method, url, headers, body
        self._response: aiohttp.ClientResponse | None = None

    async def head(self) -> tuple[int, Headers]:
        sent = _end_to_end(self._headers, b"host", b"content-length")
        headers = [(name.decode("latin-1"), value.decode(errors="replace")) for name, value in sent]
        try:
            # The read timeout starts only when the body has been sent.
            async with asyncio.timeout(self._session.timeout.sock_read):
                self._response = await self._session.request(
                    self._method, self._url, headers=headers, data=self._body or None, allow_redirects=False
                )
        except (aiohttp.ClientError, TimeoutError) as fault:
            raise self._failure(fault) from fault
        return self._response.status, _end_to_end([(name.lower(), value) for name, value in self._response.raw_headers])

    async def parts(self) -> AsyncIterator[bytes]:
        assert self._response
        read = self._response.content.readany
        try:
            while part := await read():
                yield part
        except aiohttp.ClientError as fault:
            raise self._failure(fault) from fault

    def close(self, *, ended_well: bool = False) -> None:
        if self._response:
            self._response.release()  # which closes the connection unless the body has ended

    def _failure(self, fault: Exception) -> StreamError:
        if isinstance(fault, TimeoutError) and not isinstance(fault, aiohttp.ConnectionTimeoutError):
            return stalled(f"The upstream sent nothing for {self._session.timeout.sock_read:g} s.")
        # aiohttp's own message may quote the URL, whose query may hold a key.
        cause = f"The connection to the upstream failed ({type(fault).__name__})."
        return StreamError(cause, kind="incomplete", remedy="Check that it is running, and retry.")


def _end_to_end(headers: Headers, *also_not: bytes) -> Headers:
    named = (word.strip().lower() for name, value in headers if name == b"connection" for word in value.split(b","))
    dropped = _HOP_BY_HOP.union(named, also_not)
    return [(name, value) for name, value in headers if name not in dropped]
