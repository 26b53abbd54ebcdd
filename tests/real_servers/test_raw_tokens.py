"""Calls that vLLM's real parsers swallow or damage, through the proxy and through the middleware inside vLLM."""

import json
import sys
from contextlib import ExitStack

import httpx
import pytest

from gpu_ci.processes import free_port, running
from streamkit.wire.chat.plain import read_plainly
from streamkit.wire.recording import Recording
from tests.support import CALL, LYON, TOOLS

pytestmark = pytest.mark.timeout(300)

XML = "<tool_call>\n<function=get_weather>\n<parameter=city>\nLyon\n</parameter>\n</function>\n</tool_call>"
GEMMA = '<|tool_call>call:get_weather{city:<|"|>Lyon<|"|>}<tool_call|>'
SHOWN = "A call looks like {} in this format."
# What the model writes, what it means, and whether the server gets that right by itself.
OUTPUTS = {
    ("qwen", "qwen3_xml"): [
        (XML, ("", [LYON]), True),
        (CALL, ("", [LYON]), False),
        (f"Checking.\n{CALL}", ("Checking.", [LYON]), False),
    ],
    ("gemma", "gemma4"): [
        (GEMMA, ("", [LYON]), True),
        ("It is mild.", ("It is mild.", []), True),
        ('<|tool_call>call:get_weather(city="Lyon")<tool_call|>', ("", [LYON]), False),
        ('<|tool_call>call:get_weather{"city": "Lyon"}<tool_call|>', ("", [LYON]), False),
    ],
}


def read(url, script, stream):
    body = {"model": "m", "stream": stream, "messages": [{"role": "user", "content": "Go."}]}
    body |= {"tools": [TOOLS["get_weather"]], "vllm_xargs": {"script": script}}
    body |= {"chat_template_kwargs": {"enable_thinking": False}}
    response = httpx.post(f"{url}/chat/completions", json=body, timeout=60)
    assert b'token_ids":[' not in response.content
    choice = read_plainly(Recording(body=response.content)).choices.get(0)
    calls = choice and [(call.name, json.loads(call.arguments)) for call in choice.calls.values() if call.is_valid]
    return choice and (choice.text.strip(), calls)


def flags(parser):
    return ["--served-model-name", "m", "--enable-auto-tool-choice", "--tool-call-parser", parser]


def test_through_the_proxy(vllm, tmp_path):
    family, parser = "qwen", "qwen3_xml"
    with ExitStack() as stack:
        upstream, _ = stack.enter_context(vllm(family, *flags(parser)))
        command = [
            sys.executable,
            "-m",
            "streamkit",
            "serve",
            "--upstream",
            upstream,
            "--port",
            str(port := free_port()),
        ]
        stack.enter_context(running(command, f"http://127.0.0.1:{port}/healthz", tmp_path / "log"))
        read(proxy := f"http://127.0.0.1:{port}/v1", "Hello.", False)  # from which it learns that this is vLLM
        for script, meant, is_right_alone in OUTPUTS[family, parser]:
            assert (read(upstream, script, True) == meant) == is_right_alone, script
            assert [read(proxy, script, stream) for stream in (True, False)] == [meant] * 2, script
        # The call is withdrawn. Its text cannot go back between words that have left.
        assert read(upstream, SHOWN.format(XML), True)[1] == [LYON]
        assert read(proxy, SHOWN.format(XML), True) == (SHOWN.format(""), [])
        assert read(proxy, SHOWN.format(XML), False) == (SHOWN.format(XML), [])


def test_through_the_middleware_from_the_first_request_on(vllm):
    family, parser = "gemma", "gemma4"
    with vllm(family, *flags(parser), "--middleware", "streamkit.asgi.Middleware") as (url, log):
        for script, meant, _ in reversed(OUTPUTS[family, parser]):
            assert [read(url, script, stream) for stream in (True, False)] == [meant] * 2, script
    assert "damaged_call" in log.read_text()
