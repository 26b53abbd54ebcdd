"""The `response_format` that `Client.extract` asks for, and what it asks for where a server refuses that."""

from streamkit.fitting import Remedy
from streamkit.jsontext import Json, as_dict, dump
from streamkit.request import Request


def any_object_format(server: str) -> Json:
    """The `response_format` that asks `server` for a JSON object of any shape."""
    if server == "lmstudio":  # It refuses `json_object`.
        return {"type": "json_schema", "json_schema": {"name": "object", "schema": {"type": "object"}}}
    return {"type": "json_object"}


def _format_of(request: Request) -> str:
    return dump(request.body.get("response_format"))


def _without_schema(request: Request, refused: str) -> Request:
    if _format_of(request) != refused:
        return request
    # To ask for any object would forbid the array that a `set` needs.
    is_object = as_dict(request.answer_schema).get("type") == "object"
    return request.replace(response_format=any_object_format(request.server) if is_object else None)


SCHEMA_ONLY_IN_PROMPT = Remedy(
    name="answer_schema",
    # The first line has the words of vLLM's engines: xgrammar, llguidance and Outlines.
    wording=(
        r"(?i)grammar|guidance|unimplemented keys|unknown format|into a regex|regex uses unsupported|structural tag"
        r"|json schema conversion failed|invalid schema for response_format"
    ),
    learn=lambda _, request: {"refused": _format_of(request)},
    change=_without_schema,
    notice="the server is no longer asked to enforce the answer's schema, which the prompt describes",
    cure="Use a simpler type, or another grammar engine on the server.",
)
"""Only for a schema of the client's own making, since it validates the answer itself."""
