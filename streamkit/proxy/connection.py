"""One HTTP/1.1 connection to the upstream.

HTTP clients hand a body over through a waiting task, which costs a chunk more than all that streamkit does with it.
This one is built on httptools' callbacks, so that a part can be dealt with at the moment it is read.
"""

import asyncio
import ssl
from collections.abc import Callable
from time import monotonic
from typing import cast

import httptools

from streamkit.wire.headers import Headers, value_of

_LARGEST_HEAD = 256 * 1024
_MOST_UNREAD = 64 * 1024


class ServerDisconnected(ConnectionError):
    """The upstream closed the connection before its response was complete."""


class InvalidResponse(ConnectionError):
    """What the upstream sent is no HTTP/1.1 response."""


class Response:
    """A response that is arriving. Its `on_` methods are the parser's callbacks."""

    __slots__ = (
        "_fault", "_has_no_body", "_head_size", "_parser", "_transport", "_unread", "_unread_size", "_waiter",
        "has_ended", "headers", "keeps_connection", "quiet_since", "shortcut", "status",
    )  # fmt: skip

    def __init__(self, transport: asyncio.Transport, *, has_no_body: bool) -> None:
        self.status = 0
        """0 until the whole head has come."""
        self.headers: Headers = []
        self.has_ended = self.keeps_connection = False
        self.shortcut: Callable[[bytes], bool] | None = None
        """It is offered each part that comes while `read` waits. If it takes the part, `read` goes on waiting."""
        self.quiet_since: float | None = None
        """None while nothing waits for the upstream, as when the client is slow."""
        self._transport, self._has_no_body = transport, has_no_body
        self._parser = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(  # Small servers get these wrong, and browsers forgive them.
            lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True, lenient_chunked_length=True
        )
        self._head_size = 0
        self._unread: list[bytes] = []
        self._unread_size = 0
        self._fault: Exception | None = None
        self._waiter: asyncio.Future[None] | None = None

    @property
    def has_begun(self) -> bool:
        return bool(self.status or self._head_size)

    # For the task that reads

    async def wait_for_head(self) -> None:
        while not self.status:
            await self._wait()

    async def read(self) -> bytes | None:
        """The next part of the body, or None at its end. After `interrupt` the part may be empty."""
        if not (self._unread or self.has_ended):
            await self._wait()
        if not self._unread:
            return None if self.has_ended else b""
        part = b"".join(self._unread)
        self._unread, self._unread_size = [], 0
        if len(part) > _MOST_UNREAD and not self._transport.is_closing():
            self._transport.resume_reading()
        return part

    async def _wait(self) -> None:
        if self._fault:
            raise self._fault
        self._waiter, self.quiet_since = asyncio.get_running_loop().create_future(), monotonic()
        try:
            await self._waiter
        finally:
            self._waiter = self.quiet_since = None

    def interrupt(self) -> None:
        """End the wait of `read`."""
        waiter, self._waiter = self._waiter, None
        if waiter and not waiter.done():
            waiter.set_result(None)

    def fail(self, fault: Exception) -> None:
        """It is raised once all that came before it has been read."""
        self._fault = self._fault or fault
        self.keeps_connection = False
        self._transport.abort()
        self.interrupt()

    def release(self) -> None:
        """The parser and the shortcut refer back to this, and would keep the request until the next collection."""
        self.shortcut = None
        del self._parser

    # For the connection

    def feed(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.fail(InvalidResponse())
        if not self.status:
            self._head_size += len(data)
            if self._head_size > _LARGEST_HEAD:
                self.fail(InvalidResponse())

    def connection_lost(self, fault: Exception | None) -> None:
        is_chunked = value_of(self.headers, b"transfer-encoding").lower().endswith(b"chunked")
        states_its_end = is_chunked or value_of(self.headers, b"content-length")
        if self.status and not (states_its_end or fault or self._fault):
            self.has_ended = True
        self.fail(fault or ServerDisconnected())

    # For the parser

    def on_message_begin(self) -> None:
        self.keeps_connection = False  # After the end, this would be a response that nobody asked for.

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # Later ones are trailers.
            self.headers.append((name.lower(), value.strip()))

    def on_headers_complete(self) -> None:
        if self.status:
            return
        status = self._parser.get_status_code()
        if status < 200:  # The real response follows.
            self.headers.clear()
            return
        self.status = status
        self.has_ended = self._has_no_body  # The parser cannot be told of that, so the connection is not kept.
        self.interrupt()

    def on_body(self, part: bytes) -> None:
        if self._waiter is not None and self.shortcut is not None and self.shortcut(part):
            self.quiet_since = monotonic()
        elif not self.has_ended:
            self._unread.append(part)
            self._unread_size += len(part)
            if self._unread_size > _MOST_UNREAD:
                self._transport.pause_reading()
            self.interrupt()

    def on_message_complete(self) -> None:
        if self.status and not self.has_ended:
            self.has_ended, self.keeps_connection = True, self._parser.should_keep_alive()
            self.interrupt()


class Connection(asyncio.Protocol):
    __slots__ = ("_response", "_socket", "_transport", "was_used")

    def __init__(self) -> None:
        self.was_used = False
        self._socket: asyncio.Transport
        self._transport: asyncio.Transport
        """The socket itself, or TLS over it."""
        self._response: Response | None = None

    @property
    def is_open(self) -> bool:
        return not (self._transport.is_closing() or self._socket.is_closing())

    async def start_tls(self, trust: ssl.SSLContext, host: str) -> None:
        """Reading is paused at the socket, since a paused TLS transport drops what it holds if the upstream closes."""
        secured = await asyncio.get_running_loop().start_tls(self._socket, self, trust, server_hostname=host)
        self._transport = cast(asyncio.Transport, secured)

    def send(self, method: str, target: str, headers: Headers, body: bytes) -> Response:
        """`target` and `headers` hold no line break, since they come from a request that a server has parsed."""
        self._response = Response(self._socket, has_no_body=method == "HEAD")
        if not self.is_open:
            self._response.fail(ServerDisconnected())
            return self._response
        lines = [f"{method} {target} HTTP/1.1".encode("latin-1"), *(b"%b: %b" % header for header in headers)]
        if body or method not in ("GET", "HEAD", "OPTIONS"):
            lines.append(b"content-length: %d" % len(body))
        head = b"\r\n".join(lines) + b"\r\n\r\n"
        self._transport.writelines([head, body] if body else [head])
        return self._response

    def finish(self) -> None:
        """Be done with the response. The connection stays open only if it can carry another."""
        response, self._response, self.was_used = self._response, None, True
        if response:
            response.release()
        if response and response.keeps_connection and self.is_open and not self._transport.get_write_buffer_size():
            self._socket.resume_reading()
        else:
            self.close()

    def close(self) -> None:
        self._transport.abort()  # `close` would wait for an upstream that does not read.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self._response:
            self._response.feed(data)
        else:
            self.close()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._response:
            self._response.connection_lost(exc)
