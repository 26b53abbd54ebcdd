"""Strict chunks to the body of a response that is not streamed."""

import json
from contextlib import suppress
from typing import Any

from streamkit.jsontext import Json, dump_bytes, merge
from streamkit.wire.chat.strict import is_strict, make_strict


def completion_body(chunks: list[Json], original: bytes) -> bytes:
    """`original` itself, if that already says the same."""
    completion = _completion(chunks)
    with suppress(ValueError, RecursionError):
        own = json.loads(original)
        if _filled(own) == _filled(completion):
            return original if is_strict(original) else dump_bytes(make_strict(own))
    return dump_bytes(completion)


def _completion(chunks: list[Json]) -> Json:
    completion: Json = {}
    choices: dict[int, Json] = {}
    words: dict[tuple[int, str], list[str]] = {}
    for chunk in chunks:
        for part in chunk.pop("choices"):
            index, delta = part["index"], part.pop("delta")
            choice = choices.setdefault(index, {"index": index, "message": {"role": "assistant", "content": None}})
            for call in delta.get("tool_calls", ()):
                del call["index"]
            for key in [key for key, value in delta.items() if isinstance(value, str)]:
                words.setdefault((index, key), []).append(delta.pop(key))
            merge(choice["message"], delta, join_text=True)
            merge(choice, part)
        merge(completion, chunk)
    for (index, key), pieces in words.items():
        choices[index]["message"][key] = "".join(pieces)
    return completion | {"object": "chat.completion", "choices": [choices[index] for index in sorted(choices)]}


def _filled(value: Any) -> Any:
    """Absent, null and empty fields all mean the same."""
    if isinstance(value, dict):
        return {key: _filled(item) for key, item in value.items() if item not in (None, "", [], {})}
    return [_filled(item) for item in value] if isinstance(value, list) else value
