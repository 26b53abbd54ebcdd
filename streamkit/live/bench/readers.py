"""The two ways to read a response. Each notes when things reach the caller."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from time import perf_counter

import httpx

from streamkit.drivers.wrap import wrap
from streamkit.errors import StreamError, malformed
from streamkit.events import Reasoning, Text, ToolCall, Usage
from streamkit.jsontext import Json, load_object
from streamkit.live.bench.prompts import TOOL
from streamkit.live.server import unreachable
from streamkit.wire.failures import http_error


@dataclass(slots=True)
class Timing:
    """Times are in seconds since the request began."""

    start: float = field(default_factory=perf_counter)
    pieces: list[str] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    """When each piece of text or reasoning came."""
    call: float | None = None
    tokens: int | None = None
    """As the server counts them."""
    status: int = 0
    failure: str = ""

    def saw_text(self, piece: str) -> None:
        self.times.append(perf_counter() - self.start)
        self.pieces.append(piece)

    def saw_call(self, name: str, arguments: Json | None) -> None:
        if self.call is None and name == TOOL and arguments is not None:
            self.call = perf_counter() - self.start


async def read(way: str, client: httpx.AsyncClient, request: Json) -> Timing:
    timing = Timing()
    try:
        async with client.stream("POST", "chat/completions", json=request) as response:
            timing.status = response.status_code
            if not response.is_success:
                raise http_error(response.status_code, await response.aread())
            await (_wrapped(response, client, timing) if way == "streamkit" else _directly(response, timing))
    except StreamError as error:
        timing.failure = str(error)
    except httpx.RequestError as fault:
        timing.failure = unreachable(fault)
    return timing


async def _wrapped(response: httpx.Response, client: httpx.AsyncClient, timing: Timing) -> None:
    async with wrap(response, client=client) as events:
        async for event in events:
            if isinstance(event, Text | Reasoning):
                timing.saw_text(event.text)
            elif isinstance(event, ToolCall):
                timing.saw_call(event.name, event.arguments)
            elif isinstance(event, Usage):
                timing.tokens = event.completion_tokens


async def _directly(response: httpx.Response, timing: Timing) -> None:
    """The least that a client can do by hand: split the lines, and give each to `json.loads`."""
    plain, rest = _PlainClient(timing), b""
    async for part in response.aiter_bytes():
        *lines, rest = (rest + part).split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and (data := line[5:].strip()) not in (b"", b"[DONE]"):
                try:
                    plain.take(json.loads(data))
                except (ValueError, TypeError, AttributeError, RecursionError) as fault:
                    raise malformed("an event is not a chunk", data) from fault
    if not plain.is_finished:
        raise StreamError("The response is no event stream, or ended with no finish reason.", kind="incomplete")


class _PlainClient:
    def __init__(self, timing: Timing) -> None:
        self.is_finished = False
        self._timing = timing
        self._calls: defaultdict[object, dict[str, str]] = defaultdict(lambda: {"name": "", "arguments": ""})

    def take(self, chunk: Json) -> None:
        if error := chunk.get("error"):
            raise StreamError(f"The server sent an error: {str(error)[:300]}", kind="upstream")
        if (usage := chunk.get("usage")) and isinstance(tokens := usage.get("completion_tokens"), int):
            self._timing.tokens = tokens
        for choice in chunk.get("choices") or ():
            delta = choice.get("delta") or {}
            if piece := delta.get("content") or delta.get("reasoning") or delta.get("reasoning_content"):
                self._timing.saw_text(str(piece))
            for fragment in delta.get("tool_calls") or ():
                call = self._calls[fragment.get("index")]
                for part in call:
                    call[part] += (fragment.get("function") or {}).get(part) or ""
            if choice.get("finish_reason"):
                self.is_finished = True
                for call in self._calls.values():
                    self._timing.saw_call(call["name"], load_object(call["arguments"]))
