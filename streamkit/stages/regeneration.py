"""The request that has a model write a call's arguments again."""

from streamkit.events import ToolCall
from streamkit.jsontext import Json, dump
from streamkit.request import Request

# These would bring another call, another shape or a cut answer.
_LEFT_OUT = frozenset(
    {"tools", "tool_choice", "parallel_tool_calls", "functions", "function_call", "n", "stop", "prediction"}
    | {"logprobs", "top_logprobs", "structured_outputs", "stream_options", "modalities", "audio"}
    | {"continue_final_message", "add_generation_prompt", "echo"}
)


def regeneration_body(request: Request, call: ToolCall, schema: Json | None) -> Json:
    """It keeps the conversation, since the broken text alone may not hold what the model meant."""
    instruction = (
        f"Your arguments for the tool `{call.name}` are not valid JSON. "
        "Write them again as one complete JSON object with the values that you meant, and nothing else."
    )
    response_format: Json = {"type": "json_object"}
    if schema is not None:
        instruction += f" The schema is {dump(schema)}"
        response_format = {
            "type": "json_schema",
            "json_schema": {"name": "arguments", "schema": schema},
        }
    body = {key: value for key, value in request.body.items() if key not in _LEFT_OUT}
    turns = [{"role": "assistant", "content": call.raw}, {"role": "user", "content": instruction}]
    return body | {"messages": [*request.messages, *turns], "response_format": response_format}
