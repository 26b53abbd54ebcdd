"""One model response, whole."""

from msgspec import Struct

from streamkit.events import Notice, ToolCall, Usage
from streamkit.jsontext import Json


class Step(Struct, frozen=True, kw_only=True):
    """What `.result()` returns, and what a `StreamError` had received."""

    text: str
    reasoning: str
    calls: tuple[ToolCall, ...]
    notices: tuple[Notice, ...]
    finish_reason: str | None
    usage: Usage | None
    message: Json
    """The assistant message to append to the history."""
