"""The three ways in behave alike, so each test of this folder runs through all of them."""

import asyncio
from contextlib import ExitStack

import httpx
import httpx2
import pytest

import streamkit
from streamkit.asgi import Middleware
from streamkit.proxy.app import Proxy
from streamkit.proxy.relay import ProtocolWithLine
from streamkit.testing import Reply, ScriptedServer
from streamkit.testing.server import listening
from tests.support import REQUEST


class Switch:
    """An ASGI app that hands over to another, so that tests can share a listening server."""

    app = None

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return None
        if not isinstance(self.app, Proxy):
            return await self.app(scope, receive, send)
        upstream = self.app._upstream
        try:
            await self.app(scope, receive, send)
        finally:
            upstream.close()


@pytest.fixture(scope="package")
def ports():
    front, back = Switch(), Switch()
    with ExitStack() as stack:
        urls = [stack.enter_context(listening(app, http=ProtocolWithLine)) for app in (front, back)]
        yield front, back, *urls, stack.enter_context(httpx2.Client())


@pytest.fixture(params=["Transport", "AsyncTransport", "Middleware", "proxy"])
def ask(request, ports):
    """Sends one request to a guarded server. The response has the scripted server as `.server`."""
    front, back, front_url, back_url, client = ports

    def ask(*replies, body=None, headers=None, path="/v1/chat/completions", **options):
        server = replies[0] if isinstance(replies[0], ScriptedServer) else None
        server = server or ScriptedServer(*(Reply(body=r) if isinstance(r, list) else r for r in replies))
        sent = {"json": REQUEST | (body or {}), "headers": {"authorization": "Bearer sk-secret-key"} | (headers or {})}

        async def ask_async():
            async with streamkit.async_http_client(server, **options) as async_client:
                return await async_client.post(front_url + path, **sent)

        if request.param == "Transport":
            with httpx.Client(transport=streamkit.Transport(server, **options)) as own_client:
                response = own_client.post(front_url + path, **sent)
        elif request.param == "AsyncTransport":
            response = asyncio.run(ask_async())
        else:
            back.app = server
            front.app = Proxy(back_url, **options) if request.param == "proxy" else Middleware(server, **options)
            response = client.post(front_url + path, **sent)
        response.server = server
        return response

    return ask
