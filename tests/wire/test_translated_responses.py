"""What the Responses and Messages writers send is valid by the SDKs' types, and says the same streamed and whole."""

import json

import anthropic.types
import openai.types.responses
import pytest

from streamkit import StreamError
from streamkit.errors import Failure, incomplete, truncated_call
from streamkit.events import TOKEN_LIMIT, CallPart, Extra, Finish, Notice, Reasoning, Text, ToolCall, Usage
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.failures import http_error
from streamkit.wire.messages import MESSAGES
from streamkit.wire.responses import RESPONSES
from tests.translated import message_of, response_of, typed_events

TOOLS = [
    {"type": "custom", "name": "patch"},
    {"type": "namespace", "name": "sky", "description": "", "tools": [{"type": "function", "name": "weather"}]},
]
BODY = {"model": "m", "input": "Go.", "tools": TOOLS}
LYON = ToolCall.from_text("weather", '{"city": "Lyon"}', id="a")
TIME = ToolCall("time", {}, "b")
CALLED = Finish("tool_calls")
BOTH = pytest.mark.parametrize("api", [RESPONSES, MESSAGES], ids=["responses", "messages"])


def streamed(api, events, body=BODY):
    writer = api.writer(body, Envelope())
    return typed_events(api.name, b"".join(writer.stream([event]) for event in events))


def final(api, events, body=BODY):
    """The response that the stream adds up to, which must be the one that is sent whole."""
    added_up = (response_of if api is RESPONSES else message_of)(streamed(api, events, body))
    whole = json.loads(api.writer(body, Envelope()).whole([e for e in events if type(e) is not CallPart], b""))
    (openai.types.responses.Response if api is RESPONSES else anthropic.types.Message).model_validate(whole)
    assert timeless(whole) == timeless(added_up)
    return whole


def timeless(response):
    output = [item | {"id": ""} for item in response.get("output", ())]
    return response | {"id": "", "created_at": 0, "completed_at": 0, "output": output}


def gist(response):
    for part in response.get("output") or response.get("content", ()):
        if "name" in part:
            yield part["name"], json.loads(part["arguments"]) if "arguments" in part else part["input"]
        else:
            [inner] = part.get("content") or [part]
            words = inner.get("text") or inner.get("thinking") or inner["refusal"]
            yield f"({words})" if part["type"] in ("reasoning", "thinking") else words


WEATHER, CLOCK = ("weather", {"city": "Lyon"}), ("time", {})
STEPS = {
    # rule: the events, the parts, and how each API ends
    "text": ([Text('100% "s'), Text("ûr\n"), Finish("stop")], ['100% "sûr\n'], "completed", "end_turn"),
    "nothing": ([Finish("stop")], [], "completed", "end_turn"),
    "order is kept": (
        [Reasoning("H"), Reasoning("m."), Text("So."), Reasoning("Ah."), LYON, TIME, CALLED],
        ["(Hm.)", "So.", "(Ah.)", WEATHER, CLOCK],
        "completed",
        "tool_use",
    ),
    "a call in pieces": (
        [Text("So."), CallPart("a", "weather", ""), CallPart("a", "weather", '{"city": "L'), LYON, TIME, CALLED],
        ["So.", WEATHER, CLOCK],
        "completed",
        "tool_use",
    ),
    "a long call behind a short one": (
        [CallPart("b", "time", ""), CallPart("a", "weather", '{"city": "Lyon"}'), TIME, LYON, CALLED],
        [CLOCK, WEATHER],
        "completed",
        "tool_use",
    ),
    "cut text": ([Text("It i"), Finish("length")], ["It i"], "max_output_tokens", "max_tokens"),
    "filtered text": ([Text("It i"), Finish("content_filter")], ["It i"], "content_filter", "refusal"),
    "a stop string": ([Text("It"), Finish("stop", stop_string="x")], ["It"], "completed", "stop_sequence"),
    "a refusal": ([Extra({"refusal": "No."}), Finish("stop")], ["No."], "completed", "refusal"),
}


@BOTH
@pytest.mark.parametrize(("events", "parts", "status", "stop_reason"), STEPS.values(), ids=list(STEPS))
def test_steps(api, events, parts, status, stop_reason):
    response = final(api, events)
    assert list(gist(response)) == parts
    if api is RESPONSES:
        assert (response["incomplete_details"] or {"reason": response["status"]})["reason"] == status
    else:
        assert response["stop_reason"] == stop_reason


