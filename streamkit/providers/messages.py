"""Claude's Messages API, through the official SDK. Its compatible endpoint has no caching and no thinking."""

import json
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any
from urllib.parse import parse_qsl

import anyio

from streamkit.errors import StreamError, malformed
from streamkit.extras import needs_extra
from streamkit.jsontext import Json, as_dict, as_list, as_str, dump_bytes, load_object
from streamkit.providers import blocks, thinking
from streamkit.providers.aws import Aws
from streamkit.providers.endpoint import Endpoint, Headers
from streamkit.providers.google import Google
from streamkit.request import text_of
from streamkit.wire.failures import http_error, read_failure

_BREAKPOINT = {"cache_control": {"type": "ephemeral"}}
_CHOICES = ("anyOf", "oneOf", "allOf")
_MAX_TOKENS = 16_384
_STATUS = {"overloaded_error": 529, "rate_limit_error": 429, "invalid_request_error": 400} | blocks.AWS_STATUS


def can_enforce(schema: object) -> bool:
    """Claude's format allows only keys and types that are named. It would hold a `dict` to `{}`."""
    if not isinstance(schema, dict):
        return False
    kind = schema.get("type")
    is_object = "object" in (kind if isinstance(kind, list) else [kind])
    if is_object and schema.get("additionalProperties", "properties" not in schema) is not False:
        return False
    if schema.keys().isdisjoint(("type", "$ref", "enum", "const", *_CHOICES)):
        return False
    inner = [each for key in ("properties", "$defs") for each in as_dict(schema.get(key)).values()]
    inner += [each for key in _CHOICES for each in as_list(schema.get(key))]
    return all(map(can_enforce, [*inner, schema.get("items")] if kind == "array" else inner))


def parameters(body: Json, *, thinking_refused: bool = False) -> Json:
    """Fields that are not translated, such as `thinking`, pass as they are."""
    fields = {key: value for key, value in body.items() if key not in ("stream", "stream_options")}
    history, choice = fields.pop("messages"), fields.pop("tool_choice", "auto")
    one_at_a_time = {"disable_parallel_tool_use": True} if fields.pop("parallel_tool_calls", None) is False else {}
    fields.setdefault("max_tokens", _MAX_TOKENS)
    if (budget := as_dict(fields.get("thinking")).get("budget_tokens", 0)) >= fields["max_tokens"]:
        raise ValueError(f"This level of reasoning takes {budget:,} tokens, so max_tokens must be above that.")
    if "stop" in fields:
        fields["stop_sequences"] = blocks.as_list_of_text(fields.pop("stop"))
    if schema := as_dict(fields.pop("response_format", {}).get("json_schema")).get("schema"):
        from anthropic import transform_schema

        wanted = {"format": {"type": "json_schema", "schema": transform_schema(schema)}}
        fields["output_config"] = fields.get("output_config", {}) | wanted
    if tools := fields.pop("tools", None):
        fields["tools"] = [_tool(tool["function"]) for tool in tools]
        kind = {"required": "any"}.get(choice, choice) if isinstance(choice, str) else "tool"
        named = {"name": choice["function"]["name"]} if kind == "tool" else {}
        fields["tool_choice"] = {"type": kind, **named, **(one_at_a_time if kind != "none" else {})}
    # One breakpoint after all that never changes, and one that moves with the conversation.
    if system := blocks.system_text(history):
        fields["system"] = [{"type": "text", "text": system, **_BREAKPOINT}]
    elif tools:
        fields["tools"][-1] |= _BREAKPOINT
    turns = blocks.turns(thinking.still_bound(history, refused=thinking_refused), _blocks)
    if turns:
        turns[-1]["content"][-1] = turns[-1]["content"][-1] | _BREAKPOINT
    return fields | {"messages": turns}


def _tool(function: Json) -> Json:
    description = {"description": function["description"]} if function.get("description") else {}
    return {"name": function["name"], **description, "input_schema": function.get("parameters") or {"type": "object"}}


def _blocks(message: Json) -> Iterator[Json]:
    if message["role"] == "tool":
        yield {
            "type": "tool_result",
            "tool_use_id": blocks.plain_id(message["tool_call_id"]),
            "content": text_of(message),
        }
        return
    calls = list(map(_tool_use, as_list(message.get("tool_calls"))))
    if message.get("thinking_blocks"):
        yield from thinking.interleaved(message, calls)
        return
    for kind, data in blocks.parts_of(message):
        source = {"type": "url", "url": data} if kind == "url" else {"type": "base64", "media_type": kind, "data": data}
        if kind == "text":
            yield {"type": "text", "text": data}
        else:
            yield {"type": "document" if kind == "application/pdf" else "image", "source": source}
    yield from calls


def _tool_use(call: Json) -> Json:
    name, arguments = call["function"]["name"], load_object(call["function"]["arguments"])
    return {"type": "tool_use", "id": blocks.plain_id(call["id"]), "name": name, "input": arguments or {}}


