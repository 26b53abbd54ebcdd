import gzip
import time

import httpx
import httpx2
import openai
import pytest

import streamkit
from streamkit.testing import Reply, ScriptedServer
from tests.support import CALL, REQUEST, URL, payloads, sse


@pytest.fixture(scope="module")
def leaking():
    server = ScriptedServer(lambda body: Reply("It is", ending="hang") if body["model"] == "hang" else Reply(CALL))
    with server.listen() as url:
        yield server, url


def has_call(response):
    return any("tool_calls" in chunk["choices"][0]["delta"] for chunk in payloads(response.content))


def test_one_transport_serves_both_libraries(leaking):
    with streamkit.Transport() as transport:
        for library in (httpx, httpx2):
            response = library.Client(transport=transport).post(f"{leaking[1]}/chat/completions", json=REQUEST)
            assert (type(response), has_call(response)) == (library.Response, True)


@pytest.mark.anyio
@pytest.mark.parametrize("library", [httpx, httpx2])
async def test_the_async_one_does_too(leaking, library):
    async with library.AsyncClient(transport=streamkit.AsyncTransport()) as client:
        assert has_call(await client.post(f"{leaking[1]}/chat/completions", json=REQUEST))
        assert (await client.get(f"{leaking[1]}/models")).json()["data"]


def test_the_client_follows_a_given_transports_library():
    assert type(streamkit.http_client()) is httpx2.Client
    assert type(streamkit.http_client(httpx.HTTPTransport())) is httpx.Client


def test_more_than_a_hundred_streams_can_be_open(leaking):
    with streamkit.http_client() as client:
        request = client.build_request("POST", f"{leaking[1]}/chat/completions", json=REQUEST | {"model": "hang"})
        responses = [client.send(request, stream=True) for _ in range(120)]
        assert leaking[0].open_responses == 120
        for response in responses:
            response.close()
        deadline = time.monotonic() + 5
        while leaking[0].open_responses and time.monotonic() < deadline:
            time.sleep(0.01)
        assert leaking[0].open_responses == 0


@pytest.mark.parametrize(("exempt", "proxied"), [("example.org", 1), ("example.org,127.0.0.1", 0), ("127.0.0.0/8", 0)])
def test_the_environments_proxy_is_used_unless_the_host_is_exempt(leaking, monkeypatch, exempt, proxied):
    with (proxy := ScriptedServer(CALL)).listen() as proxy_url:
        monkeypatch.setenv("HTTP_PROXY", proxy_url.removesuffix("/v1"))
        monkeypatch.setenv("NO_PROXY", exempt)
        with streamkit.http_client() as client:
            assert has_call(client.post(f"{leaking[1]}/chat/completions", json=REQUEST))
    assert len(proxy.requests) == proxied


def test_streams_that_are_read_to_their_end_share_a_connection(leaking):
    with streamkit.http_client() as client:
        responses = [client.post(f"{leaking[1]}/chat/completions", json=REQUEST) for _ in range(3)]
        assert len({response.extensions["network_stream"] for response in responses}) == 1


def test_a_compressed_response_is_read():
    reply = Reply(body=gzip.compress(b"".join(sse(CALL))), headers=[("content-encoding", "gzip")])
    assert has_call(streamkit.http_client(ScriptedServer(reply)).post(URL, json=REQUEST))


def test_a_body_that_is_no_json_is_the_servers_to_refuse():
    assert streamkit.http_client(ScriptedServer(CALL)).post(URL, content=b"{").status_code == 400


def test_the_sdk_retries_an_early_failure():
    server = ScriptedServer(Reply(ending="error", headers=[("retry-after-ms", "1")]), "Hi.")
    sdk = openai.OpenAI(api_key="k", base_url="http://127.0.0.1/v1", http_client=streamkit.http_client(server))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in sdk.chat.completions.create(**REQUEST)) == "Hi."


def test_headers_leave_with_the_first_heartbeat(monkeypatch):
    now = iter(range(1, 10_000))
    monkeypatch.setattr(time, "monotonic", lambda: next(now))
    response = streamkit.http_client(ScriptedServer(Reply(CALL, finish_reason="length"))).post(URL, json=REQUEST)
    *heartbeats, last = payloads(response.content)
    assert (response.status_code, last["error"]["type"]) == (200, "truncated_call")
    assert heartbeats[-1]["choices"][0]["delta"] == {}


async def passing(events):
    async for event in events:
        yield event


def test_bad_options_are_refused_at_once():
    with pytest.raises(TypeError, match="no option 'observe'"):
        streamkit.Transport(observe=True)
    with pytest.raises(TypeError, match="AsyncTransport"):
        streamkit.http_client(pipeline=passing)


@pytest.mark.anyio
async def test_an_async_stage_runs_under_the_async_transport():
    async with streamkit.async_http_client(ScriptedServer(CALL), pipeline=streamkit.default_pipeline() | passing) as c:
        assert has_call(await c.post(URL, json=REQUEST))


def test_a_second_try_needs_no_second_connection():
    one_connection = httpx.HTTPTransport(limits=httpx.Limits(max_connections=1))
    with ScriptedServer("", "Hi.").listen() as url, streamkit.http_client(one_connection) as client:
        assert b"Hi" in client.post(f"{url}/chat/completions", json=REQUEST, timeout=2).content
