"""An upstream and its clients, on real sockets. One process plays both, so a chunk's delay is read from one clock."""

import asyncio
import json
import re
import secrets
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from streamkit.testing.replies import DONE, chunk, event

CHUNKS_PER_SECOND = 5
KEY = f"sk-{secrets.token_hex(32)}"  # LiteLLM does not start without one

_WORD, _COUNT = re.compile(rb"w(\d+)t(\d+)"), re.compile(rb"after(\d+)words")


class Load:
    """Each word of an answer holds its number and the time at which it was sent. A call with their count follows."""

    def __init__(self, *, is_vllm: bool = False) -> None:
        """A server that says that it is vLLM is asked for token ids, and then for their text."""
        self.delays: list[float] = []
        """In milliseconds, for each word that has arrived."""
        self.detokenized = self.broken = 0
        self._owner, self._begun, self._goes_on = "vllm" if is_vllm else "nobody", 0, False

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Speaks HTTP as vLLM does: chunked, on a connection that stays open."""
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                length = re.search(rb"(?i)content-length: (\d+)", head)
                body = await reader.readexactly(int(length[1]) if length else 0)
                if head.startswith(b"POST /detokenize"):
                    self.detokenized += 1
                    call = {"name": "read_file", "arguments": _arguments(len(json.loads(body)["tokens"]))}
                    writer.write(_whole({"prompt": f"Words.\n<tool_call>{json.dumps(call)}</tool_call>"}))
                elif head.startswith(b"POST"):
                    await self._answer(writer, len(body) // 4 if b'"return_token_ids"' in body else 0)
                else:  # a proxy asks for the health, or the models
                    writer.write(_whole({"data": [{"id": "m", "owned_by": self._owner}]}))

    async def _answer(self, writer: asyncio.StreamWriter, prompt_ids: int) -> None:
        def send(data: bytes) -> None:
            writer.write(b"%x\r\n%b\r\n" % (len(data), data))

        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
        first, ids = chunk({"role": "assistant", "content": ""}), {"token_ids": [12345] if prompt_ids else None}
        if self._owner == "vllm":
            first["prompt_token_ids"] = [0] if prompt_ids else None
        send(event(first).replace(b"[0]", b"[%b7]" % (b"12345," * prompt_ids)))
        template, words = event(chunk({"content": " w%dt%d"}, **ids)), 0
        while self._goes_on or not words:
            send(template % (words, time.monotonic_ns()))
            words += 1
            await asyncio.sleep(self._goes_on / CHUNKS_PER_SECOND)
        function = {"name": "read_file", "arguments": json.dumps(_arguments(words))}
        call = {"index": 0, "id": "call_a", "type": "function", "function": function}
        for data in (event(chunk({"tool_calls": [call]})), event(chunk({}, "tool_calls", **ids)), DONE, b""):
            send(data)

    async def ask(self, port: int, request: bytes) -> None:
        """The answer has one word, except in `streams_open`."""
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        numbers, count, last_line = [], None, b""
        with closing(writer):
            writer.write(request)
            while line := await reader.readline():
                if word := _WORD.search(line):
                    self.delays.append((time.monotonic_ns() - int(word[2])) / 1e6)
                    self._begun += not numbers
                    numbers.append(int(word[1]))
                else:
                    count, last_line = count or _COUNT.search(line), line if len(line) > 20 else last_line
        if not count or numbers != list(range(int(count[1]))):
            self.broken += 1
            print(f"An answer broke after {len(numbers)} words, ending in {last_line[:200]!r}", file=sys.stderr)

    @asynccontextmanager
    async def streams_open(self, port: int, request: bytes, count: int, per_second: int) -> AsyncIterator[None]:
        """The block runs once every stream has begun, and they all go on until it ends."""
        self._begun, self._goes_on = 0, True
        async with asyncio.TaskGroup() as clients:
            start = time.monotonic()
            for number in range(count):
                clients.create_task(self.ask(port, request))
                if (early := start + number / per_second - time.monotonic()) > 0:
                    await asyncio.sleep(early)
            while self._begun + self.broken < count:
                await asyncio.sleep(0.1)
            await asyncio.sleep(0.5)
            yield
            self._goes_on = False


def _arguments(words: int) -> dict:
    return {"path": f"after{words}words"}


def _whole(answer: dict) -> bytes:
    body = json.dumps(answer).encode()
    return b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body)


def http_request(body: dict) -> bytes:
    content = json.dumps(body | {"model": "m"}, ensure_ascii=False).encode()
    head = "POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\n"
    head += f"authorization: Bearer {KEY}\r\nconnection: close\r\ncontent-length: {len(content)}\r\n\r\n"
    return head.encode() + content
