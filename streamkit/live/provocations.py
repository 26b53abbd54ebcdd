"""Requests that tempt a model into each kind of fault."""

import json
import random
from collections.abc import Iterator
from itertools import cycle

from streamkit.jsontext import Json

_TEXT = {"type": "string"}
_SCHEMAS: dict[str, tuple[str, Json]] = {
    "get_weather": ("Get the weather in a city", {"city": _TEXT, "days": {"type": "integer"}}),
    "write_file": ("Save text to a file", {"path": _TEXT, "content": _TEXT}),
    "search": ("Search the documents", {"query": _TEXT, "tags": {"type": "array", "items": _TEXT}}),
}
TOOLS: list[Json] = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": description,
            "parameters": {"type": "object", "properties": properties, "required": list(properties)[:1]},
        },
    }
    for name, (description, properties) in _SCHEMAS.items()
]
_TASKS = {
    "quotes": """Save this to reply.txt: He said "it's fine" and left.""",
    "backslashes": r"Search for the exact pattern \d+\.\w+ with the tag logs.",
    "a path": r"Save the word done to C:\Users\tom\new\notes.txt.",
    "code": 'Save a two-line Python program that prints "hi" to hi.py.',
    "nesting": 'Save the JSON {"a": [1, {"b": null}]} to config.json.',
    "two tools": "Get the weather in Oslo, and search the documents for ferries.",
}
# Temperature and token limit.
_SETTINGS = ((0.0, 200), (1.3, 200), (0.7, 16), (1.6, 200))


def _step(name: str, arguments: Json, text: str, result: str, call_id: str) -> list[Json]:
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    step = {"role": "assistant", "content": text, "tool_calls": [call]}
    return [step, {"role": "tool", "tool_call_id": call_id, "content": result}]


# A small model needs to see one call before it writes one.
_EXAMPLE = [
    {"role": "user", "content": "Save hi to a.txt."},
    *_step("write_file", {"path": "a.txt", "content": "hi"}, "", "Saved.", "example01"),
]
_SAID_TWICE = [
    {"role": "user", "content": "What is the weather in Lyon? Say what you do first."},
    *(
        message
        for call_id in ("example01", "example02")
        for message in _step("get_weather", {"city": "Lyon"}, "I will look up the weather now.", "18 degrees", call_id)
    ),
]


def provocations(model: str, seed: int) -> Iterator[tuple[str, Json]]:
    """An endless round of names with their requests."""
    # Mistral refuses a question that follows a tool's result directly.
    example = [*_EXAMPLE, {"role": "assistant", "content": "Saved."}]
    tasks = {name: [*example, {"role": "user", "content": task}] for name, task in _TASKS.items()}
    seeds = random.Random(seed)
    # Seven tasks and four settings, so each pair comes once in 28 requests.
    for (name, messages), (temperature, limit) in zip(
        cycle((tasks | {"a repeat": _SAID_TWICE}).items()), cycle(_SETTINGS)
    ):
        body = {"model": model, "messages": messages, "tools": TOOLS, "temperature": temperature, "max_tokens": limit}
        yield name, body | {"seed": seeds.randrange(2**31), "stream": True, "stream_options": {"include_usage": True}}