@BOTH
def test_text_behind_an_open_call_waits_for_its_end(api):
    events = streamed(api, [CallPart("a", "weather", "{"), Text("Done."), LYON, CALLED])
    ends = [
        e["type"].rpartition("_")[2] for e in events if "output_item" in e["type"] or "content_block_st" in e["type"]
    ]
    assert ends in (["item.added", "item.done"] * 2, ["start", "stop"] * 2)
    assert list(gist((response_of if api is RESPONSES else message_of)(events))) == [WEATHER, "Done."]


@pytest.mark.parametrize(("api", "key"), [(RESPONSES, "output_index"), (MESSAGES, "index")])
def test_no_two_calls_are_open_together(api, key):
    indices = [event[key] for event in streamed(api, STEPS["a long call behind a short one"][0]) if key in event]
    assert indices == sorted(indices)
    assert len(set(indices)) > 1


DETAILS = {
    "standard": {"prompt_tokens_details": {"cached_tokens": 7}, "completion_tokens_details": {"reasoning_tokens": 2}},
    "flat": {"prompt_tokens_details": None, "prompt_cache_hit_tokens": 7, "reasoning_tokens": 2},
}


@pytest.mark.parametrize("extra", DETAILS.values(), ids=list(DETAILS))
def test_usage(extra):
    events = [Text("Hi."), Usage(10, 3, 13, extra), Finish("stop")]
    usage = final(RESPONSES, events)["usage"]
    assert (usage["input_tokens"], usage["output_tokens"], usage["total_tokens"]) == (10, 3, 13)
    assert (usage["input_tokens_details"]["cached_tokens"], usage["output_tokens_details"]["reasoning_tokens"]) == (
        7,
        2,
    )
    usage = final(MESSAGES, events)["usage"]
    assert (usage["input_tokens"], usage["cache_read_input_tokens"], usage["output_tokens"]) == (3, 7, 3)


@BOTH
def test_nothing_leaves_before_the_first_output_or_after_the_end(api):
    writer = api.writer(BODY, Envelope())
    assert writer.stream([Notice("x", "y"), Text(""), Extra({"audio": {}})]) == b""
    assert writer.stream([Text("Hi."), Finish("stop")])
    assert writer.stream([Text("More.")]) + writer.heartbeat() == b""


@BOTH
def test_a_heartbeat_is_an_event_that_changes_nothing(api):
    writer = api.writer(BODY, Envelope())
    parts = [writer.heartbeat(), writer.stream([Text("H")]), writer.heartbeat(), writer.stream([Text("i"), CALLED])]
    assert all(part.startswith(b"event: ") for part in parts)
    events = typed_events(api.name, b"".join(parts))
    assert list(gist((response_of if api is RESPONSES else message_of)(events))) == ["Hi"]


@BOTH
def test_what_a_client_sends_back_is_the_step_that_the_model_wrote(api):
    response = final(api, [Reasoning("Hm."), Text("So."), ToolCall("sky__weather", {"days": 1}, "a"), CALLED])
    body = {"input": response.get("output"), "messages": [{"role": "assistant", "content": response.get("content")}]}
    [step] = api.read(body)[0]["messages"]
    assert (step["reasoning"], step["content"]) == ("Hm.", "So.")
    assert step["tool_calls"][0]["function"] == {"name": "sky__weather", "arguments": '{"days":1}'}


OPEN = [Text("So."), CallPart("a", "weather", '{"city": "Ly')]
BROKEN_OFF = {
    "a failure": [*OPEN, Failure(incomplete("The stream ended."))],
    "a failure before any output": [Failure(incomplete("The stream ended."))],
    "other arguments": [*OPEN, LYON.replace(arguments={"city": "Rome"}), TIME, CALLED],
    "another name": [*OPEN, LYON.replace(name="time"), CALLED],
    "a call that never comes": [*OPEN, TIME, CALLED],
}


@BOTH
@pytest.mark.parametrize("events", BROKEN_OFF.values(), ids=list(BROKEN_OFF))
def test_a_stream_that_breaks_off_ends_in_an_error_to_retry_and_closes_no_call(api, events):
    events = streamed(api, events)
    if api is RESPONSES:
        error, failed = events[-2:]
        assert error["error"]["code"] == failed["response"]["error"]["code"] == "server_error"
        items = [e["item"] for e in events if e["type"] == "response.output_item.done"] + failed["response"]["output"]
        assert {item["type"] for item in items} <= {"message"}
    else:
        assert events[-1]["error"]["type"] == "api_error"
        assert {e["index"] for e in events if e["type"] == "content_block_stop"} <= {0}


