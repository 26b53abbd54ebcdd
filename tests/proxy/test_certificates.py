"""An upstream whose certificate a private CA has signed."""

import asyncio
import ssl

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import TestServer as Listening
from yarl import URL

from streamkit import StreamError
from streamkit.proxy.upstream import Upstream

CA = trustme.CA()


async def status_from(name, ca_file):
    CA.issue_cert(name).configure_cert(context := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))
    await (server := Listening(web.Application())).start_server(ssl=context)
    await (upstream := Upstream(url := f"https://127.0.0.1:{server.port}/v1", 5, ca_file)).open()
    try:
        return (await upstream.call("GET", URL(url), [], b"").head())[0]
    finally:
        await upstream.aclose()
        await server.close()


def test_it_is_trusted_with_the_cas_file_and_only_for_its_own_name():
    with CA.cert_pem.tempfile() as ca_file:
        assert asyncio.run(status_from("127.0.0.1", ca_file)) == 404
        with pytest.raises(StreamError, match="certificate was not accepted: IP address mismatch"):
            asyncio.run(status_from("other.test", ca_file))


def test_without_it_the_error_names_the_certificate_and_the_flag():
    with pytest.raises(StreamError, match=r"certificate was not accepted: unable to get local issuer.*--ca-file"):
        asyncio.run(status_from("127.0.0.1", None))


@pytest.mark.parametrize(("file", "cause"), [("missing.pem", "No such file"), (__file__, "no certificate in PEM")])
def test_a_file_that_is_no_certificate_is_refused_at_the_start(file, cause):
    with pytest.raises(ValueError, match=cause):
        Upstream("https://127.0.0.1/v1", 5, file)
