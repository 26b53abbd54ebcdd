"""Checks a client's request, and gathers the fields of the chat request that stands for it."""

from typing import Any, TypeVar

import msgspec

from streamkit.errors import StreamError
from streamkit.events import Notice
from streamkit.jsontext import Json

T = TypeVar("T")

_DEEPEST = 200
_LONGEST_QUOTE = 300
# Open servers take these on every route, and clients send them as `extra_body`.
_SERVER_FIELDS = (
    *("frequency_penalty", "logit_bias", "min_p", "presence_penalty", "repeat_penalty", "repetition_penalty", "top_k"),
    *("min_tokens", "seed", "skip_special_tokens", "stop", "stop_token_ids", "thinking_token_budget"),
    *("cache_salt", "chat_template_kwargs", "priority", "structured_outputs", "vllm_xargs"),
)


def refusal(cause: str, remedy: str = "Correct the request.") -> StreamError:
    """The error for a request that is not sent on."""
    return StreamError(cause, kind="request", remedy=remedy, status=400)


def needs_state(what: str, remedy: str = "Send the whole history with each request.") -> StreamError:
    """The error for a request that refers to something on the server."""
    return refusal(f"{what} refers to stored state that neither streamkit nor the server has.", remedy)


class NeedsBuiltInTool(StreamError):
    """The request has no meaning without a tool that only the API's vendor can run or describe."""

    def __init__(self, types: list[str]) -> None:
        super().__init__(
            f"The request depends on a built-in tool that the server does not have: {_listed(types)}.",
            kind="request",
            remedy="Declare a function that the client runs, or use a server that has the tool.",
            status=400,
        )


def quoted(name: str) -> str:
    """A client's word, made fit for a message."""
    return repr(name[:100])


def _listed(names: list[str]) -> str:
    return ", ".join(map(quoted, dict.fromkeys(names)))[:_LONGEST_QUOTE]


def shaped(body: Json, shape: type[T]) -> T:
    """The request as `shape`. Unknown fields are ignored, and unknown content is refused."""
    try:
        return msgspec.convert(body, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        fault, at, path = str(error).rpartition(" - at ")
        cause = fault[:_LONGEST_QUOTE] + at + path[:_LONGEST_QUOTE]
        raise refusal(f"The request cannot be translated to chat completions: {cause}.") from error


def require_shallow(body: Json) -> None:
    """Whatever reads or writes the request later does so by recursion."""
    level: list[Any] = [body]
    for _ in range(_DEEPEST):
        values = (value for held in level for value in (held.values() if isinstance(held, dict) else held))
        level = [value for value in values if isinstance(value, (dict, list))]
        if not level:
            return
    raise refusal(f"The request is nested more than {_DEEPEST} levels deep.")


def given(**fields: Any) -> Json:
    """The fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


def chat_request(body: Json, *, stream: bool | None, **fields: Any) -> Json:
    """`fields`, with those that the client meant for the server itself."""
    streaming = {"stream": True, "stream_options": {"include_usage": True}} if stream else {"stream": False}
    return {name: body[name] for name in _SERVER_FIELDS if name in body} | given(**fields) | streaming


def function(name: str, description: str | None, parameters: Json | None, strict: bool | None = None) -> Json:
    """A chat tool. Some templates fail on one that has no description or no parameters."""
    parameters = parameters or {"type": "object", "properties": {}}
    fields = given(name=name, description=description or "", parameters=parameters, strict=strict or None)
    return {"type": "function", "function": fields}


def tool_fields(
    tools: list[Json], built_in: list[str], choice: str | None, named: str | None, parallel: bool | None
) -> Json:
    """`built_in` are the types of the tools that are left out, and `named` is the tool that must be called."""
    if built_in and not tools and choice != "none":
        raise NeedsBuiltInTool(built_in)
    if named is not None and not any(tool["function"]["name"] == named for tool in tools):
        raise refusal(f"`tool_choice` names {quoted(named)}, which is not among the tools that the client runs.")
    if not tools and choice == "required":
        raise refusal("`tool_choice` demands a call, but the request has no tool that the client runs.")
    if not tools:  # servers refuse a choice among none
        return {}
    forced = None if named is None else {"type": "function", "function": {"name": named}}
    return given(tools=tools, tool_choice=forced or choice, parallel_tool_calls=parallel)


def dropped_tools(types: list[str]) -> list[Notice]:
    """The notice for tools that only the API's vendor can run or describe, if there are any."""
    if not types:
        return []
    message = (
        f"The server has no built-in tools, so these were left out: {_listed(types)}. Turn them off in the client."
    )
    return [Notice("dropped_tool", message, ", ".join(types))]


def dropped_fields(**fields: object) -> list[Notice]:
    """A notice for each of these fields that asks for something."""
    return [
        Notice(
            "dropped_field", f"`{name}` is not translated to chat completions, and had no effect. Leave it out.", name
        )
        for name, value in fields.items()
        if value
    ]
