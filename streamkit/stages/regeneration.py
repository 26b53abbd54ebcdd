"""The request that has a model write a call's arguments again."""

import re

from streamkit.events import ToolCall
from streamkit.jsontext import Json, dump
from streamkit.profiles import Profile
from streamkit.request import Request

# These would bring another call, another shape or a cut answer, or are refused without the others.
_LEFT_OUT = frozenset(
    {"tools", "tool_choice", "parallel_tool_calls", "functions", "function_call", "n", "stop", "prediction"}
    | {"logprobs", "top_logprobs", "logprob_token_ids", "prompt_logprobs", "structured_outputs", "stream_options"}
    | {"modalities", "audio", "continue_final_message", "add_generation_prompt", "echo"}
)
# The first line has the words of vLLM's engines: xgrammar, llguidance and Outlines.
_GRAMMAR_FAULT = re.compile(
    r"grammar|guidance|unimplemented keys|unknown format|into a regex|regex uses unsupported|structural tag"
    r"|json schema conversion failed|invalid schema for response_format",
    re.IGNORECASE,
)


def refuses_schema(status: int | None, message: str) -> bool:
    """Whether a server's error says that its grammar engine cannot compile a schema of the request."""
    return status in (400, 422, 500) and bool(_GRAMMAR_FAULT.search(message))


def any_object_format(server: str) -> Json:
    """The `response_format` that asks `server` for a JSON object of any shape."""
    if server == "lmstudio":  # it refuses `json_object`
        return {"type": "json_schema", "json_schema": {"name": "object", "schema": {"type": "object"}}}
    return {"type": "json_object"}


def regeneration_body(
    request: Request, profile: Profile, call: ToolCall, schema: Json | None, *, enforced: bool = True
) -> Json:
    """It keeps the conversation, since the broken text alone may not hold what the model meant."""
    instruction = (
        f"Your arguments for the tool `{call.name}` are not valid JSON. "
        "Write them again as one complete JSON object with the values that you meant, and nothing else."
    )
    response_format = any_object_format(request.server)
    if schema is not None:
        instruction += f" The schema is {dump(schema)}"
    if schema is not None and enforced:
        # Without it vLLM lets Mistral write any object. Elsewhere it would narrow the schemas that are taken.
        strict = {"strict": True} if request.server in profile.strict_schemas_on else {}
        response_format = {"type": "json_schema", "json_schema": {"name": "arguments", "schema": schema, **strict}}
    body = {key: value for key, value in request.body.items() if key not in _LEFT_OUT}
    turns = [{"role": "assistant", "content": call.raw}, {"role": "user", "content": instruction}]
    return body | {"messages": [*request.messages, *turns], "response_format": response_format}
