import json

import jsonschema_rs
import pytest

from streamkit import RepairArguments, StreamError, ToolCall, default_pipeline
from streamkit.profiles import profile_for
from streamkit.request import Request
from streamkit.stages.regeneration import regeneration_body
from streamkit.testing import Reply
from streamkit.testing.replies import DONE, event, usage_chunk
from tests.support import LYON, REQUEST, TOOLS, calls_of, failure, kinds_of, native, run, served, sse, tool

CUT = '{"city": "Ly'
BROKEN = sse(native("get_weather", CUT), finish="tool_calls")


def test_alone_it_repairs_and_converts():
    step = run(sse(native("get_weather", "{city: 'Lyon', days: '3',}")), pipeline=RepairArguments())
    assert calls_of(step) == [("get_weather", {"city": "Lyon", "days": 3})]


def test_alone_it_never_repairs_a_cut_call():
    parts = sse(native("get_weather", '{"city": "Lyon"'), finish="length")
    assert failure(parts, pipeline=RepairArguments()).kind == "truncated_call"


def test_the_regeneration_request():
    extras = {"temperature": 0.3, "tool_choice": "auto", "stop": ["}"], "n": 1}
    stream, server = served(BROKEN, '{"city": "Lyon"}', request=extras)
    step = stream.result()
    assert (calls_of(step), step.calls[0].id, kinds_of(step)) == ([LYON], "call_0", ["regenerated_arguments"])

    second = server.requests[1]
    *history, broken, instruction = second.pop("messages")
    schema = {"name": "arguments", "schema": TOOLS["get_weather"]["function"]["parameters"]}
    response_format = {"type": "json_schema", "json_schema": schema}
    assert second == {"model": "some-model", "stream": True, "temperature": 0.3, "response_format": response_format}
    assert (history, broken) == (REQUEST["messages"], {"role": "assistant", "content": CUT})
    assert instruction["role"] == "user"
    assert "get_weather" in instruction["content"]
    assert server.headers[1]["authorization"] == "Bearer secret"


def test_its_tokens_count_in_the_usage():
    first = [*BROKEN[:-1], event(usage_chunk(10, 5)), DONE]
    second = [*sse('{"city": "Lyon"}')[:-1], event(usage_chunk(20, 7)), DONE]
    stream, server = served(first, second)
    usage = stream.result().usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (30, 12, 42)
    assert server.requests[1]["stream_options"] == {"include_usage": True}


def test_the_model_is_not_asked_for_a_step_that_would_fail_anyway():
    for other in ('{"path": "a', '{"path": "a", "path": "b"}'):
        stream, server = served(sse(native("get_weather", CUT), native("read_file", other, 1)), '{"city": "Lyon"}')
        with pytest.raises(StreamError) as raised:
            stream.result()
        assert (raised.value.kind, len(server.requests)) == ("invalid_arguments", 1)


def test_a_schema_that_the_grammar_refuses_is_left_to_the_prompt():
    refusal = Reply(status=400, body=[b'{"error": {"message": "Grammar error: Unimplemented keys: uniqueItems"}}'])
    stream, server = served(BROKEN, refusal, '<think>Hm.</think>```json\n{"city": "Lyon"}\n```')
    assert calls_of(stream.result()) == [LYON]
    assert server.requests[2]["response_format"] == {"type": "json_object"}
    assert server.requests[2]["messages"] == server.requests[1]["messages"]


FORMATS = {
    "Mistral on vLLM is held to the schema": ("mistralai/Mistral-Small-4", "vllm", {}, {"schema": {}, "strict": True}),
    "elsewhere that would narrow it": ("mistralai/Mistral-Small-4", "", {}, {"schema": {}}),
    "LM Studio takes no json_object": ("some-model", "lmstudio", None, {"schema": {"type": "object"}}),
}


@pytest.mark.parametrize(("model", "server", "schema", "sent"), FORMATS.values(), ids=list(FORMATS))
def test_the_request_suits_the_server(model, server, schema, sent):
    request = Request({"model": model, "prompt_logprobs": 1, "logprob_token_ids": [1]}, server=server)
    body = regeneration_body(request, profile_for(model), ToolCall.from_text("f", CUT), schema)
    assert body.keys() == {"model", "messages", "response_format"}
    assert {key: value for key, value in body["response_format"]["json_schema"].items() if key != "name"} == sent


