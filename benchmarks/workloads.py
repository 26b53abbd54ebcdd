"""The streams that the benchmarks read."""

import json
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import httpx

from benchmarks.playback import BASE_URL
from streamkit.testing import Reply, ScriptedServer
from tests.support import after_step

CHAT = "chat/completions"
ENDINGS = {CHAT: b"data: [DONE]", "responses": b"event: response.completed", "messages": b"event: message_stop"}
"""What a whole stream ends with, on each route."""
PROSE = (
    "The night train reaches the coast at 6:15, so sleep early. If it is late (snow does that), call the hotel.\n\n"
    "## Before you go\n\n- Book a **lower** berth\n- Print `route.pdf`, or open [the timetable](https://example.org/t)\n\n"
    "Fares rise when fewer than n < 4 seats are left. Check the platform twice, then find the dining car.\n\n"
)
CODE = (
    "```python\ndef cheapest(fares: dict[str, list[int]], limit: int = 90) -> str | None:\n"
    "    offers = {name: min(prices) for name, prices in fares.items() if prices[0] < limit}\n"
    '    print(f"<td>{len(offers)}</td>", {"name": "fares", "ok": True})\n'
    "    return min(offers, key=offers.get, default=None)\n```\n\n"
)
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": properties}}}
    for name, properties in {
        "get_weather": {"city": {"type": "string"}, "days": {"type": "integer"}},
        "search_docs": {"query": {"type": "string"}},
        "read_file": {"path": {"type": "string"}},
        "write_file": {"path": {"type": "string"}, "content": {"type": "string"}},
    }.items()
]
REQUEST = {
    "model": "google/gemma-4-31B-it",
    "stream": True,
    "tools": TOOLS,
    "messages": [{"role": "user", "content": "Go."}],
}


def request_on(route: str, prompt: str = "Go.") -> dict:
    """`REQUEST` as a client of that route writes it."""
    request = REQUEST | {"messages": [{"role": "user", "content": prompt}]}
    functions = [tool["function"] for tool in TOOLS]
    if route == "responses":
        request["input"] = request.pop("messages")
        request["tools"] = [{"type": "function", **function} for function in functions]
    elif route == "messages":
        request["tools"] = [{"name": tool["name"], "input_schema": tool["parameters"]} for tool in functions]
    return request


def copies(text: str, size: int) -> str:
    """They are numbered, or `CatchLoops` would see a loop and then stop looking."""
    return "".join(f"Part {number}:\n\n{text}" for number in range(size))


def file_arguments(size: int) -> str:
    return json.dumps({"path": "a.md", "content": copies(PROSE, size)})


REPLIES: dict[str, Callable[[int], Reply]] = {
    "prose": lambda size: Reply(copies(PROSE, size)),
    "code": lambda size: Reply(copies(CODE, size)),
    "native call": lambda size: Reply(calls=[("write_file", file_arguments(size))]),
    "call as text": lambda size: Reply(f'<tool_call>{{"name": "write_file", "arguments": {file_arguments(size)}}}'),
    "broken arguments": lambda size: Reply(calls=[("write_file", file_arguments(size)[:-1] + ",}")]),
    "repeated step": lambda size: Reply(f"{copies(PROSE, size)}The file is saved."),
}
SIZE = 25  # about 2,000 chunks, so that what a request costs once hardly shows


class Workload(NamedTuple):
    request: dict
    parts: list[bytes]
    """One event for each read."""


@cache
def workload(name: str, size: int = SIZE) -> Workload:
    request = REQUEST | after_step(copies(PROSE, size)) if name == "repeated step" else REQUEST
    http = httpx.Client(transport=ScriptedServer(REPLIES[name](size)))
    with http.stream("POST", f"{BASE_URL}/chat/completions", json=request) as response:
        return Workload(request, list(response.iter_raw()))
