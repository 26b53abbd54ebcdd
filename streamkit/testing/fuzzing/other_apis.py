"""A client of the Responses API and one of the Messages API. They share no code with streamkit's writers."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from streamkit.jsontext import Json, canonical
from streamkit.testing.fuzzing.seen import Seen


class Disagreement(Exception):
    """A stream contradicts itself, so that two clients could read it differently."""


class ApiClient(NamedTuple):
    path: str
    request: Callable[[Json], Json]
    """From a generated chat request."""
    read: Callable[[list[Json]], Seen]

    def seen_in(self, status: int, body: bytes) -> Seen:
        """Raises `Disagreement`."""
        if status != 200:
            return Seen("", "", "[]", json.loads(body)["error"].get("kind", "the server's own"))
        return self.read([json.loads(line[5:]) for line in body.split(b"\n") if line.startswith(b"data:")])


def _require(is_true: object, otherwise: str) -> None:
    if not is_true:
        raise Disagreement(otherwise)


def _functions(chat: Json) -> Iterator[Json]:
    return (tool["function"] for tool in chat["tools"])


def _answered_function(chat: Json) -> Json:
    """These APIs take no result without its call, so a history that leaves the call out is given one."""
    made = (call["function"] for message in chat["messages"] for call in message.get("tool_calls", ()))
    return next(made, {"name": "earlier", "arguments": "{}"})


def _schema_format(chat: Json) -> Json | None:
    if form := chat.get("response_format"):
        return {"type": "json_schema", "schema": form.get("json_schema", {}).get("schema", {"type": "object"})}
    return None


def _responses_request(chat: Json) -> Json:
    items: list[Json] = []
    for message in chat["messages"]:
        if message["role"] == "tool":
            items.append({"type": "function_call", "call_id": "call0", **_answered_function(chat)})
            items.append({"type": "function_call_output", "call_id": "call0", "output": message["content"]})
        elif "tool_calls" not in message:
            items.append(message)
    tools = [{"type": "function", **function} for function in _functions(chat)]
    request = {"model": chat["model"], "input": items, "tools": tools, "tool_choice": chat.get("tool_choice", "auto")}
    if form := _schema_format(chat):
        request["text"] = {"format": form | {"name": "answer"}}
    return request


def _read_responses(events: list[Json]) -> Seen:
    """Clients take a call from its deltas, their end, the finished item or the last snapshot."""
    _require([event["sequence_number"] for event in events] == list(range(len(events))), "its events are misnumbered")
    written: dict[str, str] = defaultdict(str)
    opened: dict[str, Json] = {}
    closed: list[Json] = []
    for event in events:
        match event["type"].split(".")[1:], event:
            case ["output_item", "added"], {"item": item}:
                opened[item["id"]] = item
            case [_, "delta"], {"item_id": item_id, "delta": delta}:
                _require(item_id in opened, "a delta has no item")
                written[item_id] += delta
            case ["function_call_arguments", "done"], {"item_id": item_id, "arguments": arguments}:
                _require(arguments == written[item_id], "a call's end differs from its deltas")
                _require(events[-1]["type"] != "response.failed", "a failed step closed a call")
            case ["output_item", "done"], {"item": {"type": "function_call"} as item}:
                _require(item["arguments"] == written[item["id"]], "a call's item differs from its deltas")
                _require(all(item[key] == opened[item["id"]][key] for key in ("name", "call_id")), "a call was renamed")
                closed.append(item)
    last = events[-1]["response"]
    listed = [item for item in last["output"] if item["type"] == "function_call"]
    _require(listed == closed, "the last snapshot differs from the calls that were closed")
    begun = [item for item in opened.values() if item["type"] == "function_call"]
    _require(len(closed) == (0 if last["error"] else len(begun)), "its calls were not all closed, or all left open")

    def prose(kind: str) -> str:
        said = "".join(written[item_id] for item_id, item in opened.items() if item["type"] == kind)
        parts = (part for item in last["output"] if item["type"] == kind for part in item["content"])
        _require(said == "".join(part["text"] for part in parts), "the last snapshot differs from the deltas")
        return said

    calls = canonical([[item["name"], json.loads(item["arguments"])] for item in closed])
    return Seen(prose("message"), prose("reasoning"), calls, last["error"] and last["error"]["kind"])


def _messages_request(chat: Json) -> Json:
    messages: list[Json] = []
    for message in chat["messages"]:
        if message["role"] == "tool":
            function = _answered_function(chat)
            call = {
                "type": "tool_use",
                "id": "call0",
                "name": function["name"],
                "input": json.loads(function["arguments"]),
            }
            result = {"type": "tool_result", "tool_use_id": "call0", "content": message["content"]}
            messages += {"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}
        elif "tool_calls" not in message:
            messages.append(message)
    tools = [{"name": f["name"], "input_schema": f.get("parameters") or {"type": "object"}} for f in _functions(chat)]
    choice = {"type": "any" if chat.get("tool_choice") == "required" else "auto"}
    request = {"model": chat["model"], "max_tokens": 9999, "messages": messages, "tools": tools, "tool_choice": choice}
    if form := _schema_format(chat):
        request["output_config"] = {"format": form}
    return request


def _read_messages(events: list[Json]) -> Seen:
    """Some clients run a call as soon as its block stops."""
    blocks: list[Json] = []
    written: dict[int, str] = defaultdict(str)
    stopped: list[int] = []
    error = stop_reason = None
    for event in events:
        match event:
            case {"type": "content_block_start", "index": index, "content_block": block}:
                _require(index == len(blocks), "its blocks are misnumbered")
                blocks.append(block)
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                _require(index < len(blocks) and index not in stopped, "a delta has no open block")
                written[index] += "".join(delta.get(key, "") for key in ("text", "thinking", "partial_json"))
            case {"type": "content_block_stop", "index": index}:
                stopped.append(index)
            case {"type": "message_delta", "delta": delta}:
                stop_reason = delta["stop_reason"]
            case {"type": "error"}:
                error = event["error"]["kind"]
    closed = [index for index in stopped if blocks[index]["type"] == "tool_use"]
    if error:
        _require(not closed and stop_reason is None, "a failed step closed a call, or the message")
    else:
        _require(sorted(stopped) == list(range(len(blocks))), "its blocks were not each stopped once")
        _require(events[-1]["type"] == "message_stop", "the message has no end")
        _require((stop_reason == "tool_use") == bool(closed), "its stop reason differs from its calls")

    def prose(kind: str) -> str:
        return "".join(written[index] for index, block in enumerate(blocks) if block["type"] == kind)

    calls = canonical([[blocks[index]["name"], json.loads(written[index] or "{}")] for index in closed])
    return Seen(prose("text"), prose("thinking"), calls, error)


OTHER_APIS = (
    ApiClient("responses", _responses_request, _read_responses),
    ApiClient("messages", _messages_request, _read_messages),
)
