"""Bedrock's Converse API, for its models that lack chat completions."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from itertools import count
from urllib.parse import quote

from streamkit.errors import malformed
from streamkit.extras import needs_extra
from streamkit.jsontext import Json, as_list, load_object
from streamkit.providers import blocks
from streamkit.providers.endpoint import Endpoint, Headers
from streamkit.request import text_of

_INFERENCE = {"max_tokens": "maxTokens", "temperature": "temperature", "top_p": "topP"}
_NO_COUNTERPART = ("model", "stream", "stream_options", "response_format", "parallel_tool_calls")


def parameters(body: Json) -> Json:
    fields = {key: value for key, value in body.items() if key not in _NO_COUNTERPART}
    history, tools, choice = fields.pop("messages"), fields.pop("tools", []), fields.pop("tool_choice", "auto")
    inference = {theirs: fields.pop(ours) for ours, theirs in _INFERENCE.items() if ours in fields}
    if "stop" in fields:
        inference["stopSequences"] = blocks.as_list_of_text(fields.pop("stop"))
    config: Json = {"tools": [_tool(tool["function"]) for tool in tools]} if tools and choice != "none" else {}
    if config and choice != "auto":
        config["toolChoice"] = {"any": {}} if choice == "required" else {"tool": {"name": choice["function"]["name"]}}
    system, documents = blocks.system_text(history), count(1)
    request = {
        "system": [{"text": system}] if system else [],
        "inferenceConfig": inference,
        "toolConfig": config,
        "additionalModelRequestFields": fields,
        "messages": blocks.turns(history, lambda message: _blocks(message, documents, has_tools=bool(config))),
    }
    return {key: value for key, value in request.items() if value}


def _tool(function: Json) -> Json:
    description = {"description": function["description"]} if function.get("description") else {}
    schema = function.get("parameters") or {"type": "object"}
    return {"toolSpec": {"name": function["name"], **description, "inputSchema": {"json": schema}}}


def _blocks(message: Json, documents: Iterator[int], *, has_tools: bool) -> Iterator[Json]:
    """Converse refuses calls in the history of a request with no tools, such as a regeneration, so they become text."""
    if message["role"] == "tool":
        words = {"text": text_of(message) or "(nothing)"}
        yield (
            {"toolResult": {"toolUseId": blocks.plain_id(message["tool_call_id"]), "content": [words]}}
            if has_tools
            else words
        )
        return
    for kind, data in blocks.parts_of(message):
        if kind == "url":
            raise ValueError("Bedrock's Converse API takes no image by its address. Send an Attachment.")
        file = {"format": kind.rpartition("/")[2], "source": {"bytes": data}}
        if kind == "application/pdf":
            yield {"document": file | {"name": f"document {next(documents)}"}}
        else:
            yield {"text": data} if kind == "text" else {"image": file}
    for call in as_list(message.get("tool_calls")):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        use = {"toolUseId": blocks.plain_id(call["id"]), "name": name, "input": load_object(arguments) or {}}
        yield {"toolUse": use} if has_tools else {"text": f"Called {name} with {arguments}."}


def _translated(event: Json) -> bytes:
    match event:
        case {"start": {"toolUse": {"toolUseId": call_id, "name": name}}}:
            return blocks.call_event(event["contentBlockIndex"], id=call_id, name=name)
        case {"delta": {"toolUse": {"input": text}}}:
            return blocks.call_event(event["contentBlockIndex"], text)
        case {"delta": {"text": text}}:
            return blocks.delta_event(content=text)
        case {"delta": {"reasoningContent": {"text": text}}}:
            return blocks.delta_event(reasoning=text)
        case {"stopReason": reason}:
            return blocks.finish_event(reason)
        case {"usage": usage}:
            names = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens", "outputTokens")
            return blocks.usage_event(*(usage.get(name, 0) for name in names))
    return b""


async def read(endpoint: Endpoint, body: Json, answered: Headers) -> AsyncIterator[bytes]:
    with needs_extra("bedrock"):
        from botocore.eventstream import EventStreamBuffer, ParserError
    frames, path = EventStreamBuffer(), f"model/{quote(body['model'], safe='')}/converse-stream"
    async with aclosing(endpoint.read(path, parameters(body), answered)) as parts:  # type: ignore[type-var]
        async for part in parts:
            frames.add_data(part)
            try:
                for frame in frames:
                    event = json.loads(frame.payload or b"{}")
                    if frame.headers.get(":message-type") == "event":
                        yield _translated(event)
                    else:
                        kind = frame.headers.get(":exception-type", "error")
                        yield blocks.error_event(
                            f"{kind}: {event.get('message', '')}", blocks.AWS_STATUS.get(kind, 500)
                        )
            except (ParserError, ValueError) as fault:
                raise malformed("it is not an AWS event stream", part) from fault
