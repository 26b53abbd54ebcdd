"""From a caller's messages to the body that this model on this server needs."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from streamkit.client.attachments import Attachment, with_plain_content
from streamkit.client.formats import any_object_format
from streamkit.fitting import TOOLS_IN_PROMPT
from streamkit.jsontext import Json, as_dict
from streamkit.profiles import Profile
from streamkit.profiles.base import check_level
from streamkit.profiles.defaults import with_defaults
from streamkit.providers import Provider
from streamkit.providers.messages import can_enforce as claude_can_enforce
from streamkit.request import SYSTEM_ROLES, Request, text_of

Messages = str | Sequence[Mapping[str, Any]] | Sequence[str | Attachment]
"""A history, or one user message as its text or its parts."""

# Other servers leave these in a history, and a hosted API may refuse a field that it does not know.
_NOT_HOSTED = ("reasoning", "thinking_blocks")
_NO_EFFORT = {"reasoning_effort": "none"}

log = logging.getLogger("streamkit")


def as_history(messages: Messages) -> list[Json]:
    """`Messages` as a list of messages."""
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


def layered(clients: Mapping[str, Any], own: Mapping[str, Any]) -> Json:
    """A request's level also beats the client's own spelling of one."""
    if "model" in (fields := {**clients, **own}):
        raise ValueError("A client fits its requests to one model. Make another Client for another model.")
    if own.get("reasoning") and "reasoning_effort" not in own:
        fields.pop("reasoning_effort", None)
    return fields


@dataclass(slots=True)
class Fit:
    """One model at one provider."""

    model: str
    profile: Profile
    provider: Provider
    tools_in_prompt: bool | None

    def request(self, history: list[Json], fields: Json, schema: Json | None = None) -> Json:
        """The request as the pipeline should see it. A field that is None is left out."""
        fields, is_structured = dict(fields), bool(schema is not None or fields.get("response_format"))
        messages = [with_plain_content(message, self.profile, structured=is_structured) for message in history]
        if schema is not None:
            messages = self.profile.structured_messages(messages, schema)
            fields.setdefault("response_format", self._format(schema))
        elif (own := _schema_in(fields)) and not self._can_enforce(own):
            messages = self.profile.structured_messages(messages, own)
        fields["tools"] = [self._tool(dict(tool)) for tool in fields.get("tools") or ()] or None
        if not fields["tools"]:
            fields["tool_choice"] = None
        body = {"model": self.model, "stream_options": {"include_usage": True}} | self._with_defaults(fields)
        body |= {"stream": True, "messages": self._with_system_prompt(messages)}
        return {key: value for key, value in body.items() if value is not None}

    def on_the_wire(self, request: Json) -> Json:
        """A request, or a further one, as the provider takes it."""
        body, provider = dict(request), self.provider
        messages = body.pop("messages")
        if provider.is_hosted and provider.api == "chat":
            messages = [
                {key: value for key, value in message.items() if key not in _NOT_HOSTED} for message in messages
            ]
        if "max_tokens" in body:
            body[provider.max_tokens_field] = body.pop("max_tokens")
        if "json_schema" in body.get("response_format", {}) and not self._can_enforce(_schema_in(body)):
            body["response_format"] = any_object_format(provider.name)  # the prompt has the schema too
        body["model"] = provider.model_prefix + body["model"]
        # Last, so that each request of a conversation begins with the bytes of the one before.
        body["messages"] = messages
        return TOOLS_IN_PROMPT.apply(Request(body)).body if self.tools_in_prompt else body

    def _can_enforce(self, schema: Json) -> bool:
        return self.provider.takes_json_schema and (self.provider.api != "messages" or claude_can_enforce(schema))

    def _format(self, schema: Json) -> Json:
        strict = {"strict": True} if self.provider.name in self.profile.strict_schemas_on else {}
        return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema, **strict}}

    def _with_defaults(self, fields: Json) -> Json:
        check_level(level := fields.pop("reasoning", None))
        if self.provider.tools_need_reasoning_off and fields["tools"]:
            if level not in (None, "off"):
                raise ValueError(f"{self.model} takes tools on this route only with reasoning='off'.")
            if (self.provider.reasoning_levels or {}).get("off", _NO_EFFORT) != _NO_EFFORT:
                raise ValueError(f"{self.model} cannot stop reasoning, and so takes no tools. Choose another model.")
            level = "off"
        levels = (
            self.profile.reasoning_levels if self.provider.reasoning_levels is None else self.provider.reasoning_levels
        )
        if level not in (None, "off") and not levels:
            log.warning("%r takes no level, so reasoning=%r has no effect. Leave it out.", self.model, level)
        filled = with_defaults(fields, self.profile, level, levels)
        added = {key: value for key, value in filled.items() if fields.get(key) != value}
        # The caller's own fields are in the provider's spelling already.
        return fields | self.provider.respell(added) | {key: value for key, value in fields.items() if key not in added}

    def _with_system_prompt(self, messages: list[Json]) -> list[Json]:
        has_own = messages[0].get("role") in SYSTEM_ROLES
        own = text_of(messages[0]) if has_own else ""
        if (prompt := self.profile.system_prompt(own)) == own:
            return messages
        others = messages[1:] if has_own else messages
        return [{"role": "system", "content": prompt}, *others] if prompt else others

    def _tool(self, tool: Json) -> Json:
        """A server that takes `strict` without checking it would promise what it does not keep."""
        if not (function := dict(as_dict(tool.get("function")))):
            return tool
        if self.provider.name in self.profile.strict_tools_on:
            function.setdefault("strict", True)
        elif not self.provider.checks_strict_tools:  # there it is the caller's choice, as it narrows the schema
            function.pop("strict", None)
        return tool | {"function": function}


def _schema_in(fields: Json) -> Json:
    return as_dict(as_dict(as_dict(fields.get("response_format")).get("json_schema")).get("schema"))
