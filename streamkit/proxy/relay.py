"""The callback path: a part of the upstream's response reaches the client in the callback that has read it.

No task wakes for it, and nothing is awaited. The pump goes on waiting, and gets each part that cannot go this way:
before the response has begun, while the client is slow, and at the end.
"""

import asyncio
from collections.abc import Callable
from contextvars import copy_context
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from streamkit.asgi.answer import Answer
from streamkit.asgi.behind import Behind, Reach
from streamkit.asgi.messages import Scope, Send
from streamkit.drivers.guard import Guarded
from streamkit.exchange.lane import Lane
from streamkit.proxy.upstream import UpstreamCall

_IN_STATE = "streamkit.client_line"
_HTTP_CHUNK = b"%x\r\n%b\r\n"


class ClientLine:
    """A client's connection."""

    __slots__ = ("is_writable", "transport")

    transport: asyncio.Transport
    is_writable: bool
    """False while the client is slow, and once it has left."""


class ProtocolWithLine(HttpToolsProtocol):
    """uvicorn's protocol, which also puts the connection into each request's `state`."""

    def __init__(self, *, app_state: dict[str, Any], **others: Any) -> None:
        self._line = ClientLine()
        super().__init__(app_state=app_state | {_IN_STATE: self._line}, **others)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._line.transport, self._line.is_writable = cast(asyncio.Transport, transport), True
        super().connection_made(self._line.transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._line.is_writable = False
        super().connection_lost(exc)

    def pause_writing(self) -> None:
        self._line.is_writable = False
        super().pause_writing()

    def resume_writing(self) -> None:
        self._line.is_writable = True
        super().resume_writing()


def answer_for(scope: Scope, guarded: Guarded, reach: Reach, send: Send) -> Answer:
    line = scope.get("state", {}).get(_IN_STATE)
    # Only HTTP/1.1 is sure to send a stream in chunks, and async stages need their task.
    if line and scope["http_version"] == "1.1" and not guarded.exchange.setup.pipeline.async_stages:
        return RelayedAnswer(guarded, reach, send, line)
    return Answer(guarded, reach, send)


class RelayedAnswer(Answer):
    """The head and the end of its response go through `send`. The parts in between mostly do not."""

    def __init__(self, guarded: Guarded, reach: Reach, send: Send, line: ClientLine) -> None:
        super().__init__(guarded, reach, send)
        self._line = line
        self._lane: Lane | None = None

    def _pump_reads(self, call: Behind) -> None:
        self._call = cast(UpstreamCall, call)
        self._context = copy_context()  # What stages log must bear this request's id.
        self._call.offer_parts_to(self._relay)

    def _relay(self, data: bytes) -> bool:
        """False leaves `data` to the pump. That waits for a slow client, and meanwhile the upstream is not read."""
        line, exchange = self._line, self._exchange
        if self._timer_sends or not (self._is_streaming and line.is_writable and exchange.wants_input):
            return False
        try:
            for part in self._context.run(exchange.receive, data):
                if part:  # An empty chunk would end the response.
                    line.transport.write(_HTTP_CHUNK % (len(part), part))
        except Exception as crash:
            self._call.wake_reader(crash)
            return True
        if not exchange.wants_input:
            self._call.wake_reader()
        elif (lane := exchange.forwarding_lane) is not self._lane:
            self._lane = lane
            self._call.offer_parts_to(_LaneFirst(lane, line, self._relay).take if lane else self._relay)
        return True


class _LaneFirst:
    """With a thousand streams, each object that a chunk touches is a cache miss. This leaves out half of them."""

    __slots__ = ("_lane", "_line", "_otherwise")

    def __init__(self, lane: Lane, line: ClientLine, otherwise: Callable[[bytes], bool]) -> None:
        self._lane, self._line, self._otherwise = lane, line, otherwise

    def take(self, data: bytes) -> bool:
        parts = self._lane.read(data) if self._line.is_writable else None
        if parts is None:
            return self._otherwise(data)
        self._line.transport.write(_HTTP_CHUNK % (len(parts[0]), parts[0]))
        return True
