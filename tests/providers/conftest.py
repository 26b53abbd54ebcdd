"""A loopback stand-in for any vendor. No provider is ever called."""

import json
from types import SimpleNamespace

import pytest

from streamkit.asgi.messages import read_body, send_whole
from streamkit.testing.server import listening


class StandIn:
    """Gives its `answers` in order: each a status, headers and a body."""

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            content = await read_body(scope, receive, send)
            headers = {name.decode(): value.decode() for name, value in scope["headers"]}
            body = json.loads(content) if content.startswith(b"{") else content
            path, query = scope["raw_path"].decode(), scope["query_string"]
            self.requests.append(SimpleNamespace(path=path, query=query, headers=headers, body=body, content=content))
            status, headers, body = self.answers.pop(0)
            headers = headers | {"connection": "close"}  # the vendors' own clients are never closed
            await send_whole(send, status, [(name.encode(), value.encode()) for name, value in headers.items()], body)


@pytest.fixture(scope="package")
def listener():
    with listening(stand_in := StandIn()) as stand_in.url:
        yield stand_in


@pytest.fixture
def server(listener):
    listener.answers, listener.requests = [], []
    return listener
