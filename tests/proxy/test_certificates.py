"""An upstream whose certificate a private CA has signed."""

import asyncio
import ssl
from contextlib import closing

import pytest
import trustme
import uvloop
from yarl import URL

from streamkit import StreamError
from streamkit.proxy.upstream import Upstream

CA = trustme.CA()


async def not_found(reader, writer):
    with closing(writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")
        writer.transport.abort()


async def status_from(name, ca_file):
    CA.issue_cert(name).configure_cert(context := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))
    async with await asyncio.start_server(not_found, "127.0.0.1", 0, ssl=context) as server:
        url = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        with closing(Upstream(url, 5, ca_file)) as upstream, closing(upstream.call("GET", URL(url), [], b"")) as call:
            return (await call.head())[0]


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_it_is_trusted_with_the_cas_file_and_only_for_its_own_name(run):
    with CA.cert_pem.tempfile() as ca_file:
        assert run(status_from("127.0.0.1", ca_file)) == 404
        with pytest.raises(StreamError, match="certificate was not accepted: IP address mismatch"):
            run(status_from("other.test", ca_file))


async def size_read_after_a_close(ca_file):
    """The second part and the close arrive while reading is paused."""
    has_head, has_closed = asyncio.Event(), asyncio.Event()

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n" + bytes(70_000))
        await has_head.wait()
        await asyncio.sleep(0.02)
        writer.write(bytes(10_000))
        await asyncio.sleep(0.02)
        writer.transport.abort()
        await asyncio.sleep(0.02)
        has_closed.set()

    CA.issue_cert("127.0.0.1").configure_cert(context := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))
    async with await asyncio.start_server(answer, "127.0.0.1", 0, ssl=context) as server:
        url = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        with closing(Upstream(url, 5, ca_file)) as upstream, closing(upstream.call("GET", URL(url), [], b"")) as call:
            await call.head()
            has_head.set()
            await has_closed.wait()
            return sum([len(part) async for part in call.parts()])


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_a_slow_reader_loses_nothing_when_the_upstream_closes(run):
    with CA.cert_pem.tempfile() as ca_file:
        assert run(size_read_after_a_close(ca_file)) == 80_000


def test_without_it_the_error_names_the_certificate_and_the_flag():
    with pytest.raises(StreamError, match=r"certificate was not accepted: unable to get local issuer.*--ca-file"):
        asyncio.run(status_from("127.0.0.1", None))


@pytest.mark.parametrize(("file", "cause"), [("missing.pem", "No such file"), (__file__, "no certificate in PEM")])
def test_a_file_that_is_no_certificate_is_refused_at_the_start(file, cause):
    with pytest.raises(ValueError, match=cause):
        Upstream("https://127.0.0.1/v1", 5, file)
