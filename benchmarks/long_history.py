"""What a healthy call costs after a history of 1 MB that names its tool on every tenth line.

A call that is read from text is compared with the history, in case the model only copies it from there.
"""

import json
import time
from collections.abc import Callable

import httpx

import streamkit
from benchmarks.contenders import URL
from benchmarks.page import median_and_range, table
from benchmarks.workloads import REQUEST
from streamkit.testing import Reply
from streamkit.testing.replies import parts_of

STEPS, LINES, ROUNDS = 180, 100, 5
ARGUMENTS = '{"path": "conf/harbour.toml"}'
ANSWERS = {
    "A native call": Reply(calls=[("read_file", ARGUMENTS)]),
    "A call written as text": Reply(f'<tool_call>{{"name": "read_file", "arguments": {ARGUMENTS}}}</tool_call>'),
}


def _line(step: int, number: int) -> str:
    if number % 10:
        return f'{number:4}\tvalue_{number} = compute(items[{step}], "key {number}")  # a step'
    return f'{number:4}\tdata = read_file("conf/{step}/{number}.toml")'


def _request() -> bytes:
    messages = [{"role": "user", "content": "Why does conf/harbour.toml not load?"}]
    for step in range(STEPS):
        function = {"name": "search_docs", "arguments": json.dumps({"query": f"part {step}"})}
        call = {"id": f"call_{step}", "type": "function", "function": function}
        listing = "\n".join(_line(step, number) for number in range(LINES))
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": listing})
    return json.dumps(REQUEST | {"model": "m", "messages": messages}).encode()


def _least_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def ratios_to_parsing(reply: Reply, laps: int) -> list[float]:
    content, parts = _request(), parts_of(reply, REQUEST)
    server = httpx.MockTransport(lambda _: httpx.Response(200, content=iter(parts)))
    with httpx.Client(transport=streamkit.Transport(server)) as client:

        def ask() -> None:
            assert b'"finish_reason":"tool_calls"' in client.post(URL, content=content).content

        return [_least_seconds(ask) / _least_seconds(lambda: json.loads(content)) for _ in range(laps)]


def long_history(laps: int) -> str:
    rows = ([name, median_and_range(ratios_to_parsing(reply, laps), ".1f")] for name, reply in ANSWERS.items())
    return table(["Answer", "The whole request ÷ `json.loads`"], rows)
