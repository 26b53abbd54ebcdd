import json

import jsonschema_rs
import pytest

from streamkit import RepairArguments, StreamError, default_pipeline
from streamkit.testing import Reply
from tests.support import LYON, calls_of, failure, kinds_of, native, run, served, sse, tool

CUT = '{"city": "Ly'
BROKEN = sse(native("get_weather", CUT), finish="tool_calls")


def test_alone_it_repairs_and_converts():
    step = run(sse(native("get_weather", "{city: 'Lyon', days: '3',}")), pipeline=RepairArguments())
    assert calls_of(step) == [("get_weather", {"city": "Lyon", "days": 3})]


def test_alone_it_never_repairs_a_cut_call():
    parts = sse(native("get_weather", '{"city": "Lyon"'), finish="length")
    assert failure(parts, pipeline=RepairArguments()).kind == "truncated_call"


def test_broken_arguments_get_the_same_request_with_the_next_seed():
    stream, server = served(BROKEN, Reply(calls=[LYON]), request={"temperature": 0.3, "seed": 4})
    step = stream.result()
    assert (calls_of(step), step.calls[0].id) == ([LYON], "call_0")
    assert kinds_of(step) == ["second_try", "regenerated_arguments"]
    assert server.requests[1] == server.requests[0] | {"seed": 5}


def test_one_second_try_covers_several_broken_calls_and_the_sound_ones_stay():
    first = sse(native("get_weather", CUT), native("get_time", "{}", 1), native("get_weather", '{"city": "Os', 2))
    oslo = ("get_weather", {"city": "Oslo"})
    stream, server = served(first, Reply(calls=[oslo, ("read_file", {"path": "a"}), LYON]))
    assert (calls_of(stream.result()), len(server.requests)) == ([LYON, ("get_time", {}), oslo], 2)


def test_the_other_calls_of_a_second_try_get_a_notice_and_the_first_ones_keep_theirs():
    first = sse(native("get_weather", CUT), native("read_file", r'{"path": "C:\temp"}', 1))
    stream, _ = served(first, Reply(calls=[LYON, ("read_file", {"path": r"C:\temp"}), ("get_time", {})]))
    step = stream.result()
    assert calls_of(step) == [LYON, ("read_file", {"path": r"C:\temp"})]
    assert [notice.original for notice in step.notices if notice.kind == "withheld_call"] == ["get_time({})"]
    assert kinds_of(step).count("kept_backslashes") == 1


TWO_CITIES = {"messages": [{"role": "user", "content": "Is it raining in Oslo or Lyon?"}]}


def test_a_second_try_counts_if_its_value_stands_in_the_messages():
    stream, _ = served(sse(native("get_weather", '{"city": "L"yn"}')), Reply(calls=[LYON]), request=TWO_CITIES)
    assert calls_of(stream.result()) == [LYON]


def test_a_call_that_completes_the_broken_one_is_preferred():
    stream, _ = served(BROKEN, Reply(calls=[("get_weather", {"city": "Oslo"}), LYON]), request=TWO_CITIES)
    assert calls_of(stream.result()) == [LYON]


def test_the_model_is_not_asked_for_a_step_that_would_fail_anyway():
    stream, server = served(sse(native("get_weather", CUT), native("read_file", '{"path": "a", "path": "b"}', 1)), "")
    with pytest.raises(StreamError) as raised:
        stream.result()
    assert (raised.value.kind, len(server.requests)) == ("invalid_arguments", 1)


BAD_ANSWERS = {
    "it does not fit the schema": Reply(calls=[("get_weather", {"city": "Lyon", "days": "many"})]),
    "it is unfinished too": Reply(calls=[("get_weather", '{"city": "Lyo')]),
    "it contradicts the first writing": Reply(calls=[("get_weather", {"city": "Lille"})]),
    "it calls another tool": Reply(calls=[("search_docs", {"city": "Lyon", "query": "Lyon"})]),
    "it has only words": Reply('{"city": "Lyon"}'),
    "it is cut": Reply(calls=[LYON], finish_reason="length"),
    "the server refuses": Reply(status=400),
    "the connection is lost": Reply(calls=[LYON], ending="drop"),
}


@pytest.mark.parametrize("answer", BAD_ANSWERS.values(), ids=list(BAD_ANSWERS))
def test_the_model_is_asked_only_once(answer):
    stream, server = served(BROKEN, answer)
    with pytest.raises(StreamError) as raised:
        stream.result()
    assert (raised.value.kind, raised.value.original, len(server.requests)) == ("invalid_arguments", CUT, 2)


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


def test_a_key_that_comes_twice_is_refused_or_passed_on_as_broken():
    parts = sse(native("run_shell", raw := '{"command": "cd build", "command": "rm -r *"}'))
    assert failure(parts).kind == "invalid_arguments"
    [call] = run(parts, pipeline=RepairArguments(pass_broken=True)).calls
    assert (call.broken, call.raw) == (True, raw)


@pytest.mark.parametrize(("query", "kinds"), [(r"a\f\n", ["control_character"]), (r"\\bTODO\\b", [])])
def test_a_control_character_that_may_be_meant_passes_with_a_notice(query, kinds):
    step = run(sse(native("search_docs", raw := f'{{"query": "{query}"}}')))
    assert (step.calls[0].raw, kinds_of(step)) == (raw, kinds)


UNESCAPED = {
    # rule: the stream, and the value
    "a native call": (native("search_docs", r'{"query": "a \\ b \\quad c"}'), r"a \\ b \quad c"),
    "a broken one": (native("search_docs", r'{query: "\\(\w)",}'), r"\\(\w)"),
    "single quotes": (native("search_docs", r"{'query': 'C:\temp\new.txt'}"), r"C:\temp\new.txt"),
    "a call in the text": (
        r'<tool_call>{"name": "search_docs", "arguments": {"query": "\\(\w)"}}</tool_call>',
        r"\\(\w)",
    ),
    "a Python call": (r'[search_docs(query="\frac{a}{b}")]', r"\frac{a}{b}"),
}


@pytest.mark.parametrize(("delta", "query"), UNESCAPED.values(), ids=list(UNESCAPED))
def test_backslashes_are_kept_however_the_call_came(delta, query):
    step = run(sse(delta), {"messages": [{"role": "user", "content": r"Find a \\ b \quad c or \\(\w)"}]})
    assert calls_of(step) == [("search_docs", {"query": query})]
    assert kinds_of(step).count("kept_backslashes") == 1
    assert json.loads(step.calls[0].arguments_json) == {"query": query}


def test_a_call_that_stays_broken_keeps_the_models_own_text():
    raw = r'{"path": "C:\temp\new.txt", "content": "un'
    step = run(sse(native("write_file", raw)), pipeline=RepairArguments(pass_broken=True))
    assert (step.calls[0].raw, kinds_of(step)) == (raw, ["broken_arguments"])


def test_only_the_schema_of_a_called_tool_is_compiled_and_only_once(monkeypatch):
    compiled, compile_schema = [], jsonschema_rs.validator_for
    monkeypatch.setattr(jsonschema_rs, "validator_for", lambda s, **o: compiled.append(s) or compile_schema(s, **o))
    for _ in range(2):
        tools = [tool(f"t{number}", title=f"One of many: {number}") for number in range(100)]
        run(sse(native("t7", "{}")), {"tools": tools})
    assert [schema["title"] for schema in compiled] == ["One of many: 7"]
