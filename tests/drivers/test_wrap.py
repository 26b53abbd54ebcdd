import json
import subprocess
import sys

import anyio
import httpx
import httpx2
import openai
import pytest

import streamkit
from streamkit import Finish, Limits, StreamError, Text, ToolCall, ToolCallDelta
from streamkit.testing import Reply, ScriptedServer
from streamkit.testing.replies import DONE, event
from tests.support import CALL, LYON, REQUEST, URL, calls_of, native, payloads, run, sse

LEAK = f"Wait.{CALL}"
PARTS = sse("Wait.", CALL)
BROKEN = Reply(calls=[("get_weather", '{"city": "L')])


def sdk(server):
    return openai.OpenAI(api_key="k", base_url="http://127.0.0.1/v1", http_client=httpx2.Client(transport=server))


def async_sdk(server):
    client = httpx2.AsyncClient(transport=server)
    return openai.AsyncOpenAI(api_key="k", base_url="http://127.0.0.1/v1", http_client=client)


def assert_mended(step):
    assert (step.text, calls_of(step)) == ("Wait.", [LYON])


@pytest.mark.parametrize("library", [httpx, httpx2])
def test_a_response_knows_its_request(library):
    with library.Client(transport=ScriptedServer(LEAK)) as client:
        with client.stream("POST", URL, json=REQUEST) as response:
            assert_mended(streamkit.wrap_sync(response).result())
        assert_mended(streamkit.wrap_sync(client.post(URL, json=REQUEST | {"stream": False})).result())


def test_sdk_objects():
    completions = sdk(ScriptedServer(LEAK)).chat.completions
    assert_mended(streamkit.wrap_sync(completions.create(**REQUEST)).result())
    assert_mended(run(list(completions.create(**REQUEST))))
    assert_mended(run(completions.create(**REQUEST | {"stream": False})))
    with completions.with_streaming_response.create(**REQUEST) as response:
        assert_mended(streamkit.wrap_sync(response).result())
    with completions.stream(model="m", messages=[], tools=REQUEST["tools"]) as helper:
        assert_mended(streamkit.wrap_sync(helper).result())
    next(begun := completions.create(**REQUEST))
    assert_mended(streamkit.wrap_sync(begun).result())


@pytest.mark.parametrize("source", [PARTS, b"".join(PARTS), payloads(b"".join(PARTS)), map(bytearray, PARTS)])
def test_iterables(source):
    assert_mended(run(source))


def test_an_error_that_the_sdk_drops_is_seen_under_its_stream():
    server = ScriptedServer(Reply(body=[*sse("a", finish=None), b'error: {"message": "boom"}\n\n', DONE]))
    assert len(list(sdk(server).chat.completions.create(**REQUEST))) == 2
    with pytest.raises(StreamError, match="boom"):
        streamkit.wrap_sync(sdk(server).chat.completions.create(**REQUEST)).result()


def test_previews_come_as_the_fragments_do_and_the_call_at_the_end():
    more = {"tool_calls": [{"index": 0, "function": {"arguments": '"Lyon"}'}}]}
    assert list(streamkit.wrap_sync(sse(native("get_weather", '{"city": '), more), REQUEST)) == [
        ToolCallDelta("call_0", "get_weather", '{"city": '),
        ToolCallDelta("call_0", "get_weather", '"Lyon"}'),
        ToolCall(*LYON, id="call_0", raw='{"city": "Lyon"}'),
        Finish("tool_calls"),
    ]


def test_the_message_goes_back_with_the_servers_own_fields():
    signature = {"google": {"thought_signature": "c2ln"}}
    call = native("get_weather", '{ "city":"Lyon" }', extra_content=signature)
    message = run(sse({"reasoning_content": "Hm."}, call)).message
    del call["tool_calls"][0]["index"]
    assert json.loads(json.dumps(message)) == {"role": "assistant", "content": None, "reasoning_content": "Hm.", **call}


def test_leaving_early_closes_the_source():
    server = ScriptedServer("one two three")
    with streamkit.wrap_sync(source := sdk(server).chat.completions.create(**REQUEST)) as stream:
        assert (next(stream), server.open_responses) == (Text("one"), 1)
    assert (server.open_responses, source.response.is_closed) == (0, True)
    with pytest.raises(RuntimeError, match="left before its end"):
        stream.result()


def test_so_does_leaving_before_the_first_read_and_a_stage_that_raises():
    completions = sdk(ScriptedServer("one two three")).chat.completions
    streamkit.wrap_sync(first := completions.create(**REQUEST)).close()
    with pytest.raises(ZeroDivisionError):
        list(streamkit.wrap_sync(second := completions.create(**REQUEST), pipeline=lambda event: 1 / 0))
    assert first.response.is_closed
    assert second.response.is_closed


def test_a_stream_is_read_in_one_form():
    next(stream := streamkit.wrap_sync(PARTS))
    with pytest.raises(RuntimeError, match="already being read as events"):
        next(stream.sse())


@pytest.mark.parametrize(
    ("source", "message"), [("data: {}", "not str"), (["data: {}"], "not str"), (None, "not NoneType")]
)
def test_what_is_no_source_is_a_type_error(source, message):
    with pytest.raises(TypeError, match=message):
        run(source)


