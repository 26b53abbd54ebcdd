"""Requests to the one upstream."""

import asyncio
import logging
import re
import ssl
import time
from collections.abc import AsyncIterator

import aiohttp
from yarl import URL

from streamkit.asgi.messages import Scope
from streamkit.errors import StreamError, stalled
from streamkit.wire.headers import Headers, value_of, without

log = logging.getLogger("streamkit")

_HOP_BY_HOP = frozenset(
    {b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade", b"expect"}
    | {b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"}
)
_LEAVES_THE_BASE = re.compile(r"(?:\A|[/\\])\.\.(?:[/\\;]|\Z)")


class Upstream:
    def __init__(self, base_url: str, idle_timeout: float | None, ca_file: str | None = None) -> None:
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
        self.idle_timeout = idle_timeout
        self._trust = _trusting(ca_file) if ca_file else None

    async def open(self) -> None:
        self._session = aiohttp.ClientSession(
            # uvicorn, and so vLLM, closes an idle connection after 5 s. Reusing one at that moment would fail.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4, ssl=self._trust or True),
            # Its read timeout would set a new timer for every chunk, so `UpstreamCall` keeps the time itself.
            timeout=aiohttp.ClientTimeout(sock_connect=10),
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

    def _target_for(self, url: URL) -> str | None:
        """The inverse of `url_for`: the proxy's own path and query for one of the upstream's URLs, if it has any."""
        if not f"{url.raw_path}/".startswith(f"{self._base}/") or url.raw_path.startswith("//"):
            return None
        path = "/v1" + url.raw_path.removeprefix(self._base) if self._base else url.raw_path
        own = self._url.raw_query_string.split("&")  # it may hold a key, and is added again
        query = "&".join(pair for pair in url.raw_query_string.split("&") if pair not in own)
        return f"{path}?{query}" if query else path

    def location_for(self, location: str, asked: URL, *, repeats_post: bool) -> str | None:
        """What a client is told of a `Location`. None if that would lead it past the proxy."""
        try:
            url = asked.join(URL(location, encoded=True))
            is_own = (url.scheme, url.host, url.port) == (asked.scheme, asked.host, asked.port)
        except ValueError:
            return None
        if is_own:
            return self._target_for(url)
        return None if repeats_post else location  # such as a file to download

    def call(self, method: str, url: URL, headers: Headers, body: bytes) -> "UpstreamCall":
        return UpstreamCall(self, self._session, method, url, headers, body)


class UpstreamCall:
    def __init__(
        self, upstream: Upstream, session: aiohttp.ClientSession, method: str, url: URL, headers: Headers, body: bytes
    ) -> None:
        self._upstream = upstream
        self._session, self._method, self._url, self._headers, self._body = session, method, url, headers, body
        self._response: aiohttp.ClientResponse | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._waits_since: float | None = None
        """None while no read waits, as when the client is slow."""

    async def head(self) -> tuple[int, Headers]:
        sent = _end_to_end(self._headers, b"host", b"content-length")
        headers = [(name.decode("latin-1"), value.decode(errors="replace")) for name, value in sent]
        try:
            async with asyncio.timeout(self._upstream.idle_timeout):
                self._response = await self._session.request(
                    self._method, self._url, headers=headers, data=self._body or None, allow_redirects=False
                )
        except (aiohttp.ClientError, TimeoutError) as fault:
            raise self._failure(fault) from fault
        status, self._body = self._response.status, b""  # it may be a large copy
        # A 304 gives the length of a body that it leaves out, and uvicorn would wait for that body.
        not_sent = [b"content-length"] if status == 304 else []
        answered = _end_to_end([(name.lower(), value) for name, value in self._response.raw_headers], *not_sent)
        return status, self._relocated(status, answered)

    def _relocated(self, status: int, headers: Headers) -> Headers:
        if not (given := value_of(headers, b"location").decode("latin-1")):
            return headers
        headers, repeats_post = without(headers, b"location"), self._method == "POST" and status in (307, 308)
        if location := self._upstream.location_for(given, self._url, repeats_post=repeats_post):
            return [*headers, (b"location", location.encode("latin-1"))]
        log.warning("The upstream's %d leads outside its base URL, so Location is left out. Check that URL.", status)
        return headers

    async def parts(self) -> AsyncIterator[bytes]:
        assert self._response
        read = self._response.content.readany
        self._waits_since = time.monotonic()
        self._watch(self._response.content)
        try:
            while part := await read():
                self._waits_since = None
                yield part
                self._waits_since = time.monotonic()
        except (aiohttp.ClientError, TimeoutError) as fault:
            raise self._failure(fault) from fault

    def _watch(self, body: aiohttp.StreamReader) -> None:
        """Fail a read that has waited too long, or else look again when one could have."""
        if (timeout := self._upstream.idle_timeout) is None:
            return
        waited = 0 if self._waits_since is None else time.monotonic() - self._waits_since
        if waited >= timeout:
            body.set_exception(TimeoutError())
        else:
            self._timer = asyncio.get_running_loop().call_later(max(timeout - waited, 0.01), self._watch, body)

    def close(self, *, ended_well: bool = False) -> None:
        if self._timer:
            self._timer.cancel()
        if self._response:
            self._response.release()  # which closes the connection unless the body has ended

    def _failure(self, fault: Exception) -> StreamError:
        if isinstance(fault, TimeoutError) and not isinstance(fault, aiohttp.ConnectionTimeoutError):
            return stalled(f"The upstream sent nothing for {self._upstream.idle_timeout:g} s.")
        if isinstance(fault, aiohttp.ClientConnectorCertificateError):
            reason = getattr(fault.certificate_error, "verify_message", "no reason given").rstrip(".")
            remedy = "If a private CA signed it, give that CA's certificate with --ca-file."
            cause = f"The upstream's TLS certificate was not accepted: {reason}."
            return StreamError(cause, kind="incomplete", remedy=remedy)
        # aiohttp's own message may quote the URL, whose query may hold a key.
        cause = f"The connection to the upstream failed ({type(fault).__name__})."
        return StreamError(cause, kind="incomplete", remedy="Check that it is running, and retry.")


def _trusting(ca_file: str) -> ssl.SSLContext:
    """The system's authorities, and those in the file."""
    context = ssl.create_default_context()
    try:
        context.load_verify_locations(ca_file)
    except OSError as fault:
        cause = "it holds no certificate in PEM form" if isinstance(fault, ssl.SSLError) else fault.strerror
        raise ValueError(f"The CA file {ca_file} cannot be used: {cause}.") from fault
    return context


def with_path(url: URL, path: str) -> URL:
    query = url.raw_query_string
    return URL.build(scheme=url.scheme, authority=url.raw_authority, path=path, query_string=query, encoded=True)


def _end_to_end(headers: Headers, *also_not: bytes) -> Headers:
    named = (word.strip().lower() for name, value in headers if name == b"connection" for word in value.split(b","))
    dropped = _HOP_BY_HOP.union(named, also_not)
    return [(name, value) for name, value in headers if name not in dropped]
