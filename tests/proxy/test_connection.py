"""The proxy's HTTP client, against an upstream that sends given bytes."""

import asyncio
from contextlib import asynccontextmanager, closing, nullcontext, suppress

import pytest
import uvloop
from yarl import URL

from streamkit import StreamError
from streamkit.proxy.upstream import Upstream
from streamkit.wire.failures import could_not_connect

OK = b"HTTP/1.1 200 OK\r\n"
WHOLE = OK + b"content-length: 2\r\n\r\nhi"
CHUNKED = OK + b"transfer-encoding: chunked\r\n\r\n1\r\nh\r\n1\r\ni\r\n"
CLOSE = b"<close>"


@pytest.fixture(params=[asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def run(request):
    return request.param


@asynccontextmanager
async def answering(*answers, bytewise=False):
    """The upstream's `heads` are those of the requests on each connection."""
    answers, heads, handlers = iter(answers), [], []

    async def serve(reader, writer):
        handlers.append(asyncio.current_task())
        heads.append(own := [])
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                own.append(await reader.readuntil(b"\r\n\r\n"))
                answer, closes, _ = next(answers).partition(CLOSE)
                for piece in [bytes([byte]) for byte in answer] if bytewise else [answer]:
                    writer.write(piece)
                    await writer.drain()
                    await asyncio.sleep(0)
                if closes:
                    return

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        upstream = Upstream(url, 5)
        upstream.url, upstream.heads = URL(url), heads
        try:
            yield upstream
        finally:
            upstream.close()
            await asyncio.wait_for(asyncio.gather(*handlers), 5)  # so no connection is left open


async def fetch(upstream, method="POST", headers=(), into=None, **options):
    body = [] if into is None else into
    with closing(upstream.call(method, upstream.url, list(headers), b"", **options)) as call:
        status, _ = await call.head()
        async for part in call.parts():
            body.append(part)
    return status, b"".join(body)


ENDINGS = {
    # rule: (the upstream sends, connections for two requests)
    "a length ends the body": (WHOLE, 1),
    "so does the last chunk": (CHUNKED + b"0\r\n\r\n", 1),
    "trailers are passed over": (CHUNKED + b"0\r\nx-sum: 1\r\n\r\n", 1),
    "an interim response is passed over": (b"HTTP/1.1 103 Early Hints\r\ncontent-length: 0\r\n\r\n" + WHOLE, 1),
    "with neither, the connection's end does": (OK + b"\r\nhi" + CLOSE, 2),
    "a connection that will close is not kept": (OK + b"connection: close\r\ncontent-length: 2\r\n\r\nhi", 2),
    "chunks beat a length": (CHUNKED.replace(OK, OK + b"content-length: 9\r\n") + b"0\r\n\r\n", 1),
    "bare line feeds are forgiven": (WHOLE.replace(b"\r", b""), 1),
}


@pytest.mark.parametrize("bytewise", [False, True])
@pytest.mark.parametrize(("sent", "connections"), ENDINGS.values(), ids=list(ENDINGS))
def test_where_a_response_ends(run, sent, connections, bytewise):
    async def twice():
        async with answering(sent, sent, bytewise=bytewise) as upstream:
            return await fetch(upstream), await fetch(upstream), len(upstream.heads)

    assert run(twice()) == ((200, b"hi"), (200, b"hi"), connections)


@pytest.mark.parametrize("surplus", [OK + b"content-length: 3\r\n\r\nold", b"junk"])
def test_what_follows_a_response_reaches_no_later_request(run, surplus):
    async def twice():
        async with answering(WHOLE + surplus, WHOLE) as upstream:
            return await fetch(upstream), await fetch(upstream), len(upstream.heads)

    assert run(twice()) == ((200, b"hi"), (200, b"hi"), 2)


def test_an_answer_to_head_has_no_body_whatever_its_length_says(run):
    async def asking():
        async with answering(WHOLE.removesuffix(b"hi"), WHOLE) as upstream:
            return await fetch(upstream, "HEAD"), await fetch(upstream)

    assert run(asking()) == ((200, b""), (200, b"hi"))


BREAKS = {
    "a body that is too short": (OK + b"content-length: 9\r\n\r\nhi" + CLOSE, b"hi", "ServerDisconnected"),
    "no last chunk": (CHUNKED + CLOSE, b"hi", "ServerDisconnected"),
    "a broken chunk": (CHUNKED + b"zz\r\n", b"hi", "InvalidResponse"),
    "no response": (CLOSE, b"", "ServerDisconnected"),
    "another protocol": (b"SSH-2.0\r\n", b"", "InvalidResponse"),
    "an endless head": (OK + b"x: y\r\n" * 100_000, b"", "InvalidResponse"),
}


@pytest.mark.parametrize(("sent", "arrives", "cause"), BREAKS.values(), ids=list(BREAKS))
def test_a_broken_response_fails_after_what_came_whole(run, sent, arrives, cause):
    async def asking():
        async with answering(sent) as upstream:
            await fetch(upstream, into=parts)

    parts = []
    with pytest.raises(StreamError, match=cause) as raised:
        run(asking())
    assert b"".join(parts) == arrives
    assert not could_not_connect(raised.value)


STALE = {
    # rule: (the method, whether the caller allows a repeat, the answers after a first good one, whether it works)
    "a GET is repeated": ("GET", False, [CLOSE, WHOLE], True),
    "so is a chat request": ("POST", True, [CLOSE, WHOLE], True),
    "an upload is not": ("POST", False, [CLOSE, WHOLE], False),
    "nor is a request whose response had begun": ("POST", True, [OK + CLOSE, WHOLE], False),
    "it is repeated only once": ("POST", True, [CLOSE, CLOSE, WHOLE], False),
}


@pytest.mark.parametrize(("method", "may_repeat", "answers", "works"), STALE.values(), ids=list(STALE))
def test_a_kept_connection_that_the_upstream_closes(run, method, may_repeat, answers, works):
    async def asking():
        async with answering(WHOLE, *answers) as upstream:
            await fetch(upstream)
            return await fetch(upstream, method, may_repeat=may_repeat)

    with nullcontext() if works else pytest.raises(StreamError, match="ServerDisconnected"):
        assert run(asking()) == (200, b"hi")


def test_a_server_that_is_down_was_sent_nothing(run):
    async def asking():
        async with answering() as upstream:
            pass
        await fetch(upstream)

    with pytest.raises(StreamError, match="ConnectionRefusedError") as raised:
        run(asking())
    assert could_not_connect(raised.value)


def test_the_request_has_the_upstreams_host_and_the_clients_bytes(run):
    async def asking():
        async with answering(WHOLE) as upstream:
            await fetch(upstream, headers=[(b"host", b"proxy"), (b"x-title", b"caf\xe9"), (b"te", b"trailers")])
            return upstream.url.port, upstream.heads

    port, heads = run(asking())
    assert heads == [
        [b"POST /v1 HTTP/1.1\r\nhost: 127.0.0.1:%d\r\nx-title: caf\xe9\r\ncontent-length: 0\r\n\r\n" % port]
    ]
