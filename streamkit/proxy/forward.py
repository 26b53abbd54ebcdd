"""An ASGI app that hands each request to one upstream."""

import re
from functools import partial

import aiohttp
from yarl import URL

from streamkit.asgi.messages import Receive, Scope, Send, read_body, send_error, until_disconnect
from streamkit.errors import StreamError, stalled
from streamkit.guard.relay import Headers

_HOP_BY_HOP = frozenset(
    {b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade", b"expect"}
    | {b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"}
)
_LEAVES_THE_BASE = re.compile(r"(?:\A|[/\\])\.\.(?:[/\\;]|\Z)")


def upstream_url(text: str) -> URL:
    try:
        url = URL(text.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("The upstream must be a base URL such as http://localhost:8000/v1.")
    if url.user or url.password:
        raise ValueError("The upstream's URL must hold no credentials. Clients send their own, which are passed on.")
    return url


class Forwarder:
    """Failures are raised as `StreamError`, since only the caller knows whether an answer can still be sent."""

    def __init__(self, upstream: URL, idle_timeout: float) -> None:
        self._upstream, self._idle_timeout = upstream, idle_timeout
        self._base = upstream.raw_path.rstrip("/").removesuffix("/chat/completions")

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

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope["raw_path"].startswith(b"/") or _LEAVES_THE_BASE.search(scope["path"]):
            error = StreamError("A path must begin with `/` and hold no `..`.", kind="http", status=400)
            return await send_error(send, error)
        if (body := await read_body(scope, receive, send)) is not None:
            await until_disconnect(receive, partial(self._forward, scope, body, send))

    async def _forward(self, scope: Scope, body: bytes, send: Send) -> None:
        sent = _end_to_end(scope["headers"], b"host", b"content-length")
        headers = [(name.decode("latin-1"), value.decode(errors="replace")) for name, value in sent]
        try:
            async with self._session.request(
                scope["method"], self._url(scope), headers=headers, data=body or None, allow_redirects=False
            ) as response:
                answered = _end_to_end([(name.lower(), value) for name, value in response.raw_headers])
                await send({"type": "http.response.start", "status": response.status, "headers": answered})
                while part := await response.content.readany():
                    await send({"type": "http.response.body", "body": part, "more_body": True})
            await send({"type": "http.response.body"})
        except aiohttp.SocketTimeoutError as fault:
            raise stalled(f"The upstream sent nothing for {self._idle_timeout:g} s.") from fault
        except (aiohttp.ClientError, TimeoutError) as fault:
            # aiohttp's own message may quote the URL, whose query may hold a key.
            cause = f"The connection to the upstream failed ({type(fault).__name__})."
            raise StreamError(cause, kind="incomplete", remedy="Check that it is running, and retry.") from fault

    def _url(self, scope: Scope) -> URL:
        """The proxy's `/v1` stands for the upstream's base. Only the path and the query come from the client."""
        path, upstream = scope["raw_path"].decode("latin-1"), self._upstream
        path = self._base + re.sub(r"\A/v1(?=/|\Z)", "", path) if self._base else path
        query = "&".join(filter(None, (upstream.raw_query_string, scope["query_string"].decode("latin-1"))))
        return URL.build(
            scheme=upstream.scheme, authority=upstream.raw_authority, path=path, query_string=query, encoded=True
        )


def _end_to_end(headers: Headers, *also_not: bytes) -> Headers:
    named = (word.strip().lower() for name, value in headers if name == b"connection" for word in value.split(b","))
    dropped = _HOP_BY_HOP.union(named, also_not)
    return [(name, value) for name, value in headers if name not in dropped]
