"""The heartbeat timer and the pump take turns."""

import asyncio
import json

from streamkit import Text
from streamkit.asgi import Middleware
from tests.support import REQUEST


def test_a_stages_crash_is_reported_after_the_heartbeat_that_is_being_sent(monkeypatch):
    monkeypatch.setattr("streamkit.exchange.outputs.HEARTBEAT_SECONDS", 0.001)
    monkeypatch.setattr("streamkit.asgi.middleware.SHORTEST_TICK", 0.001)
    sent = []

    async def request():
        has_begun, has_crashed = asyncio.Event(), asyncio.Event()
        incoming = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": json.dumps(REQUEST | {"tools": None}).encode()})

        def crash(event):
            if isinstance(event, Text):
                has_crashed.set()
                raise KeyError("bug")
            return event

        async def app(scope, receive, send):
            await send({"type": "http.response.start", "status": 200, "headers": []})
            await has_begun.wait()
            await send({"type": "http.response.body", "body": b'data: {"choices": [{"delta": {"content": "a"}}]}\n\n'})

        async def send(message):
            if message["type"] == "http.response.start":
                has_begun.set()
                await has_crashed.wait()
            sent.append((message["type"], message.get("more_body", False)))

        scope = {"type": "http", "method": "POST", "path": "/v1/chat/completions", "headers": []}
        await asyncio.wait_for(Middleware(app, pipeline=crash, stream_calls=True)(scope, incoming.get, send), 10)

    asyncio.run(request())
    assert (sent[0], sent[-1]) == (("http.response.start", False), ("http.response.body", False))
