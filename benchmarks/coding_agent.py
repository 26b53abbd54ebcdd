"""A coding agent's request, late in a session: 400 KB of history and 100 tools."""

import json
from itertools import count

from benchmarks.workloads import CODE, PROSE, REQUEST

HISTORY_BYTES, TOOL_COUNT = 400_000, 100


def _tool(number: int) -> dict:
    kinds = ("string", "integer", "boolean", "string", "number", "string")
    properties = {
        f"option_{place}": {"type": kind, "description": f"Says how tool {number} treats the files that it finds."}
        for place, kind in enumerate(kinds)
    }
    parameters = {"type": "object", "properties": properties, "required": ["option_0"]}
    return {"type": "function", "function": {"name": f"tool_{number}", "description": PROSE, "parameters": parameters}}


def _step(number: int) -> list[dict]:
    function = {"name": "read_file", "arguments": json.dumps({"path": f"src/part_{number}.py"})}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": f"Next I read part {number}.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": f"# Part {number} → fares\n{CODE * 12}"},
    ]


def agent_request(task: str = "Fix the failing test.") -> dict:
    messages = [{"role": "system", "content": PROSE * 30}, {"role": "user", "content": task}]
    numbers = count()
    while len(json.dumps(messages)) < HISTORY_BYTES:
        messages += _step(next(numbers))
    tools = [*REQUEST["tools"], *map(_tool, range(TOOL_COUNT - len(REQUEST["tools"])))]
    return REQUEST | {"messages": messages, "tools": tools}
