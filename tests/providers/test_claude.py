"""What Claude demands of its thinking blocks and of a schema."""

import json
from dataclasses import dataclass, make_dataclass
from typing import Any, Literal

import pydantic
import pytest

import streamkit
from streamkit import StreamError
from streamkit.providers import Aws
from tests.providers import vendors
from tests.providers.vendors import called, messages_sse, said, thought
from tests.support import LYON, TOOLS, calls_of

AWS = Aws(region="eu-west-3", access_key="AKIAMADEUP", secret_key="made-up")
QUESTION = {"role": "user", "content": "Rain?"}
OSLO = '{"city": "Oslo"}'


def refusal(message):
    error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
    return 400, {"content-type": "application/json"}, json.dumps(error).encode()


UNBOUND = refusal("Invalid `signature` in `thinking` block. The block is bound to a different conversation.")


@pytest.fixture
def claude(server):
    options = {"base_url": server.url, "api_key": "sk-made-up", "tools": [TOOLS["get_weather"]]}
    with streamkit.SyncClient("anthropic:claude-sonnet-5-5", **options) as client:
        yield client


def with_results(step):
    saved = json.loads(json.dumps(step.message))
    return [saved, *({"role": "tool", "tool_call_id": call.id, "content": "Yes."} for call in step.calls)]


def thoughts_in(request):
    return [block for turn in request.body["messages"] for block in turn["content"] if block["type"] == "thinking"]


def whole(signature):
    return {"type": "thinking", "thinking": "Hm.", "signature": signature}


ORDERS = {
    "between calls": [thought("a"), called("one"), thought("b"), called("two", OSLO)],
    "between texts": [thought("a"), said("First."), thought("b"), said(" Second."), called("one")],
    "after a text and a call": [said("Wait."), called("one"), thought("a"), thought("b"), called("two", OSLO)],
}


@pytest.mark.parametrize("written", ORDERS.values(), ids=list(ORDERS))
def test_thinking_goes_back_in_its_place(claude, server, written):
    server.answers = [messages_sse(*written), messages_sse(said("Yes."))]
    claude.complete([QUESTION, *with_results(claude.complete([QUESTION]))])
    sent = server.requests[1].body["messages"][1]["content"]
    assert [block["type"] for block in sent] == [start["type"] for start, *_ in written]
    assert [block["text"] for block in sent if "text" in block] == [b[1]["text"] for b in written if "text" in b[0]]
    assert thoughts_in(server.requests[1]) == [whole("a"), whole("b")]


def test_refused_thinking_stays_out_and_later_thinking_goes_back(claude, server):
    first, second, third = (messages_sse(thought(name), called(name)) for name in "abc")
    server.answers, history = [first, UNBOUND, second, third, messages_sse(said("Yes."))], [QUESTION]
    for _ in range(4):
        history += with_results(claude.complete(history))
    sent = [thoughts_in(request) for request in server.requests]
    assert sent == [[], [whole("a")], [], [whole("b")], [whole("b"), whole("c")]]


def test_after_a_second_try_the_history_has_that_trys_thinking(claude, server):
    broken = messages_sse(thought("b"), called("two", '{"city": "L'))
    again = messages_sse(thought("c"), called("three"))
    server.answers = [messages_sse(thought("a"), called("one", OSLO)), broken, again, messages_sse(said("Yes."))]
    history = [QUESTION, *with_results(claude.complete([QUESTION]))]
    step = claude.complete(history)
    assert calls_of(step) == [LYON]
    claude.complete([*history, *with_results(step)])
    assert thoughts_in(server.requests[-1]) == [whole("a"), whole("c")]


@pytest.mark.parametrize(("answer", "requests"), [(UNBOUND, 2), (refusal("The prompt is too long."), 1)])
def test_only_that_refusal_is_tried_again_and_only_once(claude, server, answer, requests):
    server.answers = [answer] * 3
    with pytest.raises(StreamError, match="HTTP 400"):
        claude.complete("Go.")
    assert len(server.requests) == requests


@dataclass
class Town:
    name: str


class Counts(pydantic.BaseModel):
    by_town: dict[str, int]


FIELDS = {
    # rule                                   the field's type         its JSON                 enforced
    "named fields are enforced":            (list[Town] | None,       [{"name": "Lyon"}],      True),
    "so is a choice":                       (Literal["a", "b"],       "a",                     True),
    "a dict would be emptied":              (dict[str, int],          {"Lyon": 2},             False),
    "as would a bare one":                  (dict,                    {"Lyon": 2},             False),
    "or one deep in a pydantic model":      (list[Counts] | None,     [{"by_town": {"a": 1}}], False),
    "Any has no type to enforce":           (Any,                     [1],                     False),
    "nor has a tuple one for its items":    (tuple[int, str],         [1, "a"],                False),
}  # fmt: skip


@pytest.mark.parametrize(("kind", "value", "enforced"), FIELDS.values(), ids=list(FIELDS))
def test_a_schema_that_claude_would_narrow_goes_in_the_prompt_alone(claude, server, kind, value, enforced):
    server.answers = [messages_sse(said(json.dumps({"field": value})))]
    assert claude.extract("Count.", make_dataclass("Answer", [("field", kind)]), tools=None).field
    [sent] = server.requests
    assert ("output_config" in sent.body, b"by this schema" in sent.content) == (enforced, True)


@pytest.mark.parametrize(
    ("model", "enforced"), [("fable-5", False), ("opus-4-1-20250805-v1:0", False), ("opus-5", True)]
)
def test_bedrock_enforces_no_schema_for_some_so_a_callers_own_goes_in_the_prompt(server, model, enforced):
    server.answers = [vendors.messages_on_bedrock()]
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    with streamkit.SyncClient(f"bedrock:us.anthropic.claude-{model}", base_url=server.url, credentials=AWS) as client:
        client.complete("Go.", response_format={"type": "json_schema", "json_schema": {"name": "a", "schema": schema}})
    [sent] = server.requests
    assert ("output_config" in sent.body, b"by this schema" in sent.content) == (enforced, not enforced)


@pytest.mark.parametrize(("kind", "status"), [("throttlingException", 429), ("validationException", 400)])
def test_bedrocks_exception_in_a_stream_has_its_status(server, kind, status):
    _, headers, _ = vendors.messages_on_bedrock()
    server.answers = [(200, headers, vendors.frame(kind, {"message": "No."}, "exception"))]
    with streamkit.SyncClient("bedrock:anthropic.claude-opus-5", base_url=server.url, credentials=AWS, retries=0) as it:
        with pytest.raises(StreamError) as raised:
            it.complete("Go.")
    assert raised.value.status == status
