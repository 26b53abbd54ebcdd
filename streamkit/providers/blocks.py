"""What Claude's Messages API and Bedrock's Converse have in common: turns of blocks in, and block events out."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from streamkit.jsontext import Json, as_list, dump_bytes
from streamkit.request import SYSTEM_ROLES, text_of
from streamkit.wire.framing import framed

AWS_STATUS = {"throttlingException": 429, "validationException": 400, "serviceUnavailableException": 503}
"""For the exceptions that Bedrock sends inside a stream."""

_DATA_URL = re.compile(r"data:([\w/+.-]+);base64,(.*)", re.DOTALL)
# Other reasons pass as they are, and `SurfaceErrors` knows the failing ones.
_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
    "content_filtered": "content_filter",
    "guardrail_intervened": "content_filter",
}


def system_text(messages: list[Json]) -> str:
    return "\n\n".join(text_of(message) for message in messages if message["role"] in SYSTEM_ROLES)


def turns(messages: list[Json], blocks_of: Callable[[Json], Iterator[Json]]) -> list[Json]:
    """Roles must alternate, a tool's result is the user's, and no turn may be empty."""
    spoken = [(m["role"] == "assistant", list(blocks_of(m))) for m in messages if m["role"] not in SYSTEM_ROLES]
    groups = groupby((pair for pair in spoken if pair[1]), lambda pair: pair[0])
    return [
        {"role": "assistant" if is_own else "user", "content": [block for _, blocks in group for block in blocks]}
        for is_own, group in groups
    ]


def parts_of(message: Json) -> Iterator[tuple[str, str]]:
    """Each part's media type with its data: `text` with words, `url` with an image's address, or else base64."""
    content = message.get("content")
    parts: list[Json] = [{"text": content}] if isinstance(content, str) else as_list(content)
    for part in parts:
        if "text" in part:
            if part["text"].strip():  # These APIs refuse a blank text.
                yield "text", part["text"]
        elif not (url := part.get("image_url", {}).get("url") or part.get("file", {}).get("file_data")):
            raise ValueError(f"This provider takes text, images and PDFs, but no part of type {part.get('type')!r}.")
        else:
            yield (found[1], found[2]) if (found := _DATA_URL.fullmatch(url)) else ("url", url)


def plain_id(call_id: str) -> str:
    """Another model's ids, such as `functions.tide:0`, would be refused."""
    return re.sub(r"[^\w-]", "_", call_id, flags=re.ASCII)


def as_list_of_text(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


def delta_event(**delta: object) -> bytes:
    return framed(dump_bytes({"choices": [{"index": 0, "delta": delta}]}))


def call_event(index: int, arguments: str = "", **head: str) -> bytes:
    function = {"arguments": arguments} | ({"name": head["name"]} if head else {})
    return delta_event(tool_calls=[{"index": index, "function": function} | ({"id": head["id"]} if head else {})])


def finish_event(reason: str) -> bytes:
    return framed(dump_bytes({"choices": [{"index": 0, "delta": {}, "finish_reason": _REASONS.get(reason, reason)}]}))


def usage_event(fresh: int, cached: int, cache_written: int, output: int, reasoning: int = 0) -> bytes:
    """Both APIs count the cache apart, where chat completions include it in the prompt."""
    prompt = fresh + cached + cache_written
    usage = {
        "prompt_tokens": prompt,
        "completion_tokens": output,
        "total_tokens": prompt + output,
        "prompt_tokens_details": {"cached_tokens": cached, "cache_write_tokens": cache_written},
        "completion_tokens_details": {"reasoning_tokens": reasoning},
    }
    return framed(dump_bytes({"choices": [], "usage": usage}))


def error_event(message: str, status: int) -> bytes:
    return framed(dump_bytes({"error": {"message": message, "code": status}}))
