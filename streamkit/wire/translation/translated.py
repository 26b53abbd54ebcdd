"""A client's request, with the chat request that stands for it or the reason why none can."""

from dataclasses import dataclass, field

import msgspec

from streamkit.digits import exact_float
from streamkit.errors import StreamError
from streamkit.events import Notice
from streamkit.jsontext import Json, as_str
from streamkit.request import sharing_tools
from streamkit.wire.api import Api
from streamkit.wire.translation.requests import refusal

_decode_exactly = msgspec.json.Decoder(float_hook=exact_float).decode


@dataclass(frozen=True, slots=True)
class Translated:
    api: Api
    body: Json
    chat: Json = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    """One for each thing that the chat request lacks."""
    error: StreamError | None = None

    @property
    def model(self) -> str:
        return as_str(self.body.get("model"))


def translate(api: Api, body: Json | None, content: bytes = b"") -> Translated:
    """`content` is the body as it was sent, if that is at hand."""
    if body is None:
        return Translated(api, {}, error=refusal("The request's body is not a JSON object."))
    body = sharing_tools(body)
    try:
        chat, notices = api.read(_with_exact_history(body, content))
    except StreamError as error:
        return Translated(api, body, error=error)
    return Translated(api, body, sharing_tools(chat), notices)


def _with_exact_history(body: Json, content: bytes) -> Json:
    """Messages holds a past call's arguments as an object, whose numbers the model should see as it wrote them."""
    if "messages" not in body or b'"tool_use"' not in content:
        return body
    try:
        return body | {"messages": _decode_exactly(content)["messages"]}
    except (ValueError, RecursionError):
        return body
