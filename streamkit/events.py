"""What a stream is made of. The set is open: let events that you do not know pass."""

import re
import secrets
import string
from typing import Any, Self

import msgspec
from msgspec import Struct

from streamkit.errors import FILTER, TOKEN_LIMIT, StreamError
from streamkit.jsontext import Json, dump, load_object

_TOKEN_LIMIT = re.compile(r"length|max_\w*tokens|context_window", re.IGNORECASE)
_FILTER = re.compile(r"content_filter|safety|recitation|prohibited|blocklist|sensitive|guardrail", re.IGNORECASE)
_ID_ALPHABET = string.ascii_letters + string.digits


class Event(Struct, frozen=True, kw_only=True):
    choice: int = 0
    """Which of a request's `n` answers this belongs to."""

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. Events are frozen, so this is how a stage edits one."""
        return msgspec.structs.replace(self, **changes)


class Text(Event, frozen=True, gc=False):
    """A piece of the answer."""

    text: str


class Reasoning(Event, frozen=True, gc=False):
    """A piece of the model's thinking."""

    text: str


class ToolCallDelta(Event, frozen=True):
    """A preview of a call that the server is still sending. Show it; never act on it."""

    id: str
    name: str
    arguments: str
    """The next piece of the arguments, as it came."""


def new_call_id() -> str:
    # Nine letters or digits is the one form that Mistral's templates accept.
    return "".join(secrets.choice(_ID_ALPHABET) for _ in range(9))


class ToolCall(Event, frozen=True):
    """A whole call. It leaves only after the step has ended well."""

    name: str
    arguments: Json
    id: str = msgspec.field(default_factory=new_call_id)
    raw: str = ""
    """The arguments as text: the model's own bytes, or what repair made of them. It may be empty."""
    extra: Json = {}
    """The call's other fields, such as Gemini's thought signature."""
    recovered: bool = False
    """Whether it was written as text."""

    @classmethod
    def from_text(cls, name: str, raw: str, **fields: Any) -> Self:
        arguments = load_object(raw) if raw.strip() else {}
        return cls(name, {"INVALID_JSON": raw} if arguments is None else arguments, raw=raw, **fields)

    @property
    def broken(self) -> bool:
        """Whether `raw` is no JSON object. `arguments` is then `{"INVALID_JSON": raw}`."""
        return self.arguments == {"INVALID_JSON": self.raw}

    @property
    def arguments_json(self) -> str:
        """`arguments` as valid JSON, in the model's own bytes where they still say the same."""
        current = dump(self.arguments)
        return self.raw if dump(load_object(self.raw)) == current else current

    def replace(self, **changes: Any) -> Self:
        if "arguments" in changes:
            changes.setdefault("raw", "")
        return super().replace(**changes)


class Notice(Event, frozen=True):
    """What a stage changed, or saw and left alone."""

    kind: str
    message: str
    """The fault and its remedy. It goes to the log, so it holds none of the model's text."""
    original: str = ""


class Extra(Event, frozen=True):
    """Fields that streamkit carries without reading them: logprobs, refusals, citations, audio."""

    delta: Json = {}
    choice_fields: Json = {}
    chunk_fields: Json = {}


class Usage(Event, frozen=True):
    """The tokens of the whole response, with those of any regeneration. It comes at most once."""

    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    extra: Json = {}
    """The server's other counts, such as `prompt_tokens_details`."""


class Finish(Event, frozen=True):
    """The last event of a choice that ended well."""

    reason: str
    at_token_limit: bool = False
    """Whether usage reached the request's limit. Some servers hide that behind another reason."""

    @property
    def cut_by(self) -> str:
        """What stopped the model before it was done, in words; empty if it stopped by itself."""
        if _FILTER.search(self.reason):
            return FILTER
        return TOKEN_LIMIT if _TOKEN_LIMIT.search(self.reason) else ""


class Failure(Event, frozen=True):
    """Takes the place of `Finish` on its way through the stages. The caller gets the error raised."""

    error: StreamError


class Regenerate(Event, frozen=True):
    """Asks the driver to have the model write a call's arguments again."""

    tool: str
    broken: str
    schema: Json | None


class Regenerated(Event, frozen=True):
    """The answer to a `Regenerate`. Only the stage that asked sees it."""

    text: str = ""
    fault: str = ""
    """Why there is no text."""