def test_a_response_has_the_settings_that_open_responses_requires():
    settings = {"temperature": 0, "tools": [{"type": "function", "name": "f"}], "reasoning": {"effort": "low"}}
    response = final(RESPONSES, [Text("Hi."), Finish("stop")], BODY | settings)
    assert response["tools"] == [
        {"type": "function", "name": "f", "description": None, "parameters": None, "strict": None}
    ]
    assert response["reasoning"] == {"effort": "low", "summary": None}
    assert (response["temperature"], response["top_p"], response["truncation"]) == (0, 1, "disabled")
    assert response["completed_at"] >= response["created_at"]


def test_a_whole_message_keeps_the_digits_of_a_calls_numbers():
    call = ToolCall.from_text("pay", '{"sum": 19.90}', id="a")
    assert b'{"sum":19.90}' in MESSAGES.writer(BODY, Envelope()).whole([call, CALLED], b"")


def test_a_namespace_is_restored_and_a_look_alike_is_not_split():
    declared, other = final(RESPONSES, [ToolCall("sky__weather", {}), ToolCall("sea__tide", {}), CALLED])["output"]
    assert (declared["namespace"], declared["name"], other.get("namespace")) == ("sky", "weather", None)


def test_reasoning_is_a_summary_for_a_client_that_asks_for_one():
    [item] = final(RESPONSES, [Reasoning("Hm."), Finish("stop")], BODY | {"reasoning": {"summary": "auto"}})["output"]
    assert item["summary"] == [{"type": "summary_text", "text": "Hm."}]


FREE_TEXT = {
    # rule: the arguments, what leaves before the end, and the input
    "escapes are decoded": (r'{ "input": "a\n\"\\n\u00e9\ud83d\ude00"}', 'a\n"\\né😀', 'a\n"\\né😀'),
    "a later key is no input": ('{"input": "a", "b": "c"}', "a", "a"),
    "an earlier key makes it wait": ('{"b": "c", "input": "a"}', "", "a"),
    "another shape reaches the tool as written": ('{"patch": "a"}', "", '{"patch": "a"}'),
}


@pytest.mark.parametrize(("raw", "early", "whole"), FREE_TEXT.values(), ids=list(FREE_TEXT))
def test_a_custom_tools_input(raw, early, whole):
    for pieces in (list(raw), *([raw[:cut], raw[cut:]] for cut in range(0, len(raw), 5))):
        parts = [CallPart("a", "patch", piece) for piece in pieces]
        assert "".join(event.get("delta", "") for event in streamed(RESPONSES, parts)) == early
        [item] = final(RESPONSES, [*parts, ToolCall.from_text("patch", raw, id="a"), CALLED])["output"]
        assert (item["type"], item["input"]) == ("custom_tool_call", whole)


def test_an_input_that_is_given_twice_is_never_delivered_as_a_mix():
    raw = '{"input": "a", "input": "b"}'
    events = streamed(RESPONSES, [CallPart("a", "patch", raw), ToolCall.from_text("patch", raw, id="a"), CALLED])
    assert events[-1]["type"] == "response.failed"


def refused(status, message, **fields):
    return http_error(status, json.dumps({"error": {"message": message, **fields}}).encode())


OVERFLOW = ("context_length_exceeded", "invalid_request_error")
ERRORS = {
    # rule: the error, its code on Responses and its type on Messages
    "vLLM's overflow": (refused(400, "This model's maximum context length is 512 tokens."), *OVERFLOW),
    "llama.cpp's overflow": (refused(400, "Too much.", type="exceed_context_size_error"), *OVERFLOW),
    "a quoted request is no overflow": (
        refused(400, "1 validation error: " + "x" * 300 + "maximum context length"),
        "invalid_prompt",
        "invalid_request_error",
    ),
    "a cut call is not to be retried": (truncated_call(TOKEN_LIMIT, "{"), "invalid_prompt", "invalid_request_error"),
    "a wrong key": (http_error(401, b'{"error": "Unauthorized"}'), "invalid_api_key", "authentication_error"),
    "a rate limit": (refused(429, "Slow down."), "rate_limit_exceeded", "rate_limit_error"),
    "a gateway's page": (http_error(502, b"<h1>Bad Gateway</h1>"), "server_error", "api_error"),
    "silence": (StreamError("Nothing came.", kind="stalled"), "server_error", "timeout_error"),
}


@pytest.mark.parametrize(("error", "code", "kind"), ERRORS.values(), ids=list(ERRORS))
def test_errors_take_each_apis_shape(error, code, kind):
    fields = json.loads(RESPONSES.error_body(error))["error"]
    assert (fields["code"], fields["message"]) == (code, str(error))
    fields = anthropic.types.ErrorResponse.model_validate_json(MESSAGES.error_body(error)).error
    assert (fields.type, fields.message.removeprefix("prompt is too long: ")) == (kind, str(error))
    assert fields.message.startswith("prompt is too long") == (code == "context_length_exceeded")
