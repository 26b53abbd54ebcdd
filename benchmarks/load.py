"""An upstream and its clients, on real sockets. One process plays both, so a chunk's delay is read from one clock."""

import asyncio
import json
import re
import secrets
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field

from streamkit.testing.replies import DONE, chunk, event

CHUNKS_PER_SECOND = 5
KEY = f"sk-{secrets.token_hex(32)}"  # LiteLLM does not start without one

_WORD = re.compile(rb"w(\d+)t(\d+)")
_CALL = {"index": 0, "id": "call_a", "type": "function", "function": {"name": "read_file", "arguments": '{"path":"a"}'}}


async def upstream(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Speaks HTTP as vLLM does: chunked, on a connection that stays open."""
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
        while head := await reader.readuntil(b"\r\n\r\n"):
            if head.startswith(b"POST"):
                body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
                await _stream(writer, json.loads(body)["max_tokens"])
            else:  # a proxy asks for the health, or the models
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n{}")


async def _stream(writer: asyncio.StreamWriter, words: int) -> None:
    """Each word holds its number and the time at which it was sent. A call follows the last."""

    def send(data: bytes) -> None:
        writer.write(b"%x\r\n%b\r\n" % (len(data), data))

    writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
    send(event(chunk({"role": "assistant", "content": ""})))
    template, start = event(chunk({"content": " w%dt%d"})), time.monotonic()
    for number in range(words):
        await asyncio.sleep(start + number / CHUNKS_PER_SECOND - time.monotonic())
        send(template % (number, time.monotonic_ns()))
    for data in (event(chunk({"tool_calls": [_CALL]})), event(chunk({}, "tool_calls")), DONE, b""):
        send(data)


@dataclass
class Clients:
    port: int
    request: dict
    delays: list[float] = field(default_factory=list)
    """In milliseconds, for each word that has arrived."""
    intact: int = 0
    """How many answers have had all their words, in order, and then their call."""

    async def ask(self, words: int, *, after: float = 0) -> None:
        await asyncio.sleep(after)
        body = json.dumps(self.request | {"model": "m", "max_tokens": words}, ensure_ascii=False).encode()
        head = b"POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\n"
        head += f"authorization: Bearer {KEY}\r\nconnection: close\r\ncontent-length: {len(body)}\r\n\r\n".encode()
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        numbers, has_call = [], False
        with closing(writer):
            writer.write(head + body)
            while line := await reader.readline():
                if word := _WORD.search(line):
                    self.delays.append((time.monotonic_ns() - int(word[2])) / 1e6)
                    numbers.append(int(word[1]))
                has_call |= b'"read_file"' in line
        self.intact += has_call and numbers == list(range(words))
