"""The exact request that each profile sends."""

import pytest

import streamkit
from streamkit.profiles import Qwen38
from streamkit.testing import Reply
from tests.support import CALL, LYON, TOOLS, calls_of

GEMMA, QWEN, MISTRAL = "google/gemma-4-31B-it", "Qwen/Qwen3.8-27B", "mistralai/Mistral-Small-3.2-24B-Instruct-2506"
BASE = {"messages": [{"role": "user", "content": "Go."}], "stream": True, "stream_options": {"include_usage": True}}
GEMMA_SAMPLING = {"temperature": 1.0, "top_p": 0.95, "top_k": 64}
QWEN_SAMPLING = {"temperature": 0.7, "top_p": 0.8, "top_k": 20, "presence_penalty": 1.5}
QWEN_THINKING = {"temperature": 1.0, "top_p": 0.95, "top_k": 20, "presence_penalty": 0.0}
ON, OFF = ({"chat_template_kwargs": {"enable_thinking": thinks}} for thinks in (True, False))
WEATHER = TOOLS["get_weather"]


def strict(value):
    return [WEATHER | {"function": WEATHER["function"] | {"strict": value}}]


def without_top_k(sampling):
    return {key: value for key, value in sampling.items() if key != "top_k"}


REQUESTS = {
    # rule: the client's name, the caller's fields, what is sent besides the model and BASE
    "Gemma": (GEMMA, {}, GEMMA_SAMPLING),
    "Gemma has no levels": (GEMMA, {"reasoning": "low"}, GEMMA_SAMPLING | ON),
    "Gemma off": (GEMMA, {"reasoning": "off"}, GEMMA_SAMPLING | OFF),
    "Qwen does not think by default": (QWEN, {}, QWEN_SAMPLING | OFF),
    "Qwen low": (QWEN, {"reasoning": "low"}, QWEN_THINKING | ON | {"reasoning_effort": "low"}),
    "Qwen medium": (QWEN, {"reasoning": "medium"}, QWEN_THINKING | ON | {"reasoning_effort": "medium"}),
    "Qwen spells high otherwise": (QWEN, {"reasoning": "high"}, QWEN_THINKING | ON | {"reasoning_effort": "xhigh"}),
    "a small Qwen has no known sampling": ("Qwen/Qwen3.5-4B", {}, OFF),
    "Mistral": (MISTRAL, {}, {"temperature": 0.15}),
    "Mistral gets no word of reasoning": (MISTRAL, {"reasoning": "high"}, {"temperature": 0.15}),
    "nor does Magistral, which always thinks": ("mistralai/Magistral-Small-2506", {"reasoning": "high"}, {}),
    "Small 4 has one effort": ("mistralai/Mistral-Small-4-119B", {"reasoning": "low"}, {"reasoning_effort": "high"}),
    "or none": ("mistralai/Mistral-Small-4-119B", {"reasoning": "off"}, {"reasoning_effort": "none"}),
    "an unknown model gets nothing": ("lab/model", {}, {}),
    "but the usual efforts": ("lab/model", {"reasoning": "off"}, {"reasoning_effort": "none"}),
    "the caller's values win": (GEMMA, {"temperature": 0, "top_k": None}, {"temperature": 0, "top_p": 0.95}),
    "and decide which sampling fits": (QWEN, ON, QWEN_THINKING | ON),
    "template arguments are merged": (
        QWEN,
        {"chat_template_kwargs": {"a": 1}},
        QWEN_SAMPLING | {"chat_template_kwargs": {"enable_thinking": False, "a": 1}},
    ),
    "Ollama has its own spelling": (
        "ollama:qwen3.8:27b",
        {},
        without_top_k(QWEN_SAMPLING) | {"reasoning_effort": "none"},
    ),
    "also for high": (
        "ollama:qwen3.8:27b",
        {"reasoning": "high"},
        without_top_k(QWEN_THINKING) | {"reasoning_effort": "high"},
    ),
    "llama.cpp tells the template": (
        "llamacpp:Qwen3.8-27B-Q4_K_M.gguf",
        {"reasoning": "high"},
        QWEN_THINKING | {"chat_template_kwargs": {"enable_thinking": True, "reasoning_effort": "xhigh"}},
    ),
    "vLLM checks strict tools for Mistral": (
        MISTRAL,
        {"tools": [WEATHER]},
        {"temperature": 0.15, "tools": strict(True)},
    ),
    "unless told not to": (MISTRAL, {"tools": strict(False)}, {"temperature": 0.15, "tools": strict(False)}),
    "it does not for Gemma": (GEMMA, {"tools": strict(True)}, GEMMA_SAMPLING | {"tools": [WEATHER]}),
    "nor does Ollama": ("ollama:mistral-small3.2", {"tools": [WEATHER]}, {"temperature": 0.15, "tools": [WEATHER]}),
}


