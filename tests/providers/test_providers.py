import dataclasses
import json
import os
import time
from collections.abc import Iterator
from functools import partial

import httpx
import pydantic
import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.validate import validate_parameters
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

import streamkit
from streamkit import StreamError
from streamkit.providers import PROVIDERS, Aws, Google
from tests.providers import vendors
from tests.support import CALL, LYON, TOOLS, calls_of

KEY = "sk-made-up-0123456789abcdef"
JSON = {"content-type": "application/json"}
STANDARD = {
    "prompt_tokens": 1000,
    "completion_tokens": 100,
    "total_tokens": 1100,
    "prompt_tokens_details": {"cached_tokens": 400},
    "completion_tokens_details": {"reasoning_tokens": 30},
}
APART = STANDARD | {"completion_tokens": 70, "completion_tokens_details": None}
AWS = Aws(region="eu-west-3", access_key="AKIAMADEUP", secret_key="made-up")
GOOGLE = Google(project="p", location="europe-west1", use_gcloud=True)
LOW = {"reasoning_effort": "low"}
ADAPTIVE = {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": "low"}}

MODELS = {
    # name: its answer, the end of its path, fields that it must be sent, its credentials
    "openai:gpt-5": (partial(vendors.chat, STANDARD), "/chat/completions", LOW | {"max_completion_tokens": 4000}, None),
    "gemini:gemini-2.5-flash": (partial(vendors.chat, APART), "/chat/completions", LOW | {"max_tokens": 4000}, None),
    "xai:grok-4.3": (partial(vendors.chat, APART), "/chat/completions", LOW | {"max_tokens": 4000}, None),
    "deepseek:deepseek-flash": (
        partial(vendors.chat, STANDARD),
        "/chat/completions",
        LOW | {"thinking": {"type": "enabled"}},
        None,
    ),
    "anthropic:claude-sonnet-4-6": (vendors.messages_sse, "/v1/messages", ADAPTIVE | {"max_tokens": 4000}, None),
    "bedrock:openai.gpt-oss-120b-1:0": (
        partial(vendors.chat, STANDARD),
        "/chat/completions",
        {"max_completion_tokens": 4000},
        AWS,
    ),
    "bedrock:us.anthropic.claude-sonnet-4-6": (
        vendors.messages_on_bedrock,
        "-4-6/invoke-with-response-stream",
        ADAPTIVE,
        AWS,
    ),
    "bedrock:amazon.nova-pro-v1:0": (
        vendors.converse,
        "-v1%3A0/converse-stream",
        {"inferenceConfig": {"maxTokens": 4000}},
        AWS,
    ),
    "vertex:google/gemini-2.5-flash": (partial(vendors.chat, APART), "/chat/completions", LOW, GOOGLE),
    "vertex:claude-haiku-4-5@20251001": (
        vendors.messages_sse,
        "/projects/p/locations/europe-west1/publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict",
        {"thinking": {"type": "enabled", "budget_tokens": 2048}},
        GOOGLE,
    ),
}


@pytest.fixture(autouse=True)
def gcloud(tmp_path, monkeypatch):
    (script := tmp_path / "gcloud").write_text(f"#!/bin/sh\necho {KEY}\n")
    script.chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture(params=MODELS)
def vendor(request, server):
    answer, path, fields, credentials = MODELS[request.param]
    options = {"credentials": credentials} if credentials else {"api_key": KEY}
    with streamkit.SyncClient(request.param, base_url=server.url, max_tokens=4000, **options) as client:
        client.name, client.answer, client.path, client.fields = request.param, answer, path, fields
        yield client


def in_the_vendors_shape(request):
    """pydantic checks an `Iterable` only as it is read, so this reads all of it."""

    def read(value):
        if isinstance(value, dict):
            return {key: read(inner) for key, inner in value.items()}
        return [read(inner) for inner in value] if isinstance(value, list | Iterator) else value

    if request.path.endswith("converse-stream"):
        return validate_parameters(request.body | {"modelId": "m"}, vendors.CONVERSE.input_shape) is None
    kind = CompletionCreateParamsStreaming if request.path.endswith("completions") else MessageCreateParamsStreaming
    body = {"model": "m", "stream": True} | request.body
    adapter = pydantic.TypeAdapter(kind)
    checked = read(adapter.validate_python(body))
    return body.keys() - checked.keys() <= {"anthropic_version", "thinking"}  # the last is DeepSeek's own


def test_two_steps_with_their_requests_usage_and_cost(vendor, server):
    server.answers = [vendor.answer()] * 2
    history = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Rain?"}]
    step = vendor.complete(history, tools=[TOOLS["get_weather"]], reasoning="low")
    assert (step.text, calls_of(step), step.finish_reason) == ("Hi.", [LYON], "tool_calls")
    vendor.complete(
        [*history, step.message, {"role": "tool", "tool_call_id": "call_0", "content": "Yes."}],
        tools=[TOOLS["get_weather"]],
    )

    first, second = server.requests
    assert first.path.endswith(vendor.path)
    assert first.body | vendor.fields == first.body
    assert in_the_vendors_shape(first)
    assert in_the_vendors_shape(second)
    assert second.content.count(b'"call_0"') == 2
    assert KEY in str(first.headers) or "AKIAMADEUP/" in first.headers["authorization"]
    entry, totals = vendor.ledger.entries[0], vendor.ledger.totals
    assert (entry.model, entry.input_tokens, entry.cached_tokens, entry.output_tokens) == (vendor.name, 1000, 400, 100)
    assert entry.reasoning_tokens == (0 if "nova" in vendor.name else 30)
    assert 0 < entry.dollars == totals.dollars / 2 < 0.01


def test_a_429_is_tried_again_when_the_provider_says(vendor, server):
    server.answers = [(429, JSON | {"retry-after": "0.05"}, b'{"message": "Slow down"}'), vendor.answer()]
    start = time.monotonic()
    assert vendor.complete("Go.").text == "Hi."
    assert time.monotonic() - start >= 0.05
    assert (len(server.requests), [entry.error for entry in vendor.ledger.entries]) == (2, [None])


def test_a_bad_key_is_a_clear_error_that_does_not_show_it(vendor, server):
    echo = KEY if vendor.name.split(":")[0] not in ("bedrock", "vertex") else "that"
    server.answers = [(401, JSON, json.dumps({"error": {"message": f"Bad key {echo}"}}).encode())]
    with pytest.raises(StreamError, match=r"HTTP 401.*Bad key") as raised:
        vendor.complete("Go.")
    assert KEY not in f"{raised.value!r} {raised.value.original} {vendor.async_client._endpoint.credentials!r}"
    assert (len(server.requests), vendor.ledger.totals.dollars) == (1, 0)


def test_a_failure_in_mid_stream_keeps_the_text_and_is_billed(vendor, server):
    server.answers = [vendor.answer(fails=True)]
    with pytest.raises(StreamError, match="Overloaded") as raised:
        vendor.complete("Go.")
    [entry] = vendor.ledger.entries
    assert (raised.value.kind, raised.value.partial.text) == ("upstream", "Hi.")
    assert (entry.error, entry.estimated, entry.input_tokens > 0) == ("upstream", True, True)


def test_claude_gets_its_thinking_back_and_its_cache_breakpoints(server):
    server.answers = [vendors.messages_sse()] * 2
    with streamkit.SyncClient("anthropic:claude-opus-5", base_url=server.url, api_key=KEY) as client:
        history = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Rain?"}]
        step = client.complete(history)
        client.complete([*history, step.message, {"role": "tool", "tool_call_id": "call_0", "content": "Yes."}])
    body, point = server.requests[1].body, {"cache_control": {"type": "ephemeral"}}
    assert body["system"] == [{"type": "text", "text": "Be brief."} | point]
    assert body["messages"][1]["content"][0] == {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    assert body["messages"][2]["content"] == [
        {"type": "tool_result", "tool_use_id": "call_0", "content": "Yes."} | point
    ]
    assert server.requests[1].content.count(b"cache_control") == 2


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("bedrock:qwen.qwen3-32b", "https://bedrock-mantle.{region}.api.aws/v1"),
        ("bedrock:google.gemma-4-31b", "https://bedrock-mantle.{region}.api.aws/openai/v1"),
        ("bedrock:global.xai.grok-4.7", "https://bedrock-runtime.{region}.amazonaws.com/openai/v1"),
        ("bedrock:us.meta.llama4-scout-17b-instruct-v1:0", "https://bedrock-runtime.{region}.amazonaws.com"),
        *(
            (f"bedrock:{place}.openai.gpt-5.5", "https://bedrock-runtime.{region}.amazonaws.com/openai/v1")
            for place in ("jp", "au", "ca", "in", "us-gov", "arn:aws:bedrock:us-east-1:1:inference-profile/us")
        ),
        (
            "bedrock:arn:aws:bedrock:us-east-1:1:application-inference-profile/a1b2",
            "https://bedrock-runtime.{region}.amazonaws.com",
        ),
        ("bedrock:inception.mercury", "https://bedrock-mantle.{region}.api.aws/v1"),
    ],
)
def test_each_bedrock_model_has_its_host(name, url):
    assert PROVIDERS["bedrock"].for_model(name.partition(":")[2]).base_url == url