BAD_ANSWERS = {
    "it does not fit the schema": (Reply('{"town": "Lyon"}'), "does not fit the schema"),
    "it is unfinished too": (Reply('{"city": "Lyon"'), "does not fit the schema"),
    "it contradicts the first writing": (Reply('{"city": "Lille"}'), "contradicts"),
    "it is cut": (Reply('{"city": "Lyon"}', finish_reason="length"), "token limit"),
    "the server refuses": (Reply(status=400), "HTTP 400"),
    "the connection is lost": (Reply('{"city": "Lyon"}', ending="drop"), "connection failed"),
}


@pytest.mark.parametrize(("answer", "cause"), BAD_ANSWERS.values(), ids=list(BAD_ANSWERS))
def test_the_model_is_asked_only_once(answer, cause):
    stream, server = served(BROKEN, answer)
    with pytest.raises(StreamError, match=cause) as raised:
        stream.result()
    assert (raised.value.kind, raised.value.original, len(server.requests)) == ("invalid_arguments", CUT, 2)


def test_with_no_server_the_error_says_so():
    assert "There is no server" in str(failure(BROKEN))


def test_regeneration_can_be_turned_off():
    stream, server = served(BROKEN, '{"city": "Lyon"}', pipeline=default_pipeline(RepairArguments(regenerate=False)))
    with pytest.raises(StreamError, match="stop before they are complete"):
        stream.result()
    assert len(server.requests) == 1


def test_broken_arguments_can_be_passed_on_and_the_history_stays_valid():
    step = run(BROKEN, pipeline=default_pipeline(RepairArguments(pass_broken=True)))
    assert (step.calls[0].broken, step.calls[0].raw, kinds_of(step)) == (True, CUT, ["broken_arguments"])
    assert json.loads(step.message["tool_calls"][0]["function"]["arguments"]) == {"INVALID_JSON": CUT}


@pytest.mark.parametrize("kind", ["invalid", "http", "file"])
def test_an_unusable_schema_turns_conversion_off_and_nothing_is_fetched(kind, tmp_path):
    (tmp_path / "n.json").write_text('{"type": "integer"}')
    references = {"http": "http://127.0.0.1:9/n.json", "file": (tmp_path / "n.json").as_uri()}
    other = {"$ref": references[kind]} if kind in references else {"type": "whole"}
    tools = [tool("count", properties={"n": {"type": "integer"}, "m": other})]
    step = run(sse(native("count", '{"n": "3", "m": "4",}')), {"tools": tools})
    assert calls_of(step) == [("count", {"n": "3", "m": "4"})]
    assert kinds_of(step) == ["repaired_arguments", "unusable_schema"]


def test_changing_one_value_keeps_the_digits_of_the_others():
    step = run(sse(native("send_payment", '{"account": 5, "amount": 12345678901234567.89,}')))
    assert step.calls[0].arguments_json == '{"account":"5","amount":12345678901234567.89}'


def test_a_control_token_in_a_regenerated_value_is_data():
    stream, _ = served(BROKEN, '{"city": "Ly<|im_end|>"}<|im_end|>')
    assert calls_of(stream.result()) == [("get_weather", {"city": "Ly<|im_end|>"})]


def test_a_key_that_comes_twice_is_refused_or_passed_on_as_broken():
    parts = sse(native("run_shell", raw := '{"command": "cd build", "command": "rm -r *"}'))
    assert failure(parts).kind == "invalid_arguments"
    [call] = run(parts, pipeline=RepairArguments(pass_broken=True)).calls
    assert (call.broken, call.raw) == (True, raw)


@pytest.mark.parametrize(("query", "kinds"), [(r"\bTODO\b", ["control_character"]), (r"\\bTODO\\b", [])])
def test_a_valid_backspace_passes_with_a_notice(query, kinds):
    step = run(sse(native("search_docs", raw := f'{{"query": "{query}"}}')))
    assert (step.calls[0].raw, kinds_of(step)) == (raw, kinds)


def test_only_the_schema_of_a_called_tool_is_compiled_and_only_once(monkeypatch):
    compiled, compile_schema = [], jsonschema_rs.validator_for
    monkeypatch.setattr(jsonschema_rs, "validator_for", lambda s, **o: compiled.append(s) or compile_schema(s, **o))
    for _ in range(2):
        tools = [tool(f"t{number}", title=f"One of many: {number}") for number in range(100)]
        run(sse(native("t7", "{}")), {"tools": tools})
    assert [schema["title"] for schema in compiled] == ["One of many: 7"]
