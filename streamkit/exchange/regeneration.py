"""The request that has a model write a call's arguments again."""

from streamkit.events import Regenerate, Usage
from streamkit.jsontext import Json, as_dict, dump
from streamkit.request import Request

# These would bring another call, another shape or a cut answer.
_LEFT_OUT = frozenset(
    {"tools", "tool_choice", "parallel_tool_calls", "functions", "function_call", "n", "stop", "prediction"}
    | {"logprobs", "top_logprobs", "structured_outputs", "stream_options", "modalities", "audio"}
    | {"continue_final_message", "add_generation_prompt", "echo"}
)


def regeneration_body(request: Request, wanted: Regenerate, *, with_usage: bool) -> Json:
    """It keeps the conversation, since the broken text alone may not hold what the model meant."""
    instruction = (
        f"Your arguments for the tool `{wanted.tool}` are not valid JSON. "
        "Write them again as one complete JSON object with the values that you meant, and nothing else."
    )
    response_format: Json = {"type": "json_object"}
    if wanted.schema is not None:
        instruction += f" The schema is {dump(wanted.schema)}"
        response_format = {
            "type": "json_schema",
            "json_schema": {"name": "arguments", "schema": wanted.schema},
        }
    body = {key: value for key, value in request.body.items() if key not in _LEFT_OUT}
    turns = [{"role": "assistant", "content": wanted.broken}, {"role": "user", "content": instruction}]
    body |= {"messages": [*request.messages, *turns], "response_format": response_format, "stream": True}
    return body | ({"stream_options": {"include_usage": True}} if with_usage else {})


def add_usage(first: Usage, second: Usage) -> Usage:
    return first.replace(
        prompt_tokens=first.prompt_tokens + second.prompt_tokens,
        completion_tokens=first.completion_tokens + second.completion_tokens,
        total_tokens=first.total_tokens + second.total_tokens,
        extra=_sum(first.extra, second.extra),
    )


def _sum(first: Json, second: Json) -> Json:
    total = second | first
    for key in first.keys() & second.keys():
        if isinstance(first[key], dict):
            total[key] = _sum(first[key], as_dict(second[key]))
        elif type(first[key]) in (int, float) and type(second[key]) in (int, float):
            total[key] = first[key] + second[key]
    return total
