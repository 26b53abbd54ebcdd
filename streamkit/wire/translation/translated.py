"""A client's request, with the chat request that stands for it or the reason why none can."""

from dataclasses import dataclass, field

from streamkit.errors import StreamError
from streamkit.events import Notice
from streamkit.jsontext import Json, as_str
from streamkit.request import sharing_tools
from streamkit.wire.api import Api
from streamkit.wire.translation.requests import refusal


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


def translate(api: Api, body: Json | None) -> Translated:
    if body is None:
        return Translated(api, {}, error=refusal("The request's body is not a JSON object."))
    body = sharing_tools(body)
    try:
        chat, notices = api.read(body)
    except StreamError as error:
        return Translated(api, body, error=error)
    return Translated(api, body, sharing_tools(chat), notices)
