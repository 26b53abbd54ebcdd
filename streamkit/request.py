"""A typed view of a chat request, which never trusts its shape."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import msgspec

from streamkit.jsontext import Json, as_dict, as_list, as_str, dump_bytes
from streamkit.tool_names import Tools

__all__ = ["SYSTEM_ROLES", "Request", "Tools", "chat_body", "text_of"]

SYSTEM_ROLES = ("system", "developer")

_LONGEST_SHARED_TOOLS = 256 * 1024
_parsed = lru_cache(maxsize=16)(msgspec.json.decode)
# msgspec reads a large request twice as fast as `json` does, and writes it ten times as fast. But it refuses half a
# surrogate pair and writes NaN as null, so `json` stands behind it, and what it writes is read back.
_BEYOND_MSGSPEC = (ValueError, TypeError, RecursionError, msgspec.MsgspecError)


class Request:
    """The request that a response answers. `body` is empty when that is not known."""

    def __init__(self, body: Mapping[str, Any] | None = None, *, server: str = "", content: bytes = b"") -> None:
        self.content = content
        """The body's bytes, if they are the client's own."""
        self._earlier: Request | None = None
        self.server = server
        """The server's software, such as `vllm`, where that is known."""
        self.gives_token_ids = False
        """Whether that server is known to send the ids of the tokens that the model wrote, if it is asked to."""
        self.body: Json = _plain(body or {})
        """The request's JSON. Change it only through `replace`."""
        self.model = as_str(self.body.get("model"))
        """The model's name, or an empty string."""
        self.messages = [as_dict(message) for message in as_list(self.body.get("messages"))]
        """The history, as dicts."""

    def replace(self, **fields: Any) -> "Request":
        """A copy with some fields of the body changed. A field that is None is left out."""
        body = {key: value for key, value in (self.body | fields).items() if key not in fields or value is not None}
        edited = Request(body, server=self.server)
        edited.gives_token_ids = self.gives_token_ids
        edited._earlier = self.as_given
        return edited

    @property
    def as_given(self) -> "Request":
        """The request before any stage edited it."""
        return self._earlier or self

    def to_bytes(self) -> bytes:
        """The body as JSON. Where fields were only added, the client's own bytes stay."""
        if self.content:
            return self.content
        given, content = self.as_given.body, self.as_given.content
        if content and self.body == given:  # an edit was taken back
            return content
        added = {key: value for key, value in self.body.items() if key not in given}
        if added and given and content[:1] + content[-1:] == b"{}" and given.items() <= self.body.items():
            return b"%b,%b" % (content[:-1], dump_bytes(added)[1:])
        with suppress(*_BEYOND_MSGSPEC):
            if msgspec.json.decode(written := msgspec.json.encode(self.body)) == self.body:
                return written
        return dump_bytes(self.body)

    @cached_property
    def tools(self) -> Tools:
        """The declared tools, as a mapping from each name to the schema of its parameters."""
        return Tools(as_list(self.body.get("tools")))

    @property
    def max_tokens(self) -> int | None:
        """The limit on the answer, under either of its names."""
        limit = self.body.get("max_completion_tokens") or self.body.get("max_tokens")
        return limit if isinstance(limit, int) and limit > 0 else None

    @property
    def tool_choice(self) -> str:
        """`auto`, `none` or `required`. To name a tool is to require a call."""
        choice = self.body.get("tool_choice")
        if as_dict(choice).get("type") == "allowed_tools":
            choice = as_dict(as_dict(choice).get("allowed_tools")).get("mode")
        if as_dict(choice):
            return "required"
        return choice if choice in ("none", "required") else "auto"

    @property
    def named_tool(self) -> str:
        """The tool that `tool_choice` names, if any."""
        return as_str(as_dict(as_dict(self.body.get("tool_choice")).get("function")).get("name"))

    @property
    def chosen_tools(self) -> set[str]:
        """The names to which `tool_choice` narrows the calls. It is empty if any tool may be called."""
        choice = as_dict(self.body.get("tool_choice"))
        entries = as_list(as_dict(choice.get("allowed_tools")).get("tools")) or [choice]
        names = (as_dict(entry.get("function") or entry.get("custom")).get("name") for entry in map(as_dict, entries))
        return {name for name in names if isinstance(name, str) and name}

    @property
    def wants_usage(self) -> bool:
        """Whether a stream is to end with the usage."""
        return bool(as_dict(self.body.get("stream_options")).get("include_usage"))

    @property
    def hides_usage(self) -> bool:
        """Whether the server was asked for a stream's usage, but not by the client."""
        return self.wants_usage and not self.as_given.wants_usage

    @property
    def hides_token_ids(self) -> bool:
        return bool(self.body.get("return_token_ids")) and not self.as_given.body.get("return_token_ids")

    @property
    def allows_calls(self) -> bool:
        """Whether it has tools, and its `tool_choice` is not `none`."""
        return bool(self.tools) and self.tool_choice != "none"

    @property
    def allows_parallel_calls(self) -> bool:
        """Whether a step may have several calls."""
        return self.body.get("parallel_tool_calls") is not False

    @property
    def answer_schema(self) -> Json | None:
        """What `response_format` asks the answer to be, or None if it may be any text."""
        form = as_dict(self.body.get("response_format"))
        if form.get("type") == "json_schema":
            return as_dict(as_dict(form.get("json_schema")).get("schema"))
        return {"type": "object"} if form.get("type") == "json_object" else None

    @property
    def is_streamed(self) -> bool:
        """Whether it asks for an event stream."""
        return self.body.get("stream") not in (None, False, "false", "False", "0")

    @property
    def choices(self) -> int:
        """How many answers it asks for."""
        return count if isinstance(count := self.body.get("n"), int) else 1

    @property
    def has_one_choice(self) -> bool:
        return bool(self.body) and self.body.get("n") in (None, 1)

    @property
    def follows_tool_result(self) -> bool:
        """Whether its last message is a tool's."""
        return bool(self.messages) and self.messages[-1].get("role") in ("tool", "function")

    @property
    def previous_text(self) -> str:
        """The text of this turn's latest step that has any."""
        for message in reversed(self.as_given.messages):
            if message.get("role") == "user":
                break
            if message.get("role") == "assistant" and (text := text_of(message)).strip():
                return text
        return ""

    @property
    def foreign_text(self) -> str:
        """All that users and tools have said, which the model may quote."""
        return "\0\n".join(text_of(m) for m in self.messages if m.get("role") in ("user", "tool", "function"))


def chat_body(content: bytes) -> Json | None:
    """None for a body that is no JSON object, which is the server's to refuse."""
    for load in (msgspec.json.decode, json.loads):
        with suppress(*_BEYOND_MSGSPEC):
            return body if isinstance(body := load(content), dict) else None
    return None


def sharing_tools(body: Json) -> Json:
    """An agent sends the same tools each time, and parsed they are most of a stream's memory."""
    with suppress(*_BEYOND_MSGSPEC):
        if (tools := body.get("tools")) and len(written := msgspec.json.encode(tools)) < _LONGEST_SHARED_TOOLS:
            return body | {"tools": shared} if (shared := _parsed(written)) == tools else body
    return body


def _plain(body: Mapping[str, Any]) -> Json:
    """Callers pass what they gave the SDK: tuples, its message objects, and a history that still grows."""
    plain = dict(body)
    for key in ("messages", "tools"):
        if isinstance(items := plain.get(key), list | tuple):
            plain[key] = [i.model_dump(exclude_unset=True) if hasattr(i, "model_dump") else i for i in items]
    return plain


def text_of(message: Json) -> str:
    content = message.get("content")
    return as_str(content) or "".join(as_str(as_dict(part).get("text")) for part in as_list(content))
