"""Many requests through one proxy, while clients and the upstream misbehave. Run: python -m benchmarks.soak

It fails if an answer is not what it should be, a connection is left open, or memory keeps growing.
"""

import argparse
import asyncio
import json
import random
import re
import socket
import statistics
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, closing, suppress
from itertools import count
from typing import NamedTuple

import httptools
import uvloop

from benchmarks.delay import TEXTS
from benchmarks.load import STREAM_HEAD, chunked, http_request, read_request, whole
from benchmarks.page import publish, table
from benchmarks.proxies import Running, allow_many_connections, started
from benchmarks.workloads import CHAT, ENDINGS, request_on
from streamkit.testing.replies import DONE, chunk, event, tokens

IDLE_TIMEOUT = 3
AT_ONCE = 100
MOST_GROWTH = 1.05
FATES = {"healthy": 80, "client leaves": 10, "upstream dies": 6, "upstream stalls": 3, "client is slow": 1}
"""With each one's share of the requests."""
ERRORS = {"upstream dies": "incomplete", "upstream stalls": "stalled"}
# In these no text is held back, so each chunk must arrive byte for byte.
PLAIN_TEXTS = ("english", "french-and-german", "russian-and-arabic")


class Plan(NamedTuple):
    """What happens to one request. Both ends work it out from the request's number."""

    fate: str
    route: str
    pieces: list[str]
    is_plain: bool

    @property
    def events(self) -> list[bytes]:
        return [event(chunk({"content": piece})) for piece in self.pieces]


def plan_for(number: int) -> Plan:
    chance = random.Random(number)
    [fate] = chance.choices(list(FATES), list(FATES.values()))
    name = chance.choice(list(TEXTS))
    pieces = [f"Answer{number}:\n\n", *tokens(TEXTS[name])[: chance.randrange(20, 120)], " End."]
    if fate == "client is slow":  # Some get more than the sockets can hold, so the proxy has to stop reading.
        pieces += (f" {place}" for place in range(40_000 if number % 10 == 0 else 500))
    return Plan(fate, chance.choice([CHAT, CHAT, "responses", "messages"]), pieces, name in PLAIN_TEXTS)


class Upstream:
    def __init__(self) -> None:
        self.connections = 0

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections += 1
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while await self._answer(reader, writer):
                pass
        self.connections -= 1

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
        """Gives whether the connection goes on."""
        head, body = await read_request(reader)
        if head.startswith(b"GET"):
            writer.write(whole({"data": [{"id": "m"}]}))
            return True
        plan = plan_for(int(re.search(rb"request (\d+)", body)[1]))
        writer.write(STREAM_HEAD + chunked(event(chunk({"role": "assistant", "content": ""}))))
        for place, data in enumerate(plan.events):
            if writer.is_closing():
                return False
            writer.write(chunked(data))
            await writer.drain()
            if place < 120 and place % 3:  # so that reads hold one chunk or several
                await asyncio.sleep(0.001)
        if plan.fate in ("upstream stalls", "client leaves"):
            await reader.read()  # until the proxy hangs up
        if plan.fate not in ("healthy", "client is slow"):
            return False
        writer.write(b"".join(map(chunked, (event(chunk({}, "stop")), DONE, b""))))
        return True


class Body(bytearray):
    """What the parser has read of a response."""

    is_whole = False
    on_body = bytearray.extend

    def on_message_complete(self) -> None:
        self.is_whole = True


async def ask(port: int, number: int) -> bool:
    """Gives whether the answer was right."""
    plan, body = plan_for(number), Body()
    parser = httptools.HttpResponseParser(body)
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with closing(writer):
        writer.write(http_request(request_on(plan.route, f"This is request {number}."), plan.route))
        if plan.fate == "client is slow":
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * 1024)
            await asyncio.sleep(IDLE_TIMEOUT + 1)  # which must not count as the upstream's silence
        if plan.fate == "client leaves":
            await asyncio.sleep(number % 10 / 100)
            return True
        while data := await reader.read(2**16):
            parser.feed_data(data)
    if body.is_whole and is_right(bytes(body), plan):
        return True
    print(f"Request {number} ({plan.fate}) got a wrong answer. It ends in {bytes(body[-300:])!r}", file=sys.stderr)
    return False


def is_right(body: bytes, plan: Plan) -> bool:
    payloads = [json.loads(line[6:]) for line in body.split(b"\n") if line.startswith(b"data: {")]
    if "".join(map(text_in, payloads)) != "".join(plan.pieces):
        return False
    if plan.route == CHAT and plan.is_plain and not in_order(plan.events[2:], body):
        return False
    if plan.fate not in ERRORS:
        return ENDINGS[plan.route] in body and b'"error":{' not in body
    return payloads[-1]["error"]["type"] == ERRORS[plan.fate] if plan.route == CHAT else b'"error":{' in body


def text_in(payload: dict) -> str:
    if payload.get("choices"):
        return payload["choices"][0]["delta"].get("content") or ""
    if payload.get("type") == "content_block_delta":
        return payload["delta"]["text"]
    return payload["delta"] if payload.get("type") == "response.output_text.delta" else ""


def in_order(events: list[bytes], body: bytes) -> bool:
    arrived = iter(body.split(b"\n\n"))
    return all(data.removesuffix(b"\n\n") in arrived for data in events)


async def soak(proxy: Running, upstream: Upstream, requests: int) -> tuple[str, bool]:
    numbers, asked, wrong, memory = count(), Counter(), Counter(), []

    async def client() -> None:
        while (number := next(numbers)) < requests:
            fate = plan_for(number).fate
            asked[fate] += 1
            if not await ask(proxy.port, number):
                wrong[fate] += 1
            memory.append(proxy.memory() / 1e6)

    await asyncio.gather(*(client() for _ in range(AT_ONCE)))
    await asyncio.sleep(6)  # The proxy keeps idle connections for a while.
    left_open = upstream.connections + sum(bool(each.raddr) for each in proxy.process.net_connections())
    fifths = [statistics.median(memory[n * requests // 5 : (n + 1) * requests // 5]) for n in range(5)]
    rows = [[fate.capitalize(), f"{asked[fate]:,}", wrong[fate]] for fate in FATES]
    report = (
        f"{table(['What happens', 'Requests', 'Wrong answers'], rows)}\n\n"
        f"RSS in each fifth of the run: {', '.join(f'{size:.0f}' for size in fifths)} MB. "
        f"Connections left open: {left_open}."
    )
    return report, not (wrong or left_open) and fifths[-1] <= fifths[2] * MOST_GROWTH


async def main(options: argparse.Namespace) -> bool:
    upstream = Upstream()
    server = await asyncio.start_server(upstream.serve, "127.0.0.1", 0, backlog=2048)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    with closing(server), ExitStack() as stack:
        # By default responses are stored in memory, which would grow until that store is full.
        store = f"{stack.enter_context(tempfile.TemporaryDirectory())}/responses.sqlite"
        starting = started("streamkit", url, more_arguments=["--idle-timeout", str(IDLE_TIMEOUT), "--store", store])
        proxy = await asyncio.to_thread(stack.enter_context, starting)
        report, has_passed = await soak(proxy, upstream, options.requests)
    publish(options.write, soak=report)
    return has_passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--requests", type=int, default=20_000, help="how many are sent")
    parser.add_argument("--write", action="store_true", help="also put the result into docs/performance.md")
    allow_many_connections()
    sys.exit(0 if uvloop.run(main(parser.parse_args())) else "The soak has failed.")