class _Translator:
    def __init__(self, *, thinks_anew: bool) -> None:
        self._thinks_anew, self._characters, self._calls = thinks_anew, 0, 0
        self._thought: Json = {}
        self._pieces: list[str] = []
        self._usage: Json = {}

    def read(self, event: Json) -> Iterator[bytes]:
        match event:
            case {"type": "message_start", "message": {"usage": dict(usage)}}:
                yield self._usage_event(usage)  # at once, since a response that fails later is still billed
            case {"type": "content_block_start", "content_block": {"type": "tool_use", "id": call_id, "name": name}}:
                self._calls += 1
                yield blocks.call_event(event["index"], id=call_id, name=name)
            case {"type": "content_block_start", "content_block": {"type": "thinking" | "redacted_thinking"} as block}:
                self._thought, self._pieces = block, []
            case {"delta": {"type": "text_delta", "text": text}}:
                self._characters += len(text)
                yield blocks.delta_event(content=text)
            case {"delta": {"type": "input_json_delta", "partial_json": text}}:
                yield blocks.call_event(event["index"], text)
            case {"delta": {"type": "thinking_delta", "thinking": text}}:
                self._pieces.append(text)
                yield blocks.delta_event(reasoning=text)
            case {"delta": {"type": "signature_delta", "signature": signature}}:
                self._thought["signature"] = signature
            case {"type": "content_block_stop"} if self._thought:  # Claude wants it back whole, with its signature
                words = {"thinking": "".join(self._pieces)} if self._thought["type"] == "thinking" else {}
                kept = thinking.for_history(
                    self._thought | words, self._characters, self._calls, anew=self._thinks_anew
                )
                yield blocks.delta_event(thinking_blocks=[kept])
                self._thought = {}
            case {"type": "message_delta", "delta": {"stop_reason": str(reason)}}:
                yield blocks.finish_event(reason) + self._usage_event(as_dict(event.get("usage")))

    def _usage_event(self, news: Json) -> bytes:
        self._usage |= news
        names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
        counts = [self._usage.get(name, 0) for name in names]
        counts.append(as_dict(self._usage.get("output_tokens_details")).get("thinking_tokens", 0))
        return blocks.usage_event(*counts)


async def read(endpoint: Endpoint, body: Json, answered: Headers) -> AsyncIterator[bytes]:
    """The answer as a chat stream. If Claude refuses its earlier thinking, it is asked once more without that."""
    for thinking_refused in (False, True):
        try:
            async with aclosing(_read(endpoint, body, answered, thinking_refused=thinking_refused)) as parts:
                async for part in parts:
                    yield part
            return
        except StreamError as error:
            if thinking_refused or error.status != 400 or not thinking.is_refused(error.original):
                raise
            logging.getLogger("streamkit").warning(
                "The conversation has changed, so its earlier thinking is left out. "
                "To keep it, send earlier messages back as they were."
            )
            answered.clear()


async def _read(
    endpoint: Endpoint, body: Json, answered: Headers, *, thinking_refused: bool
) -> AsyncGenerator[bytes, None]:
    with needs_extra("anthropic"):
        import anthropic
    fields = parameters(body, thinking_refused=thinking_refused)
    translator, stream = _Translator(thinks_anew=thinking_refused), None
    named = {name: fields.pop(name) for name in ("model", "max_tokens", "messages")}
    try:
        client = await _client(anthropic, endpoint)
        async with (stream := await client.messages.create(**named, stream=True, extra_body=fields)):
            answered.update(stream.response.headers)
            async for event in stream:
                for part in translator.read(event.model_dump(exclude_none=True, warnings=False)):
                    yield part
    except anthropic.APIStatusError as refusal:
        answered.update(refusal.response.headers)
        if stream is None:
            raise http_error(refusal.status_code, dump_bytes(refusal.body)) from None
        error = as_dict(as_dict(refusal.body).get("error"))
        yield blocks.error_event(
            as_str(error.get("message")) or refusal.message, _STATUS.get(error.get("type", ""), 500)
        )
    except (json.JSONDecodeError, UnicodeDecodeError) as fault:
        if stream is None:
            raise
        raise malformed("an event is not valid JSON", getattr(fault, "doc", "")) from fault
    except anthropic.APITimeoutError as fault:
        raise read_failure(fault) from fault
    except anthropic.APIConnectionError as fault:
        raise (read_failure(fault) if stream else endpoint.unreachable(await endpoint.base_url(), fault)) from fault


async def _client(anthropic: Any, endpoint: Endpoint) -> Any:
    """A light object around the endpoint's own connections, made anew since tokens expire."""
    url, key, credentials = await endpoint.base_url(), await endpoint.key(), endpoint.credentials
    common = {"base_url": url, "http_client": endpoint.http, "max_retries": 0, "timeout": endpoint.http.timeout}
    common["default_query"] = dict(parse_qsl(endpoint.query, keep_blank_values=True))
    address = await endpoint.address()
    if isinstance(credentials, Google):
        token = (await endpoint.authorisation("POST", url, b""))["authorization"].removeprefix("Bearer ")
        return anthropic.AsyncAnthropicVertex(
            region=address["location"], project_id=address["project"], access_token=token, **common
        )
    if not isinstance(credentials, Aws):
        return anthropic.AsyncAnthropic(api_key=key, **common)
    if key:
        return anthropic.AsyncAnthropicBedrock(aws_region=address["region"], api_key=key, **common)
    keys = await anyio.to_thread.run_sync(credentials._keys)
    client = anthropic.AsyncAnthropicBedrock(aws_region=address["region"], api_key="", **common)
    # Set afterwards, since the constructor refuses keys while AWS_BEARER_TOKEN_BEDROCK is set.
    client.api_key, client.aws_access_key, client.aws_secret_key = None, keys.access_key, keys.secret_key
    client.aws_session_token = keys.token
    return client
