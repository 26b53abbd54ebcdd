"""Strict readers of Responses and Messages streams."""

import json
from collections import defaultdict
from functools import cache
from typing import get_args

import anthropic.types
import openai.types.responses


@cache
def sdk_types(api):
    union = openai.types.responses.ResponseStreamEvent if api == "responses" else anthropic.types.RawMessageStreamEvent
    models = list(get_args(get_args(union)[0]))
    if api == "messages":
        models.append(anthropic.types.ErrorResponse)
    return {get_args(model.model_fields["type"].annotation)[0]: model for model in models}


def typed_events(api, stream):
    """The events, each checked against the type that the vendor's SDK has for it."""
    events = []
    for block in filter(None, stream.split(b"\n\n")):
        name, data = block.split(b"\n")
        events.append(event := json.loads(data.removeprefix(b"data: ")))
        assert name.decode() == f"event: {event['type']}"
        if event["type"] != "ping":
            sdk_types(api)[event["type"]].model_validate(event)
    if api == "responses":
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert events[0]["type"] in ("response.created", "message_start")
    return events


def response_of(events):
    """The last snapshot, once the deltas and the items have been found to agree with it."""
    added, done, deltas = [], {}, defaultdict(str)
    for event in events:
        if event["type"] == "response.output_item.added":
            assert event["output_index"] == len(added)
            added.append(event["item"]["id"])
        elif event["type"] == "response.output_item.done":
            done[event["item"]["id"]] = event["item"]
        elif "item_id" in event:
            assert event["item_id"] == added[event["output_index"]]
            assert event["item_id"] not in done
            deltas[event["item_id"]] += event.get("delta", "")
    response = events[-1]["response"]
    assert (response["id"], response["output"]) == (events[0]["response"]["id"], [done[item] for item in added])
    for item in response["output"]:
        if item["type"] == "tool_search_call":  # it has no deltas
            continue
        [part] = item.get("content") or item.get("summary") or [item]
        assert [deltas[item["id"]]] == [part[key] for key in ("text", "refusal", "arguments", "input") if key in part]
    return response


def message_of(events):
    """The message that the deltas add up to."""
    message, still_open, arguments = events[0]["message"], set(), defaultdict(str)
    blocks = message["content"]
    for event in events:
        match event:
            case {"type": "content_block_start", "index": index, "content_block": block}:
                assert index == len(blocks)
                blocks.append(block)
                still_open.add(index)
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                assert index in still_open
                [name] = delta.keys() - {"type"}
                if name == "partial_json":
                    arguments[index] += delta[name]
                else:
                    blocks[index][name] += delta[name]
            case {"type": "content_block_stop", "index": index}:
                still_open.remove(index)
                if index in arguments:
                    blocks[index]["input"] = json.loads(arguments[index])
            case {"type": "message_delta", "delta": delta, "usage": usage}:
                message |= delta | {"usage": usage}
    assert (events[-1]["type"], still_open) == ("message_stop", set())
    return message
