"""A response that is closed while another task or thread reads it is no fault of the server's."""

import asyncio
import threading
import time
from contextlib import suppress

import httpx
import pytest

import streamkit
from streamkit.testing import Reply, ScriptedServer
from tests.support import REQUEST, sse

THINKING = Reply(body=sse(*({"reasoning_content": f"{n} "} for n in range(500))), pause=0.01)


@pytest.fixture
def server():
    with (server := ScriptedServer(THINKING, "A second try.")).listen() as base:
        server.url = f"{base}/chat/completions"
        yield server


def was_only_closed(server):
    deadline = time.monotonic() + 2
    while server.open_responses and time.monotonic() < deadline:
        time.sleep(0.01)
    return (server.open_responses, len(server.requests)) == (0, 1)


@pytest.mark.parametrize("way", ["transport", "wrap"])
def test_closing_from_another_task_stops_the_server_and_asks_nothing_more(server, way):
    async def cancel():
        transport = streamkit.AsyncTransport() if way == "transport" else None
        async with httpx.AsyncClient(transport=transport) as client:
            response = await client.send(client.build_request("POST", server.url, json=REQUEST), stream=True)
            stream = streamkit.wrap(response, client=client) if way == "wrap" else response
            reading = asyncio.create_task(stream.result() if way == "wrap" else stream.aread())
            await asyncio.sleep(0.05)
            await stream.aclose()
            with suppress(streamkit.StreamError):
                await reading
            assert was_only_closed(server)

    asyncio.run(cancel())


@pytest.mark.parametrize("way", ["transport", "wrap"])
def test_so_does_closing_from_another_thread(server, way):
    with httpx.Client(transport=streamkit.Transport() if way == "transport" else None) as client:
        response = client.send(client.build_request("POST", server.url, json=REQUEST), stream=True)
        stream = streamkit.wrap_sync(response, client=client) if way == "wrap" else response

        def read():
            with suppress(streamkit.StreamError):
                stream.result() if way == "wrap" else stream.read()

        (reading := threading.Thread(target=read)).start()
        time.sleep(0.05)
        stream.close()
        reading.join()
        assert was_only_closed(server)
