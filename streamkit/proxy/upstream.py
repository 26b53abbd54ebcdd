"""Requests to the one upstream."""

import asyncio
import logging
import re
import ssl
import time
from collections.abc import AsyncIterator, Callable

from yarl import URL

from streamkit.asgi.messages import Scope
from streamkit.drivers.sources import FeedingFailed
from streamkit.errors import StreamError, stalled
from streamkit.proxy.connection import Connection, Response
from streamkit.proxy.pool import ConnectError, Pool
from streamkit.wire.headers import Headers, value_of, without

log = logging.getLogger("streamkit")

_HOP_BY_HOP = frozenset(
    {b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade", b"expect"}
    | {b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"}
)
_SECONDS_TO_FIND_IT_STALE = 1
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
        uses_tls = self._url.scheme == "https"
        trust = _trusting(ca_file) if uses_tls or ca_file else None  # A bad file is reported in any case.
        self.pool = Pool(self._url.raw_host or "", self._url.port or 0, trust if uses_tls else None)

    def close(self) -> None:
        self.pool.close()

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

    def call(self, method: str, url: URL, headers: Headers, body: bytes, *, may_repeat: bool = False) -> "UpstreamCall":
        """`may_repeat` is for a request that changes nothing on the server, though its method does not say so."""
        return UpstreamCall(self, method, url, headers, body, has_no_effect=may_repeat or method in ("GET", "HEAD"))


class UpstreamCall:
    def __init__(
        self, upstream: Upstream, method: str, url: URL, headers: Headers, body: bytes, *, has_no_effect: bool
    ) -> None:
        self._upstream, self._pool, self._has_no_effect = upstream, upstream.pool, has_no_effect
        self._method, self._url, self._headers, self._body = method, url, headers, body
        self._connection: Connection | None = None
        self._response: Response
        self._timer: asyncio.TimerHandle | None = None
        self._crash: Exception | None = None

    async def head(self) -> tuple[int, Headers]:
        try:
            async with asyncio.timeout(self._upstream.idle_timeout):
                await self._ask()
        except OSError as fault:
            raise self._failure(fault) from fault.with_traceback(None)
        status, self._body = self._response.status, b""  # it may be a large copy
        # A 304 gives the length of a body that it leaves out, and uvicorn would wait for that body.
        # Beside chunks, a length means nothing.
        has_false_length = status == 304 or value_of(self._response.headers, b"transfer-encoding")
        not_sent = [b"content-length"] if has_false_length else []
        return status, self._relocated(status, _end_to_end(self._response.headers, *not_sent))

    async def _ask(self) -> None:
        host = (self._url.host_port_subcomponent or "").encode()
        headers = [(b"host", host), *_end_to_end(self._headers, b"host", b"content-length")]
        self._connection = await self._pool.take()
        may_be_stale, sent_at = self._connection.was_used, time.monotonic()
        self._response = self._connection.send(self._method, self._url.raw_path_qs, headers, self._body)
        try:
            await self._response.wait_for_head()
        except OSError:
            # The upstream may have closed the idle connection just as the request was sent.
            failed_at_once = not self._response.has_begun and time.monotonic() - sent_at < _SECONDS_TO_FIND_IT_STALE
            if not (may_be_stale and failed_at_once and self._has_no_effect):
                raise
            self.close()
            self._connection = await self._pool.connect()
            self._response = self._connection.send(self._method, self._url.raw_path_qs, headers, self._body)
            await self._response.wait_for_head()

    def _relocated(self, status: int, headers: Headers) -> Headers:
        if not (given := value_of(headers, b"location").decode("latin-1")):
            return headers
        headers, repeats_post = without(headers, b"location"), self._method == "POST" and status in (307, 308)
        if location := self._upstream.location_for(given, self._url, repeats_post=repeats_post):
            return [*headers, (b"location", location.encode("latin-1"))]
        log.warning("The upstream's %d leads outside its base URL, so Location is left out. Check that URL.", status)
        return headers

    async def parts(self) -> AsyncIterator[bytes]:
        self._watch()
        while True:
            try:
                part = await self._response.read()
            except OSError as fault:
                raise self._failure(fault) from fault.with_traceback(None)
            if self._crash:
                raise FeedingFailed(self._crash)
            if part is None:
                return
            yield part
            del part  # The next may be a whole stream away.

    def offer_parts_to(self, shortcut: Callable[[bytes], bool]) -> None:
        """While the reader of `parts` waits, it gets only those that `shortcut` does not take."""
        self._response.shortcut = shortcut

    def wake_reader(self, crash: Exception | None = None) -> None:
        """For a shortcut that has come to the end of its work, or has crashed."""
        self._crash = crash
        self._response.interrupt()

    def _watch(self) -> None:
        """Fail a read that has waited too long, or else look again when one could have."""
        timeout, quiet_since = self._upstream.idle_timeout, self._response.quiet_since
        if timeout is None:
            return
        waited = 0 if quiet_since is None else time.monotonic() - quiet_since
        if waited >= timeout:
            self._response.fail(TimeoutError())
        else:
            self._timer = asyncio.get_running_loop().call_later(max(timeout - waited, 0.01), self._watch)

    def close(self, *, ended_well: bool = False) -> None:
        if self._timer:
            self._timer.cancel()
        connection, self._connection = self._connection, None
        if connection:
            self._pool.give_back(connection)

    def _failure(self, fault: OSError) -> StreamError:
        timeout = self._upstream.idle_timeout
        if isinstance(fault, TimeoutError) and timeout is not None:
            return stalled(f"The upstream sent nothing for {timeout:g} s.")
        origin = fault.__cause__ if isinstance(fault, ConnectError) else fault
        if isinstance(origin, ssl.SSLCertVerificationError):
            remedy = "If a private CA signed it, give that CA's certificate with --ca-file."
            cause = f"The upstream's TLS certificate was not accepted: {origin.verify_message.rstrip('.')}."
            return StreamError(cause, kind="incomplete", remedy=remedy)
        # Its message may name the upstream's address, which is not the client's business.
        cause = f"The connection to the upstream failed ({type(origin).__name__})."
        return StreamError(cause, kind="incomplete", remedy="Check that it is running, and retry.")


def _trusting(ca_file: str | None) -> ssl.SSLContext:
    """The system's authorities, and those in the file."""
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    if not ca_file:
        return context
    try:
        context.load_verify_locations(ca_file)
    except OSError as fault:
        cause = "it holds no certificate in PEM form" if isinstance(fault, ssl.SSLError) else fault.strerror
        raise ValueError(f"The CA file {ca_file} cannot be used: {cause}. Give --ca-file a PEM file.") from fault
    return context


def with_path(url: URL, path: str) -> URL:
    query = url.raw_query_string
    return URL.build(scheme=url.scheme, authority=url.raw_authority, path=path, query_string=query, encoded=True)


def _end_to_end(headers: Headers, *also_not: bytes) -> Headers:
    named = (word.strip().lower() for name, value in headers if name == b"connection" for word in value.split(b","))
    dropped = _HOP_BY_HOP.union(named, also_not)
    return [(name, value) for name, value in headers if name not in dropped]
