"""Ways in which models break a call's JSON while leaving it one reading."""

import json
from collections.abc import Callable
from typing import Any

from streamkit.jsontext import Json
from streamkit.testing.fuzzing.writers import FENCE, as_json


def _spelt(
    value: Any,
    *,
    key: Callable[[str], str] = as_json,
    text: Callable[[str], str] = as_json,
    comma: str = ", ",
    last: str = "",
) -> str:
    def joined(items: list[str]) -> str:
        return comma.join(items) + last if items else ""

    def spell(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + joined([f"{key(name)}: {spell(item)}" for name, item in value.items()]) + "}"
        if isinstance(value, list):
            return "[" + joined([spell(item) for item in value]) + "]"
        return text(value) if isinstance(value, str) else as_json(value)

    return spell(value)


def _with_raw_newlines(text: str) -> str:
    return '"' + "\n".join(as_json(line)[1:-1] for line in text.split("\n")) + '"'


def _without_last_brace(arguments: Json) -> str:
    """Only after a value that shows its own end."""
    is_finished = arguments and type(list(arguments.values())[-1]) not in (int, float)
    return as_json(arguments)[: -1 if is_finished else None]


DAMAGE: dict[str, Callable[[Json], str]] = {
    "trailing commas": lambda arguments: _spelt(arguments, last=","),
    "missing commas": lambda arguments: _spelt(arguments, comma="\n"),
    "comments": lambda arguments: _spelt(arguments, comma=", // next\n /* one */ "),
    "bare keys": lambda arguments: _spelt(arguments, key=lambda key: key if key.isidentifier() else as_json(key)),
    "raw newlines": lambda arguments: _spelt(arguments, text=_with_raw_newlines),
    "quote tokens": lambda arguments: _spelt(arguments, text=lambda text: f'<|"|>{text}<|"|>'),
    "Python": repr,
    "double encoding": lambda arguments: json.dumps(as_json(arguments)),
    "a fence": lambda arguments: f"{FENCE}json\n{as_json(arguments)}\n{FENCE}",
    "a spare brace": lambda arguments: as_json(arguments) + "}",
    "leaked markup": lambda arguments: as_json(arguments) + "\n</tool_call>",
    "{} first": lambda arguments: "{}" + as_json(arguments),
    "twice": lambda arguments: as_json(arguments) * 2,
    "no last brace": _without_last_brace,
}


def with_values_as_text(arguments: Json, schema: Json) -> Json:
    """Only where the schema rules a string out, or the text would be a value in its own right."""
    kinds = {key: inner.get("type") for key, inner in schema.get("properties", {}).items() if isinstance(inner, dict)}
    no_text = ("integer", "number", "boolean", "array", "object")
    return {key: as_json(value) if kinds.get(key) in no_text else value for key, value in arguments.items()}