@pytest.mark.parametrize(("name", "fields", "sent"), REQUESTS.values(), ids=list(REQUESTS))
def test_the_exact_request(client, name, fields, sent):
    (asked := client(name)).complete("Go.", **fields)
    assert asked.server.requests == [{"model": name.removeprefix("ollama:").removeprefix("llamacpp:")} | BASE | sent]


def test_a_requests_values_beat_the_clients_and_those_the_profiles(client):
    asked = client(QWEN, profile=Qwen38(temperature=0.1, top_p=0.2, top_k=3), top_p=0.5, top_k=4)
    asked.complete("Go.", top_k=5)
    assert [asked.server.requests[0][key] for key in ("temperature", "top_p", "top_k")] == [0.1, 0.5, 5]


@pytest.mark.parametrize("name", [None, "vllm", "vllm:", "vllm:prod", "prod"])
def test_the_servers_one_model_is_taken_and_its_root_names_the_profile(client, name):
    asked = client(name, Reply(calls=[("search_docs", {"query": "a", "cursor": "null"})]), models={"prod": GEMMA})
    step = asked.complete("Go.", tools=[TOOLS["search_docs"]])
    assert (asked.model(), asked.server.requests[0]["top_k"]) == ("prod", 64)
    assert step.calls[0].arguments["cursor"] is None  # the pipeline has that profile too


def test_among_several_models_one_must_be_named(client):
    with pytest.raises(ValueError, match="offers 'a', 'b'"):
        client("ollama:", models={"a": "", "b": ""}).complete("Go.")


def test_a_presets_key_comes_from_its_own_variable(client, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not for this server")
    monkeypatch.setenv("LM_API_TOKEN", "token\n")
    for name in ("lmstudio:m", "vllm:m"):
        (asked := client(name)).complete("Go.")
        assert asked.server.headers[0].get("authorization") == ("Bearer token" if name == "lmstudio:m" else None)


def test_a_level_that_does_not_exist_is_refused(client):
    with pytest.raises(ValueError, match="off, low, medium, high"):
        client(QWEN).complete("Go.", reasoning="xhigh")


def test_a_server_with_no_parser_gets_the_tools_in_the_prompt(client):
    message = b'{"error": {"message": "auto tool choice requires --enable-auto-tool-choice and --tool-call-parser"}}'
    asked = client(QWEN, Reply(status=400, body=message), CALL, "It rains.")
    step = asked.complete([{"role": "system", "content": "Be brief."}, *BASE["messages"]], tools=[WEATHER])
    assert calls_of(step) == [LYON]
    result = {"role": "tool", "tool_call_id": step.calls[0].id, "content": "Rain."}
    asked.complete([*BASE["messages"], step.message, result], tools=[WEATHER])

    _, second, third = asked.server.requests
    assert "tools" not in second | third
    assert second["messages"][0]["content"].startswith(
        'Be brief.\n\nYou can call these tools:\n<tools>\n{"name": "get_w'
    )
    assert third["messages"][2:] == [
        {"role": "assistant", "content": CALL.replace(">{", ">\n{").replace("}<", "}\n<")},
        {"role": "user", "content": "<tool_response>\nRain.\n</tool_response>"},
    ]


def test_a_second_try_is_fitted_like_any_request(client):
    history = [{"role": "developer", "content": "Be brief."}, *BASE["messages"]]
    asked = client(QWEN, Reply(calls=[("get_weather", '{"city": "L')]), Reply(calls=[LYON]))
    assert calls_of(asked.complete(history, tools=[WEATHER])) == [LYON]
    assert [message["role"] for message in asked.server.requests[1]["messages"]] == [
        "system",
        "user",
    ]


def test_the_docs_profile(client, monkeypatch):
    monkeypatch.setattr(streamkit.profiles.registry, "_registered", [])
    import examples.new_model

    asked = client("ollama:heron2:7b", "<answer>[1, 2]</answer>")
    assert asked.extract("Count.", list[int]) == [1, 2]
    [sent] = asked.server.requests
    assert (sent["temperature"], sent["messages"][0]) == (0.6, {"role": "system", "content": "You are Heron."})
    assert isinstance(asked.profile(), examples.new_model.Heron)


def test_the_root_beats_an_alias_that_has_outlived_its_model(client):
    assert type(client("qwen3.8", models={"qwen3.8": MISTRAL}).profile()).__name__ == "MistralSmall32"
    assert type(client("qwen3.8", models={"qwen3.8": "/models/qwen"}).profile()).__name__ == "Qwen38"


def test_a_requests_level_beats_the_clients_effort(client):
    (asked := client(QWEN, reasoning_effort="none")).complete("Go.", reasoning="low", **ON)
    assert asked.server.requests[0]["reasoning_effort"] == "low"
