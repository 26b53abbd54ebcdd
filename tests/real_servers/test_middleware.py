"""The middleware inside vLLM's real server, where Gemma's call leaks through the hermes parser."""

import json
import re
import time

import httpx
import openai
import pytest

from tests.support import TOOLS

REQUEST = {
    "model": "gemma",
    "messages": [{"role": "user", "content": "Will it rain in Lyon?"}],
    "tools": [TOOLS["get_weather"]],
}


def writing(script):
    return REQUEST | {"extra_body": {"vllm_xargs": {"script": script}}}


@pytest.fixture(scope="module")
def server(vllm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    flags = ["--served-model-name", "gemma", "--api-key", "sk-the-right-key", "--enable-auto-tool-choice"]
    flags += ["--tool-call-parser", "hermes", "--middleware", "streamkit.asgi.Middleware"]
    flags += ["--allowed-origins", '["http://a.test"]']
    with vllm("gemma", *flags, STREAMKIT_SAVE_TO=str(folder)) as (url, log):
        with openai.OpenAI(base_url=url, api_key="sk-the-right-key", max_retries=0) as client:
            client.log, client.folder = log, folder
            yield client


def test_the_leaked_call_is_a_real_one_streamed_or_not(server):
    with server.chat.completions.stream(**REQUEST) as stream:
        completions = [stream.get_final_completion(), server.chat.completions.create(**REQUEST)]
    for [choice] in (completion.choices for completion in completions):
        [call] = choice.message.tool_calls
        assert (call.function.name, json.loads(call.function.arguments)) == ("get_weather", {"city": "Lyon"})
        assert (choice.finish_reason, choice.message.content or "") == ("tool_calls", "")
    assert "text_call (model 'gemma')" in server.log.read_text()
    assert len(list(server.folder.glob("*text_call*"))) == 2


def test_its_metrics_are_on_vllms_own_page_and_the_id_is_in_vllms_log(server):
    request_id = server.chat.completions.create(**REQUEST)._request_id
    page = httpx.get(str(server.base_url).replace("/v1/", "/metrics")).text
    assert re.search(r'^streamkit_responses_total\{model="gemma",outcome="mended"\} [1-9]', page, re.M)
    assert f"[request {request_id}]" in server.log.read_text()
    assert "streamkit mends with Pipeline(" in server.log.read_text()


def test_a_regeneration_runs_inside_the_server_behind_its_key(server):
    broken = '<|tool_call>call:get_weather{city:<|"|>Ly'
    scripts = {"script": broken, "script_for_seed_2": broken + 'on<|"|>}<tool_call|>'}
    request = REQUEST | {"seed": 1, "extra_body": {"vllm_xargs": scripts}}
    [call] = server.chat.completions.create(**request).choices[0].message.tool_calls
    assert json.loads(call.function.arguments) == {"city": "Lyon"}
    assert "regenerated_arguments" in server.log.read_text()


def test_its_own_errors_keep_vllms_cors_headers(server):
    with pytest.raises(openai.UnprocessableEntityError, match="token limit") as raised:
        server.chat.completions.create(**REQUEST, max_tokens=12, stream=True, extra_headers={"origin": "http://a.test"})
    assert raised.value.response.headers["access-control-allow-origin"] == "http://a.test"


def test_a_refused_request_is_vllms_answer_and_is_not_saved(server):
    before = len(list(server.folder.iterdir()))
    response = httpx.post(f"{server.base_url}chat/completions", json=REQUEST)
    assert (response.status_code, response.json()) == (401, {"error": "Unauthorized"})
    assert len(list(server.folder.iterdir())) == before


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_stops_the_engine(server, stream):
    before = server.log.read_text().count("engine aborted")
    if stream:
        server.chat.completions.create(**writing("word " * 3000), stream=True).close()
    else:
        with pytest.raises(openai.APITimeoutError):
            server.chat.completions.create(**writing("word " * 3000), timeout=0.5)
    time.sleep(1)
    assert server.log.read_text().count("engine aborted") == before + 1
    assert "Traceback" not in server.log.read_text().partition("Application startup complete")[2]
