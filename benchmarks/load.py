"""An upstream and its clients, on real sockets. One process plays both, so a chunk's delay is read from one clock."""

import asyncio
import json
import re
import secrets
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from itertools import count

import msgspec

from benchmarks.workloads import CHAT
from streamkit.testing.replies import DONE, chunk, event

CHUNKS_PER_SECOND = 5
KEY = f"sk-{secrets.token_hex(32)}"  # LiteLLM does not start without one
STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"

# A request says which stream it is in its first message, since every proxy and route passes that on.
MARK = "stream-000000"
_MARK = re.compile(rb"stream-(\d{6})")
_FIRST_ID = 10_000
_CALL = {"name": "read_file", "arguments": {"path": "the-last-file"}}
# Where each route has a piece of the answer's text.
_TEXT = re.compile(rb'(?:"content"|"text_delta", ?"text"|output_text\.delta".*"delta"): ?("(?:[^"\\]++|\\.)*+")')


@dataclass
class _Stream:
    first_token: int
    sent: str = ""
    underway: deque[tuple[int, float]] = field(default_factory=deque)
    """For each piece that has not arrived: the offset of its end, and when it was sent."""


class Load:
    """Each answer is some of `tokens`, and then a call."""

    def __init__(self, tokens: Sequence[str], *, is_vllm: bool = False) -> None:
        """A server that says that it is vLLM is asked for token ids, and then for their text."""
        self.delays: list[float] = []
        """In milliseconds, for each piece of text that has arrived."""
        self.chunks = self.detokenized = self.broken = 0
        self._tokens, self._owner = tokens, "vllm" if is_vllm else "nobody"
        self._streams: dict[int, _Stream] = {}
        self._numbers = count()
        self._begun, self._goes_on = 0, False

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Speaks HTTP as vLLM does: chunked, on a connection that stays open."""
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head, body = await read_request(reader)
                if head.startswith(b"POST /detokenize"):
                    self.detokenized += 1
                    stream = self._streams[json.loads(body)["tokens"][0] - _FIRST_ID]
                    writer.write(whole({"prompt": f"{stream.sent}\n<tool_call>{json.dumps(_CALL)}</tool_call>"}))
                elif head.startswith(b"POST /v1/chat"):
                    await self._answer(writer, body)
                else:  # a proxy asks for the health, or the models
                    writer.write(whole({"data": [{"id": "m", "owned_by": self._owner}]}))

    async def _answer(self, writer: asyncio.StreamWriter, request: bytes) -> None:
        number = int(_MARK.search(request)[1])
        stream, gives_ids = self._streams[number], b'"return_token_ids"' in request
        ids = {"token_ids": [_FIRST_ID + number] if gives_ids else None}
        first = chunk({"role": "assistant", "content": ""})
        if self._owner == "vllm":
            first["prompt_token_ids"] = [0] if gives_ids else None
        writer.write(STREAM_HEAD)
        writer.write(chunked(event(first).replace(b"[0]", b"[%b7]" % (b"12345," * (len(request) // 4)))))

        # The first piece is all that comes before the stream's own place in the text, and the last one ends a line.
        template, piece = event(chunk({"content": "%b"}, **ids)).replace(b'"%b"', b"%b"), ""
        for place in count():
            piece += self._tokens[place % len(self._tokens)]
            if place < stream.first_token or not (self._goes_on or "\n" in piece):
                continue
            stream.sent += piece
            stream.underway.append((len(stream.sent), time.monotonic()))
            writer.write(chunked(template % msgspec.json.encode(piece)))
            self.chunks, piece = self.chunks + 1, ""
            if not self._goes_on:
                break
            await asyncio.sleep(1 / CHUNKS_PER_SECOND)

        function = {"name": _CALL["name"], "arguments": json.dumps(_CALL["arguments"])}
        call = {"index": 0, "id": "call_a", "type": "function", "function": function}
        for data in (event(chunk({"tool_calls": [call]})), event(chunk({}, "tool_calls", **ids)), DONE, b""):
            writer.write(chunked(data))

    async def ask(self, port: int, request: bytes, first_token: int = 0) -> None:
        """The answer has one piece of text, except in `streams_open`."""
        number = next(self._numbers)
        stream = self._streams[number] = _Stream(first_token)
        reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=2**20)
        text, has_call = "", False
        with closing(writer):
            writer.write(request.replace(MARK.encode(), b"stream-%06d" % number, 1))
            while line := await reader.readline():
                has_call |= _CALL["arguments"]["path"].encode() in line
                found = _TEXT.search(line) if len(line) < 100_000 and b'"response":' not in line else None
                if found and found[1] != b'""':
                    self._begun += not text
                    text += msgspec.json.decode(found[1])
                    self._time(stream, len(text))
        del self._streams[number]
        if not has_call or text.rstrip() != stream.sent.rstrip():
            self.broken += 1
            print(f"An answer broke after {len(text)} of {len(stream.sent)} characters.", file=sys.stderr)

    def _time(self, stream: _Stream, arrived: int) -> None:
        """Text that was held back leaves with a later piece, and it is that piece which is timed."""
        sent_at = None
        while stream.underway and stream.underway[0][0] <= arrived:
            _, sent_at = stream.underway.popleft()
        if sent_at and not stream.underway:
            self.delays.append((time.monotonic() - sent_at) * 1e3)

    @asynccontextmanager
    async def streams_open(self, port: int, request: bytes, streams: int, per_second: int) -> AsyncIterator[None]:
        """The block runs once every stream has begun, and they go on until it ends. They are spread over the text."""
        self._begun, self._goes_on = 0, True
        async with asyncio.TaskGroup() as clients:
            start = time.monotonic()
            for number in range(streams):
                clients.create_task(self.ask(port, request, number * len(self._tokens) // streams))
                if (early := start + number / per_second - time.monotonic()) > 0:
                    await asyncio.sleep(early)
            while self._begun + self.broken < streams:
                await asyncio.sleep(0.1)
            await asyncio.sleep(0.5)
            yield
            self._goes_on = False


async def read_request(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"(?i)content-length: (\d+)", head)
    return head, await reader.readexactly(int(length[1]) if length else 0)


def chunked(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


def whole(answer: dict) -> bytes:
    body = json.dumps(answer).encode()
    return b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body)


def http_request(body: dict, route: str = CHAT) -> bytes:
    content = json.dumps(body | {"model": "m"}, ensure_ascii=False).encode()
    head = f"POST /v1/{route} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\n"
    head += f"authorization: Bearer {KEY}\r\nconnection: close\r\ncontent-length: {len(content)}\r\n\r\n"
    return head.encode() + content