def test_importing_streamkit_loads_no_heavy_library():
    heavy = [
        "typer",
        "rich",
        "uvicorn",
        "httptools",
        "hypothesis",
        "openai",
        "httpx",
        "anthropic",
        "botocore",
        "streamkit.client",
    ]
    code = f"import sys, streamkit; streamkit.wrap; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.fixture(scope="module")
def real_server():
    """It gives the reply that a request names, over a real socket."""
    replies = {
        "leak": Reply(LEAK),
        "broken": BROKEN,
        "drop": Reply("It is", ending="drop"),
        "hang": Reply("It is", ending="hang"),
        "refuse": Reply(status=429),
    }
    server = ScriptedServer(lambda body: Reply(LEAK) if body.get("seed") else replies[body["model"]])
    with server.listen() as url:
        yield server, f"{url}/chat/completions"


FAILURES = [("drop", "incomplete", 502, "It is"), ("hang", "stalled", 504, "It is"), ("refuse", "http", 429, "")]


@pytest.mark.parametrize(("model", "kind", "status", "text"), FAILURES)
def test_failures_on_a_socket(real_server, model, kind, status, text):
    with (
        httpx.stream("POST", real_server[1], json=REQUEST | {"model": model}, timeout=None) as response,
        pytest.raises(StreamError) as raised,
    ):
        streamkit.wrap_sync(response, limits=Limits(idle_timeout=0.3)).result()
    assert (raised.value.kind, raised.value.status, raised.value.partial.text) == (kind, status, text)


def test_a_second_try_needs_no_client(real_server):
    with httpx2.stream("POST", real_server[1], json=REQUEST | {"model": "broken", "seed": 0}) as response:
        assert calls_of(streamkit.wrap_sync(response).result()) == [LYON]


@pytest.mark.anyio
class TestAsync:
    @pytest.mark.parametrize("library", [httpx, httpx2])
    @pytest.mark.parametrize("model", ["leak", "broken"])
    async def test_a_response_on_a_socket(self, real_server, library, model):
        request = REQUEST | {"model": model, "seed": 0}
        async with library.AsyncClient() as client, client.stream("POST", real_server[1], json=request) as response:
            assert calls_of(await streamkit.wrap(response).result()) == [LYON]

    @pytest.mark.parametrize(("model", "kind", "status", "text"), FAILURES)
    async def test_failures_on_a_socket(self, real_server, model, kind, status, text):
        request = REQUEST | {"model": model}
        async with httpx2.AsyncClient() as client, client.stream("POST", real_server[1], json=request) as response:
            with pytest.raises(StreamError) as raised:
                await streamkit.wrap(response, limits=Limits(idle_timeout=0.3)).result()
        assert (raised.value.kind, raised.value.status, raised.value.partial.text) == (kind, status, text)

    async def test_an_sdk_stream_in_each_form(self):
        async def stream():
            return streamkit.wrap(await async_sdk(ScriptedServer(LEAK)).chat.completions.create(**REQUEST))

        assert "".join([piece async for piece in (await stream()).text()]) == "Wait."
        assert_mended(run([item async for item in (await stream()).chunks()]))
        assert_mended(run([part async for part in (await stream()).sse()]))

    async def test_cancelling_a_read_closes_the_connection(self, real_server):
        server, url = real_server
        async with httpx2.AsyncClient() as client:
            request = client.build_request("POST", url, json=REQUEST | {"model": "hang"})
            response = await client.send(request, stream=True)
            with anyio.move_on_after(0.1):
                await streamkit.wrap(response).result()
            with anyio.fail_after(5):
                while server.open_responses:
                    await anyio.sleep(0.01)
            assert response.is_closed

    async def test_leaving_early_closes_a_generator(self):
        async def source():
            for part in sse("a", "b"):
                yield part

        async with streamkit.wrap(parts := source()) as stream:
            assert await anext(stream) == Text("a")
        assert parts.ag_frame is None

    async def test_a_source_that_raises_is_incomplete(self):
        async def source():
            yield event({"choices": [{"delta": {"content": "a"}}]})
            raise OSError("gone")

        with pytest.raises(StreamError, match="OSError: gone") as raised:
            await streamkit.wrap(source()).result()
        assert (raised.value.kind, type(raised.value.__cause__)) == ("incomplete", OSError)

    async def test_the_wrong_twin_names_the_right_one(self):
        with sdk(ScriptedServer(LEAK)).chat.completions.create(**REQUEST) as source:
            with pytest.raises(TypeError, match="wrap_sync"):
                streamkit.wrap(source)
        async with await async_sdk(ScriptedServer(LEAK)).chat.completions.create(**REQUEST) as source:
            with pytest.raises(TypeError, match=r"streamkit\.wrap\."):
                streamkit.wrap_sync(source)


def test_every_public_name_exists():
    assert all(getattr(streamkit, name) for name in streamkit.__all__)


def test_a_request_of_tools_alone_is_laid_over_the_one_that_was_sent():
    server = ScriptedServer("", CALL)
    with httpx.Client(transport=server) as client:
        with client.stream("POST", URL, json=REQUEST | {"tools": [], "seed": 1}) as response:
            step = streamkit.wrap_sync(response, {"tools": REQUEST["tools"]}, client=client).result()
    assert (len(step.calls), server.requests[1]["messages"]) == (1, REQUEST["messages"])
