"""Sends the requests in waves, with the ways taking turns."""

import asyncio
import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import httpx

from streamkit.jsontext import Json
from streamkit.live.bench.prompts import chat_request
from streamkit.live.bench.readers import Timing, read
from streamkit.live.server import Server, Unusable
from streamkit.providers.keys import without_key

WAYS = ("direct", "streamkit", "proxy")


class Turn(NamedTuple):
    concurrency: int
    kind: str
    way: str


class Wave(NamedTuple):
    """Requests that began together. The times run until the last one has ended."""

    turn: Turn
    timings: list[Timing]
    seconds: float
    cpu_seconds: float


@dataclass
class Bench:
    server: Server
    max_tokens: int
    proxy: Server | None = None
    """Another way to the same model, which a plain client reads."""
    tools_refusal: str = ""
    """What the server said, if it takes requests only without tools."""

    def warm_up(self) -> None:
        """Finds out what the server accepts, and keeps one-time costs on both sides out of the figures."""
        first = self._try("direct", "prose")
        if first.status in (400, 422, 500, 501):  # as from vLLM or llama.cpp with tool calling switched off
            self.tools_refusal = first.failure
            first = self._try("direct", "prose")
        if first.failure and not first.pieces:
            raise Unusable(first.failure)
        self._try("streamkit", self._kinds[-1])
        if self.proxy:
            self._try("proxy", self._kinds[-1])

    def plan(self, requests: int, concurrencies: Iterable[int]) -> list[Turn]:
        """The order is ABBA or ABCCBA, so that a drift in the server's speed favours no way."""
        ways = WAYS if self.proxy else WAYS[:-1]
        return [
            Turn(concurrency, kind, way)
            for concurrency in sorted(set(concurrencies))
            for number in range(math.ceil(requests / concurrency))
            for kind in self._kinds
            for way in (ways[::-1] if number % 2 else ways)
        ]

    def run(self, plan: Iterable[Turn]) -> Iterator[Wave]:
        return (asyncio.run(self._send(turn, self._request(turn.kind, self.max_tokens))) for turn in plan)

    @property
    def _kinds(self) -> tuple[str, ...]:
        return ("prose",) if self.tools_refusal else ("prose", "call")

    def _request(self, kind: str, max_tokens: int) -> Json:
        request = chat_request(kind, self.server.model, max_tokens, tools=not self.tools_refusal)
        return request | self.server.without_thinking

    def _try(self, way: str, kind: str) -> Timing:
        request = self._request(kind, min(self.max_tokens, 32))
        return asyncio.run(self._send(Turn(1, kind, way), request)).timings[0]

    async def _send(self, turn: Turn, request: Json) -> Wave:
        server = self.proxy if self.proxy and turn.way == "proxy" else self.server
        # A new client, so that no way inherits another's connections.
        async with httpx.AsyncClient(**server.http_options()) as client:
            start, cpu = time.perf_counter(), time.thread_time()
            timings = await asyncio.gather(*(read(turn.way, client, request) for _ in range(turn.concurrency)))
            wave = Wave(turn, timings, time.perf_counter() - start, time.thread_time() - cpu)
        for timing in timings:
            timing.failure = without_key(timing.failure, self.server.key)
        return wave
