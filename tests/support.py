"""Builders of streams, and a runner that owns the cuts."""

import json
from pathlib import Path

import httpx

import streamkit
from streamkit.testing import Reply, ScriptedServer
from streamkit.testing.replies import DONE, chunk, event

ROOT = Path(__file__).parent.parent
TOOLS = {tool["function"]["name"]: tool for tool in json.loads((ROOT / "tests/cases/tools.json").read_bytes())}
REQUEST = {
    "model": "some-model",
    "stream": True,
    "messages": [{"role": "user", "content": "Go."}],
    "tools": list(TOOLS.values()),
}
URL = "http://127.0.0.1/v1/chat/completions"
CALL = '<tool_call>{"name": "get_weather", "arguments": {"city": "Lyon"}}</tool_call>'
LYON = ("get_weather", {"city": "Lyon"})


def sse(*deltas, finish="stop"):
    """A string stands for a delta with that content."""
    deltas = [{"content": delta} if isinstance(delta, str) else delta for delta in deltas]
    parts = [event(chunk(delta)) for delta in ({"role": "assistant", "content": ""}, *deltas)]
    return [*parts, event(chunk({}, finish)), DONE] if finish else parts


def native(name, arguments, index=0, **fields):
    function = {"name": name, "arguments": arguments}
    return {"tool_calls": [{"index": index, "id": f"call_{index}", "type": "function", "function": function} | fields]}


def tool(name, **schema):
    return {"type": "function", "function": {"name": name, "parameters": {"type": "object", **schema}}}


def after_step(text):
    call = {"id": "call_0", "type": "function", "function": {"name": "get_time", "arguments": "{}"}}
    step = {"role": "assistant", "content": text, "tool_calls": [call]}
    return {"messages": [*REQUEST["messages"], step, {"role": "tool", "tool_call_id": "call_0", "content": "noon"}]}


def run(parts, request=None, **options):
    return streamkit.wrap_sync(parts, REQUEST | (request or {}), **options).result()


def failure(parts, request=None, **options):
    try:
        step = run(parts, request, **options)
    except streamkit.StreamError as error:
        return error
    raise AssertionError(f"no error, but {step}")


def every_cut(text):
    yield [text]
    yield list(text)
    yield from ([text[:cut], text[cut:]] for cut in range(1, len(text)))


def said(text, request=None, **options):
    """What the caller gets when the model writes `text`, which must be the same wherever that is cut."""
    results = []
    for deltas in every_cut(text):
        try:
            step = run(sse(*deltas), request, **options)
            results.append((step.text, step.reasoning, calls_of(step)))
        except streamkit.StreamError as error:
            results.append(error.kind)
        assert results[-1] == results[0], deltas
    return results[0]


def calls_of(step):
    return [(call.name, call.arguments) for call in step.calls]


def kinds_of(step):
    return [notice.kind for notice in step.notices]


def payloads(body):
    return [json.loads(line[6:]) for line in body.split(b"\n") if line.startswith(b"data: {")]


def served(*replies, request=None, **options):
    """A wrapped response whose server can be asked again, and that server."""
    server = ScriptedServer(*(Reply(body=reply) if isinstance(reply, list) else reply for reply in replies))
    client = httpx.Client(transport=server, headers={"authorization": "Bearer secret"})
    response = client.send(client.build_request("POST", URL, json=REQUEST | (request or {})), stream=True)
    return streamkit.wrap_sync(response, client=client, **options), server
