"""`wrap` sends a further request only where the first one went."""

import httpx
import httpx2
import openai
import pytest

import streamkit
from streamkit.testing import ScriptedServer
from tests.support import REQUEST, URL


@pytest.fixture
def servers(monkeypatch):
    """A server whose first step is empty, and another that stands for the environment's proxy."""
    own, proxy = ScriptedServer("", "Direct."), ScriptedServer("", "Through the proxy.")
    with own.listen() as own_url, proxy.listen() as proxy_url:
        monkeypatch.setenv("HTTP_PROXY", proxy_url.removesuffix("/v1"))
        yield f"{own_url}/chat/completions", proxy


@pytest.mark.parametrize(("trusts", "text", "at_proxy"), [(False, "Direct.", 0), (True, "Through the proxy.", 2)])
def test_the_environments_proxy_is_used_only_if_the_first_request_used_it(servers, trusts, text, at_proxy):
    url, proxy = servers
    with httpx.Client(trust_env=trusts) as client, client.stream("POST", url, json=REQUEST) as response:
        assert (streamkit.wrap_sync(response).result().text, len(proxy.requests)) == (text, at_proxy)


def test_nothing_is_sent_if_the_first_went_through_a_proxy_that_is_not_known(servers):
    url, proxy = servers
    hidden = ScriptedServer("", "Hi.")
    with hidden.listen() as hidden_url, httpx.Client(proxy=hidden_url.removesuffix("/v1")) as client:
        with client.stream("POST", url, json=REQUEST) as response, pytest.raises(streamkit.StreamError) as raised:
            streamkit.wrap_sync(response).result()
    assert (raised.value.kind, len(hidden.requests), proxy.requests) == ("empty", 1, [])


def test_nor_if_it_went_over_no_connection_at_all(servers):
    url, _ = servers
    with httpx.Client(transport=ScriptedServer("")) as client, pytest.raises(streamkit.StreamError) as raised:
        streamkit.wrap_sync(client.post(url, json=REQUEST)).result()
    assert "failed_second_try" not in [notice.kind for notice in raised.value.partial.notices]


@pytest.mark.parametrize("key", [{"headers": {"authorization": "Bearer sk-1"}}, {"auth": ("ana", "secret")}])
def test_a_key_that_a_redirect_has_taken_out_stays_out(key):
    other = ScriptedServer("", "Rain.")
    moved = httpx.MockTransport(lambda _: httpx.Response(307, headers={"location": "http://other/chat/completions"}))
    with httpx.Client(transport=moved, mounts={"http://other": other}, follow_redirects=True, **key) as client:
        assert streamkit.wrap_sync(client.post(URL, json=REQUEST), client=client).result().text == "Rain."
    assert ["authorization" in headers for headers in other.headers] == [False, False]


def test_an_sdks_stream_is_asked_again_through_the_sdks_own_client():

    own_client = httpx2.Client(transport=ScriptedServer("", "Rain."))
    sdk = openai.OpenAI(base_url=URL.removesuffix("/chat/completions"), api_key="none", http_client=own_client)
    assert streamkit.wrap_sync(sdk.chat.completions.create(**REQUEST)).result().text == "Rain."
