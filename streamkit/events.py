"""What a stream is made of. The set is open: let events that you do not know pass."""

import re
import secrets
import string
from typing import Any, Self

import msgspec
from msgspec import Struct

from streamkit.jsontext import Json, dump, load_object

TOKEN_LIMIT, FILTER, STOP_STRING = "The token limit", "A content filter", "A stop string"

_TOKEN_LIMIT = re.compile(r"length|max_\w*tokens|context_window", re.IGNORECASE)
_FILTER = re.compile(r"content_filter|safety|recitation|prohibited|blocklist|sensitive|guardrail", re.IGNORECASE)
_DESCRIBES_OUTPUT = re.compile("reasoning|thinking|thought|signature|extra_content|token|provider_|index|channel")
_ID_ALPHABET = string.ascii_letters + string.digits


class Event(Struct, frozen=True, kw_only=True):
    """The base of all that passes through a pipeline. Events are frozen, and the set of types is open."""

    choice: int = 0
    """Which of a request's `n` answers this belongs to."""

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. Events are frozen, so this is how a stage edits one."""
        return msgspec.structs.replace(self, **changes)


class Text(Event, frozen=True, gc=False):
    """A piece of the answer, as `text`."""

    text: str


class Reasoning(Event, frozen=True, gc=False):
    """A piece of the model's thinking, as `text`."""

    text: str


class ToolCallDelta(Event, frozen=True):
    """A preview of a call that the server is still sending. Show it; never act on it."""

    id: str
    """The same in all the previews of one call."""
    name: str
    """The tool's, as far as it is known."""
    arguments: str
    """The next piece of the arguments, as it came."""


class CallPart(Event, frozen=True):
    """A piece of a call that leaves before its step has ended. The `ToolCall` with this id continues its pieces."""

    id: str
    name: str
    arguments: str


def new_call_id() -> str:
    # Nine letters or digits is the one form that Mistral's templates accept.
    return "".join(secrets.choice(_ID_ALPHABET) for _ in range(9))


class ToolCall(Event, frozen=True):
    """A whole call. It leaves only after the step has ended well."""

    name: str
    """The tool's."""
    arguments: Json
    """The values, parsed."""
    id: str = msgspec.field(default_factory=new_call_id)
    """The server's, or else a new one of nine letters and digits."""
    raw: str = ""
    """The arguments as text: the model's own bytes, or what repair made of them. It may be empty."""
    extra: Json = {}
    """The call's other fields, such as Gemini's thought signature."""
    recovered: bool = False
    """Whether it was written as text."""

    @classmethod
    def from_text(cls, name: str, raw: str, **fields: Any) -> Self:
        """A call whose arguments are read from JSON text, without repair."""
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
    """What programs read, such as `text_call`. Later releases may add kinds."""
    message: str
    """The fault and its remedy. It goes to the log, so it holds none of the model's text."""
    original: str = ""
    """The model's text that it is about. It may be private."""


class Extra(Event, frozen=True):
    """Fields that streamkit carries without reading them: logprobs, refusals, citations, audio."""

    delta: Json = {}
    """Those of the choice's `delta`."""
    choice_fields: Json = {}
    """Those of the choice, such as `logprobs`."""
    chunk_fields: Json = {}
    """Those at the top of the chunk."""

    @property
    def output_fields(self) -> frozenset[str]:
        """The names in `delta` that hold output, as `refusal` does, and do not merely describe it."""
        return frozenset(name for name in self.delta if not _DESCRIBES_OUTPUT.search(name))


class Usage(Event, frozen=True):
    """The response's `prompt_tokens`, `completion_tokens` and `total_tokens`. It comes at most once.

    After a second try, `completion_tokens` is the sum of both. `prompt_tokens` stays the size of one prompt, since
    agents read the size of their context from it.
    """

    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    extra: Json = {}
    """The server's other counts, such as `prompt_tokens_details`."""


class Finish(Event, frozen=True):
    """The last event of a choice that ended well."""

    reason: str
    """As in the API, such as `stop`, `length` or `tool_calls`."""
    at_token_limit: bool = False
    """Whether usage reached the request's limit. Some servers hide that behind another reason."""
    stop_string: str = ""
    """The stop string that ended the step, where the server says so."""

    @property
    def cut_by(self) -> str:
        """What stopped the model before it was done, in words; empty if it stopped by itself."""
        if _FILTER.search(self.reason):
            return FILTER
        return TOKEN_LIMIT if _TOKEN_LIMIT.search(self.reason) else ""


class SecondTry(Event, frozen=True):
    """Objects to the step in mid-stream, as a `Fault` does in a review.

    The step's calls, and any text that follows this event, wait. They leave only if the second try fails too.
    """

    cause: str
    """What was wrong, as a sentence for the log."""
    message: str = ""
    """What to tell the model, as a user message after the step's text. Without one, the same request is sent."""


class Step(Struct, frozen=True, kw_only=True):
    """One model response, whole: what `.result()` returns, and what a `StreamError` had received."""

    text: str
    """The answer, without any markup that was taken out of it."""
    reasoning: str
    """The model's thinking, or an empty string."""
    calls: tuple[ToolCall, ...]
    """In the model's order. A step that failed has none."""
    notices: tuple[Notice, ...]
    """What was changed, or seen and left alone."""
    finish_reason: str | None
    """As in `Finish`, or None if the step has not ended well."""
    usage: Usage | None
    """None if the server sent none."""
    message: Json
    """The assistant message to append to the history."""
