"""From a caller's messages to the body that this model on this server needs."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from streamkit.client.attachments import Attachment, with_plain_content
from streamkit.client.prompted_tools import with_tools_in_prompt
from streamkit.client.servers import Server
from streamkit.jsontext import Json, as_dict
from streamkit.profiles import Profile
from streamkit.profiles.base import check_level
from streamkit.profiles.defaults import with_defaults
from streamkit.profiles.history import acceptable
from streamkit.request import Request, text_of

Messages = str | Sequence[Mapping[str, Any]] | Sequence[str | Attachment]
"""A history, or one user message as its text or its parts."""


def as_history(messages: Messages) -> list[Json]:
    if isinstance(messages, str):
        return [{"role": "user", "content": messages}]
    if isinstance(messages, Mapping) or not (items := list(messages)):
        raise ValueError("`messages` must be a string, or a list that is not empty.")
    if all(isinstance(item, str | Attachment) for item in items):
        return [{"role": "user", "content": items}]
    history = Request({"messages": items}).messages
    if not all(message.get("role") for message in history):
        raise ValueError("Each message must be a dict with a `role`.")
    return history


@dataclass(slots=True)
class Fit:
    """One model on one server."""

    model: str
    profile: Profile
    server: Server
    tools_in_prompt: bool | None

    def request(self, history: list[Json], fields: Json, schema: Json | None = None) -> Json:
        """The request as the pipeline should see it. A field that is None is left out."""
        messages = [with_plain_content(message, self.profile, structured=schema is not None) for message in history]
        fields = dict(fields)
        check_level(level := fields.pop("reasoning", None))
        if level not in (None, "off") and not self.profile.reasoning_levels:
            logging.getLogger("streamkit").warning("%r cannot think, so reasoning=%r has no effect.", self.model, level)
        if schema is not None:
            messages = self.profile.structured_messages(messages, schema)
            fields.setdefault(
                "response_format", {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
            )
        fields["tools"] = [self._tool(dict(tool)) for tool in fields.get("tools") or ()] or None
        filled = with_defaults(fields, self.profile, level)
        defaults = self.server.respell({key: value for key, value in filled.items() if fields.get(key) != value})
        own = {
            key: value for key, value in fields.items() if key not in defaults or value is None or filled[key] == value
        }
        body = {
            "model": self.model,
            "messages": self._with_system_prompt(messages),
            "stream_options": {"include_usage": True},
        }
        return {key: value for key, value in (body | defaults | own | {"stream": True}).items() if value is not None}

    def on_the_wire(self, request: Json) -> Json:
        return with_tools_in_prompt(self._fixed(request)) if self.tools_in_prompt else self._fixed(request)

    def _fixed(self, request: Json) -> Json:
        return request | {"messages": acceptable(request["messages"], self.profile)}

    def _with_system_prompt(self, messages: list[Json]) -> list[Json]:
        has_own = messages[0].get("role") in ("system", "developer")
        own = text_of(messages[0]) if has_own else ""
        if (prompt := self.profile.system_prompt(own)) == own:
            return messages
        return [{"role": "system", "content": prompt}] * bool(prompt) + messages[has_own:]

    def _tool(self, tool: Json) -> Json:
        """A server that takes `strict` without checking it would promise what it does not keep."""
        if not (function := dict(as_dict(tool.get("function")))):
            return tool
        if self.server.name in self.profile.strict_tools_on:
            function.setdefault("strict", True)
        else:
            function.pop("strict", None)
        return tool | {"function": function}
