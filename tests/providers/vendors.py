"""One answer in each API's own shape: a thought, a word, a call and the usage; or a failure in mid-stream."""

import base64
import json
import struct
import zlib

import pydantic
from anthropic.types import RawMessageStreamEvent
from botocore.session import get_session
from botocore.validate import validate_parameters
from openai.types.chat import ChatCompletionChunk

from streamkit.testing.replies import DONE, chunk, event
from tests.support import native

SSE = {"content-type": "text/event-stream"}
CITY = '{"city": "Lyon"}'
CONVERSE = get_session().get_service_model("bedrock-runtime").operation_model("ConverseStream")


def chat(usage, *, fails=False):
    chunks = [
        chunk({"content": "Hi."}),
        chunk(native("get_weather", CITY), "tool_calls"),
        chunk({}) | {"choices": [], "usage": usage},
    ]
    for each in chunks:
        ChatCompletionChunk.model_validate(each)
    if fails:
        chunks[1:] = [{"error": {"message": "Overloaded", "code": 503}}]
    return 200, SSE, b"".join(map(event, chunks)) + DONE


def thought(signature):
    deltas = [{"type": "thinking_delta", "thinking": "Hm."}, {"type": "signature_delta", "signature": signature}]
    return {"type": "thinking", "thinking": "", "signature": ""}, *deltas


def said(text):
    return {"type": "text", "text": ""}, {"type": "text_delta", "text": text}


def called(call_id, arguments=CITY):
    start = {"type": "tool_use", "id": call_id, "name": "get_weather", "input": {}}
    return start, {"type": "input_json_delta", "partial_json": arguments}


def messages(*blocks, fails=False):
    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}

    blocks = blocks or (thought("c2ln"), said("Hi."), called("call_0"))
    reason = "tool_use" if any(start["type"] == "tool_use" for start, *_ in blocks) else "end_turn"
    usage = {
        "input_tokens": 500,
        "output_tokens": 1,
        "cache_read_input_tokens": 400,
        "cache_creation_input_tokens": 100,
    }
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    events = [
        {"type": "message_start", "message": message},
        *(each for index, parts in enumerate(blocks) for each in block(index, *parts)),
        {
            "type": "message_delta",
            "delta": {"stop_reason": reason},
            "usage": {"output_tokens": 100, "output_tokens_details": {"thinking_tokens": 30}},
        },
        {"type": "message_stop"},
    ]
    pydantic.TypeAdapter(list[RawMessageStreamEvent]).validate_python(events)
    if fails:
        events[8:] = [{"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}]
    return events


def messages_sse(*blocks, **options):
    events = messages(*blocks, **options)
    return 200, SSE, b"".join(b"event: %b\n%b" % (each["type"].encode(), event(each)) for each in events)


def frame(kind, payload, message_type="event"):
    """AWS's event stream framing."""
    fields = {":message-type": message_type, f":{message_type}-type": kind, ":content-type": "application/json"}
    headers = b"".join(
        struct.pack(f"!B{len(n)}sBH{len(v)}s", len(n), n.encode(), 7, len(v), v.encode()) for n, v in fields.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack("!II", 16 + len(headers) + len(body), len(headers))
    message = prelude + struct.pack("!I", zlib.crc32(prelude)) + headers + body
    return message + struct.pack("!I", zlib.crc32(message))


def messages_on_bedrock(*, fails=False):
    frames = [frame("chunk", {"bytes": base64.b64encode(json.dumps(each).encode()).decode()}) for each in messages()]
    if fails:
        frames[8:] = [frame("serviceUnavailableException", {"message": "Overloaded"}, "exception")]
    return 200, {"content-type": "application/vnd.amazon.eventstream"}, b"".join(frames)


def converse(*, fails=False):
    usage = {"inputTokens": 600, "cacheReadInputTokens": 400, "outputTokens": 100, "totalTokens": 1100}
    events = [
        ("messageStart", {"role": "assistant"}),
        ("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": "Hi."}}),
        (
            "contentBlockStart",
            {"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "call_0", "name": "get_weather"}}},
        ),
        ("contentBlockDelta", {"contentBlockIndex": 1, "delta": {"toolUse": {"input": CITY}}}),
        ("messageStop", {"stopReason": "tool_use"}),
        ("metadata", {"usage": usage, "metrics": {"latencyMs": 1}}),
    ]
    for kind, payload in events:
        validate_parameters(payload, CONVERSE.output_shape.members["stream"].members[kind])
    frames = [frame(*each) for each in events]
    if fails:
        frames[2:] = [frame("serviceUnavailableException", {"message": "Overloaded"}, "exception")]
    return 200, {"content-type": "application/vnd.amazon.eventstream"}, b"".join(frames)