def ask(server, name, **options):
    server.answers.append(vendors.chat(STANDARD))
    with streamkit.SyncClient(name, base_url=server.url, retries=0, **options) as client:
        client.complete("Go.")
    return server.requests[-1]


def test_a_profiles_signature_covers_the_very_bytes_that_are_sent(server):
    with open(os.environ["AWS_CONFIG_FILE"], "w") as file:  # noqa: PTH123
        file.write("[profile work]\nregion = eu-west-1\naws_access_key_id = AKIAPROFILE\naws_secret_access_key = s\n")
    sent = ask(server, "bedrock:qwen.qwen3-32b", credentials=Aws(profile="work"))
    again = AWSRequest("POST", server.url + sent.path, {"X-Amz-Date": sent.headers["x-amz-date"]}, sent.content)
    again.context["timestamp"] = sent.headers["x-amz-date"]
    signer = SigV4Auth(Credentials("AKIAPROFILE", "s"), "bedrock", "eu-west-1")
    assert sent.headers["authorization"].endswith(
        signer.signature(signer.string_to_sign(again, signer.canonical_request(again)), again)
    )


def test_a_role_is_assumed(server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", server.url)
    keys = "<AccessKeyId>ASIAROLE</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>"
    keys += "<Expiration>2099-01-01T00:00:00Z</Expiration>"
    result = f"<AssumeRoleResult><Credentials>{keys}</Credentials></AssumeRoleResult>"
    server.answers = [(200, {}, f"<AssumeRoleResponse>{result}</AssumeRoleResponse>".encode())]
    role = Aws(region="eu-west-3", access_key="AKIAMADEUP", secret_key="s", role_arn="arn:aws:iam::123456789012:role/r")
    sent = ask(server, "bedrock:qwen.qwen3-32b", credentials=role)
    assert ("ASIAROLE/" in sent.headers["authorization"], sent.headers["x-amz-security-token"]) == (True, "t")


def test_bedrock_takes_an_api_key(server, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    monkeypatch.setenv("AWS_REGION", "eu-west-3")
    assert ask(server, "bedrock:qwen.qwen3-32b").headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("by_default", [True, False])
def test_a_service_account_gets_its_token(server, by_default):
    private = rsa.generate_private_key(65537, 1024).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "project_id": "p", "client_email": "a@example.org", "token_uri": server.url}
    with open(path := os.environ["GOOGLE_APPLICATION_CREDENTIALS"], "w") as file:  # noqa: PTH123
        json.dump(account | {"private_key": private.decode()}, file)
    server.answers = [(200, JSON, b'{"access_token": "made-up", "expires_in": 3600}')]
    credentials = Google() if by_default else Google(service_account_file=path)
    assert (
        ask(server, "vertex:google/gemini-2.5-flash", credentials=credentials).headers["authorization"]
        == "Bearer made-up"
    )


@pytest.mark.parametrize(
    ("name", "credentials", "remedy"),
    [
        ("openai:gpt-5", None, "Set OPENAI_API_KEY"),
        ("bedrock:m", None, "Set AWS_REGION"),
        ("bedrock:m", Aws(region="eu-west-3"), "Set AWS_PROFILE"),
        ("vertex:m", None, "gcloud auth application-default login"),
    ],
)
def test_missing_credentials_name_their_remedy_before_any_request(server, name, credentials, remedy):
    with pytest.raises(StreamError, match=remedy) as raised:
        ask(server, name, credentials=credentials)
    assert (raised.value.kind, server.requests) == ("credentials", [])


def test_a_model_that_takes_tools_only_without_reasoning(server):
    assert ask(server, "openai:gpt-5.6", api_key=KEY, tools=[TOOLS["get_weather"]]).body["reasoning_effort"] == "none"
    with pytest.raises(ValueError, match="only with reasoning='off'"):
        ask(server, "openai:gpt-5.6", api_key=KEY, tools=[TOOLS["get_weather"]], reasoning="high")


@pytest.mark.parametrize(
    ("name", "effort"),
    [
        ("xai:grok-4.20-0309-reasoning", None),
        ("xai:grok-code-fast-1", None),
        ("xai:grok-build-0.1", None),
        ("xai:grok-build-latest", "low"),
        ("xai:grok-4.3", "none"),
        ("openai:gpt-5-chat-latest", None),
        ("openai:gpt-5.2-chat-latest", None),
        ("openai:gpt-5.2", "none"),
    ],
)
def test_a_title_asks_for_the_least_effort_that_the_model_takes(server, name, effort):
    server.answers = [vendors.chat(STANDARD)]
    with streamkit.SyncClient(name, base_url=server.url, api_key=KEY) as client:
        client.title("Hello.")
    assert server.requests[0].body.get("reasoning_effort") == effort


@pytest.mark.parametrize(
    ("model", "sent"),
    [("gemini-2.5-flash", "google/gemini-2.5-flash"), ("google/gemini-2.5-flash",) * 2, ("xai/grok-4.3",) * 2],
)
def test_vertex_is_told_the_publisher(server, model, sent):
    assert ask(server, f"vertex:{model}", credentials=GOOGLE).body["model"] == sent


@pytest.mark.parametrize("in_the_stream", [False, True])
def test_llama_on_bedrock_gets_its_tools_in_the_prompt(server, in_the_stream):
    words = {"message": "This model doesn't support tool use in streaming mode."}
    frame = vendors.frame("validationException", words, "exception")
    refusal = (200, {}, frame) if in_the_stream else (400, JSON, json.dumps(words).encode())
    text = vendors.frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": CALL}})
    server.answers = [refusal, *[(200, {}, text + vendors.frame("messageStop", {"stopReason": "end_turn"}))] * 2]
    name = "bedrock:us.meta.llama4-scout-17b-instruct-v1:0"
    with streamkit.SyncClient(name, base_url=server.url, credentials=AWS, tools=[TOOLS["get_weather"]]) as client:
        assert [calls_of(client.complete("Rain?")) for _ in range(2)] == [[LYON]] * 2
    assert ["toolConfig" in request.body for request in server.requests] == [True, False, False]
    assert "get_weather" in server.requests[1].body["system"][0]["text"]
    assert in_the_vendors_shape(server.requests[1])


def test_a_provider_is_data_that_can_be_replaced(server):
    mine = dataclasses.replace(PROVIDERS["openai"], max_tokens_field="limit")
    assert ask(server, "gpt-5", provider=mine, api_key=KEY, max_tokens=5).body["limit"] == 5


def test_the_fast_model_goes_through_the_same_gateway(server):
    server.answers = [vendors.chat(STANDARD)]
    gateway = dataclasses.replace(PROVIDERS["openai"], base_url=server.url)
    with streamkit.SyncClient("gpt-5", provider=gateway, api_key=KEY, fast="openai:gpt-5-mini") as client:
        assert client.async_client._fast._endpoint.provider.base_url == server.url
        assert (client.title("Hello."), server.requests[0].body["model"]) == ("Hi.", "gpt-5-mini")


def test_named_aws_keys_beat_a_key_in_the_environment(server, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    server.answers = [vendors.messages_on_bedrock()]
    with streamkit.SyncClient("bedrock:anthropic.claude-opus-5", base_url=server.url, credentials=AWS) as client:
        client.complete("Go.")
    assert "AKIAMADEUP/" in server.requests[0].headers["authorization"]


@pytest.mark.parametrize("name", ["openai:gpt-5", "anthropic:claude-sonnet-4-6"])
@pytest.mark.parametrize("data", [b"{oops", b"\xff"])
def test_a_garbled_event_is_a_stream_error(server, name, data):
    server.answers = [(200, {"content-type": "text/event-stream"}, b"event: message_start\ndata: %s\n\n" % data)]
    with streamkit.SyncClient(name, base_url=server.url, api_key=KEY) as client, pytest.raises(StreamError) as error:
        client.complete("Go.")
    assert error.value.kind == "malformed"


@pytest.mark.parametrize("name", ["openai:gpt-5", "anthropic:claude-sonnet-4-6"])
def test_a_query_in_the_base_url_goes_after_the_path(server, name):
    server.answers = [MODELS[name][0]() for _ in range(2)]
    for query in ("", "?api-version=1"):
        with streamkit.SyncClient(name, base_url=server.url + query, api_key=KEY) as client:
            client.complete("Go.")
    plain, asking = server.requests
    assert (asking.path, plain.query, asking.query) == (plain.path, b"", b"api-version=1")


GATEWAY = dataclasses.replace(PROVIDERS["openai"], name="gateway", base_url="http://gateway.invalid/v1")
FAST = {
    # rule: the model, its provider, the fast model, and whose address that gets
    "a bare name goes to the provider that was given": ("gpt-5", GATEWAY, "gpt-5-mini", GATEWAY),
    "so does one with the model's own prefix": ("openai:gpt-5", GATEWAY, "openai:gpt-5-mini", GATEWAY),
    "another prefix goes to its own provider": ("gpt-5", GATEWAY, "vllm:small", PROVIDERS["vllm"]),
    "with no provider given, a bare name is vLLM's": ("openai:gpt-5", None, "small", PROVIDERS["vllm"]),
}


@pytest.mark.parametrize(("name", "provider", "fast", "expected"), FAST.values(), ids=list(FAST))
def test_where_the_fast_model_is(name, provider, fast, expected):
    endpoint = streamkit.Client(
        name, provider=provider, fast=fast, api_key=KEY, transport=httpx.MockTransport(None)
    ).fast._endpoint
    assert (endpoint.provider.base_url, endpoint._key == KEY) == (expected.base_url, expected is GATEWAY)


def test_a_forked_process_gets_connections_of_its_own(monkeypatch):
    endpoint = streamkit.Client("m", transport=httpx.MockTransport(None))._endpoint
    parents = endpoint.http
    assert endpoint.http is parents
    monkeypatch.setattr(os, "getpid", lambda: -1)
    assert parents is not endpoint.http is endpoint.http
