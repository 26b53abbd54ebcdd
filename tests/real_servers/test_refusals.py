"""Real servers refuse each request, the named remedy is chosen from their own words, and they take its request."""

from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from gpu_ci.cpu import HOME
from gpu_ci.processes import free_port, running
from streamkit.fitting import fit_for, fitted, is_final
from streamkit.request import Request
from streamkit.wire.failures import http_error, upstream_error
from tests.fitting.test_remedies import (
    ANSWER,
    NAMED,
    PDF,
    STRING,
    SYSTEM,
    USER,
    called,
    file,
    history,
    result,
    said,
    tool,
)
from tests.support import ROOT

pytestmark = pytest.mark.timeout(300)

STRICT = Path(__file__).with_name("strict.jinja")
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
IMAGE = history(said("user", [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}]))
FILE = history(said("user", [file("application/pdf", PDF)]))
ID = "abcdefghi"


def taking(schema, **function):
    parameters = {"type": "object", "properties": {"value": schema}, "required": ["value"]}
    return {"tools": [tool(description="Does it.", parameters=parameters, **function)]}


def like(template, *messages, **arguments):
    return history(*messages) | {"chat_template_kwargs": {"like": template, **arguments}}


TEMPLATES = [
    ("effort_level", like("qwen", USER, reasoning_effort="high")),
    ("late_system_message", like("qwen", SYSTEM, USER, ANSWER, SYSTEM, USER)),
    ("no_system_role", like("gemma2", SYSTEM, USER)),
    ("alternating_roles", like("gemma3", USER, USER)),
    ("no_tool_role", like("gemma3", USER, called(ID), result(ID))),
]
REFUSED = {
    "bare_vllm": [
        ("limit_above_context", {"max_tokens": 100_000}),
        ("limit_above_context", {"max_tokens": None, "max_completion_tokens": 100_000}),
        ("stream_options", {"stream": False, "stream_options": {"include_usage": True}}),
        ("no_images", IMAGE),
        ("files", FILE),
        ("no_tool_parser", taking(STRING)),
        ("no_tool_parser", taking(STRING) | {"tool_choice": "required"}),
        ("no_tool_parser", taking(STRING) | {"tool_choice": NAMED}),
        ("null_content", history(USER, called(ID), result(ID, None))),
        *TEMPLATES,
    ],
    "mistral_on_vllm": [
        ("template_arguments", {"chat_template_kwargs": {"enable_thinking": False}}),
        ("no_effort", {"reasoning_effort": "low"}),
        ("past_reasoning", history(USER, ANSWER | {"reasoning": "Hm."}, USER)),
        ("empty_answers", history(USER, said("assistant", None), USER)),
        ("late_system_message", history(USER, called(ID), result(ID), SYSTEM)),
        ("call_ids", history(USER, called("call_1"), result("call_1"))),
        ("call_ids", history(USER, called(ID, ID), result(ID), result(ID))),
        ("unpaired_calls", history(USER, result(ID))),
        ("unpaired_calls", history(USER, called(ID), USER, ANSWER, USER)),
        ("schema_format", taking(STRING | {"format": "path"}, strict=True)),
        ("schema_keywords", taking({"type": "array", "uniqueItems": True}, strict=True)),
        ("strict_tools", taking(STRING | {"pattern": "^(?!a).*$"}, strict=True)),
    ],
    "bare_llama": [
        ("no_jinja", taking(STRING)),
        ("no_jinja", {"tool_choice": "none"}),
        ("no_images", IMAGE),
        ("files", FILE),
        ("null_content", history(USER, {"role": "assistant"}, USER)),
    ],
    "llama_with_tools": [
        ("past_arguments", history(USER, called(ID, arguments='{"a'), result(ID))),
        ("schema_unanchored_patterns", taking(STRING | {"pattern": "a+"})),
        ("schema_without_type", taking({"type": "array", "items": True})),
        ("schema_without_type", taking({"type": "array", "items": False})),
        ("schema_references", taking({"$ref": "#/$defs/missing"})),
        ("schema_references", taking({"$ref": "other.json"})),
    ],
    "strict_llama": TEMPLATES,
}


@pytest.fixture(scope="module")
def bare_vllm(vllm):
    with vllm("qwen", "--served-model-name", "m", "--chat-template", STRICT) as (url, _):
        yield url, "m"


@pytest.fixture(scope="module")
def mistral_on_vllm(well_set_up):
    server = well_set_up("mistral")
    return server.url, server.model


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    @contextmanager
    def start(*flags):
        port, log = free_port(), tmp_path_factory.mktemp("llama") / "log"
        command = [HOME / "llama/bin/llama-server", "--model", HOME / "smollm2.gguf", "--ctx-size", "2048"]
        command += ["--host", "127.0.0.1", "--port", str(port), "--parallel", "1", "--threads", "1", *flags]
        with running(command, f"http://127.0.0.1:{port}/health", log):
            yield f"http://127.0.0.1:{port}/v1", "m"

    return start


@pytest.fixture(scope="module")
def bare_llama(llama):
    with llama("--no-jinja", "--chat-template", "chatml") as server:
        yield server


@pytest.fixture(scope="module")
def llama_with_tools(llama):
    with llama("--jinja", "--chat-template-file", ROOT / "gpu_ci/cpu/smollm2_tools.jinja") as server:
        yield server


@pytest.fixture(scope="module")
def strict_llama(llama):
    with llama("--jinja", "--chat-template-file", STRICT) as server:
        yield server


def asking(model, fields):
    return Request({"model": model, "messages": [USER], "max_tokens": 1, "stream": True}).replace(**fields)


def refusal_of(url, request):
    response = httpx.post(f"{url}/chat/completions", json=request.body, timeout=120, trust_env=False)
    if not response.is_success:
        return http_error(response.status_code, response.content)
    first_event = response.content.partition(b"\n")[0].removeprefix(b"data: ")
    return upstream_error(first_event) if first_event.startswith(b'{"error"') else None


CASES = [pytest.param(server, *case, id=f"{server}-{case[0]}") for server in REFUSED for case in REFUSED[server]]


@pytest.mark.parametrize(("server", "remedy", "fields"), CASES)
def test_one_remedy_makes_the_request_acceptable(request, server, remedy, fields):
    url, model = request.getfixturevalue(server)
    asked = asking(model, fields)
    refusal = refusal_of(url, asked)
    assert refusal, "the server took the request as it was"
    fit = fit_for(refusal, asked)
    assert (fit and fit.name) == remedy, refusal.original
    assert refusal_of(url, fitted(asked, [fit])[0]) is None


@pytest.mark.parametrize("server", ["bare_vllm", "mistral_on_vllm", "bare_llama"])
def test_a_prompt_that_is_too_long_has_no_remedy(request, server):
    url, model = request.getfixturevalue(server)
    asked = asking(model, history(said("user", "word " * 10_000)))
    refusal = refusal_of(url, asked)
    assert (fit_for(refusal, asked), is_final(refusal)) == (None, True)
