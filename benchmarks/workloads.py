"""The streams that the benchmarks read, and how they are timed."""

import itertools
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from streamkit.testing import Reply

PROSE = (
    "The night train reaches the coast at 6:15, so sleep early. If it is late (snow does that), call the hotel.\n\n"
    "## Before you go\n\n- Book a **lower** berth\n- Print `route.pdf`, or open [the timetable](https://example.org/t)\n\n"
    "Fares rise when fewer than n < 4 seats are left. Check the platform twice, then find the dining car.\n\n"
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


def file_arguments(size: int) -> str:
    return json.dumps({"path": "a.md", "content": PROSE * size})


WORKLOADS: dict[str, Callable[[int], Reply]] = {
    "prose": lambda size: Reply(PROSE * size),
    "native call": lambda size: Reply(calls=[("write_file", file_arguments(size))]),
    "broken arguments": lambda size: Reply(calls=[("write_file", file_arguments(size)[:-1] + ",}")]),
    "call as text": lambda size: Reply(f'<tool_call>{{"name": "write_file", "arguments": {file_arguments(size)}}}'),
}


def parts_of(reply: Reply) -> list[bytes]:
    return reply._parts(REQUEST)


async def arriving(parts: list[bytes]) -> AsyncIterator[bytes]:
    for part in parts:
        yield part


async def best_seconds(rounds: int, *runs: Callable[[], Awaitable[object]]) -> list[float]:
    """CPU time, with the runs interleaved so that a busy machine slows them all alike."""
    times = [float("inf")] * len(runs)
    for _, (index, run) in itertools.product(range(rounds), enumerate(runs)):
        start = time.process_time()
        await run()
        times[index] = min(times[index], time.process_time() - start)
    return times
