"""Nothing is lost silently: each change gives a notice with the original, and a log record without it."""

import httpx
import pytest

from streamkit import Transport
from streamkit.testing import ScriptedServer
from tests.support import CALL, REQUEST, URL, after_step, failure, native, run, sse, tool

UNDECLARED = CALL.replace("get_weather", "Lyon_mail")
QUOTED = {"messages": [{"role": "user", "content": f"The page says {CALL}"}]}
REMOTE = {"tools": [tool("get_weather", properties={"city": {"$ref": "http://127.0.0.1:9/city.json"}})]}
WEATHER = native("get_weather", '{"city": "Lyon"}')

NOTICES = {
    # kind                 the stream, the request, the original
    "text_call": (sse(CALL), {}, CALL),
    "undeclared_text_call": (sse(UNDECLARED), {}, UNDECLARED),
    "quoted_call": (sse(CALL), QUOTED, CALL),
    "unreadable_text_call": (sse('<tool_call>{"Lyon": 1}'), {}, '<tool_call>{"Lyon": 1}'),
    "reasoning_in_text": (sse("<think>Lyon</think>\nYes."), {}, "<think></think>\n"),
    "reasoning_closer": (sse("Lyon</think>Yes."), {}, "</think>"),
    "control_token": (sse("Lyon<|im_end|>"), {}, "<|im_end|>"),
    "repaired_arguments": (sse(native("get_weather", "{'city': 'Lyon'}")), {}, "{'city': 'Lyon'}"),
    "converted_arguments": (sse(native("search_docs", '{"query": 69}')), {}, '{"query": 69}'),
    "kept_backslashes": (sse(native("read_file", r'{"path": "\fLyon"}')), {}, r'{"path": "\fLyon"}'),
    "schema_violation": (sse(native("get_weather", '{"town": "Lyon"}')), {}, '{"town": "Lyon"}'),
    "unusable_schema": (sse(WEATHER), REMOTE, ""),
    "tool_name": (sse(native("Lyon.get_time", "{}")), {}, "Lyon.get_time"),
    "undeclared_call": (sse(native("Lyon_mail", "{}")), {}, "Lyon_mail"),
    "duplicate_call": (
        sse(WEATHER, native("get_weather", '{"city": "Lyon"}', 1)),
        {"parallel_tool_calls": False},
        '{"city": "Lyon"}',
    ),
    "call_id": (sse(WEATHER, native("get_time", "{}", 1, id="call_0")), {}, "call_0"),
    "missing_call": (sse("Lyon", finish="tool_calls"), {}, "tool_calls"),
    "repeated_text": (sse("To Lyon. Done."), after_step("To Lyon."), "To Lyon. "),
    "unasked_call": (sse(CALL), {"tool_choice": "none"}, CALL),
    "unknown_markup": (sse("<|run|>Lyon"), {}, "<|run|>"),
    "empty_step": (sse(), after_step("To Lyon."), ""),
}


@pytest.mark.parametrize("kind", NOTICES)
def test_each_change_has_a_notice_and_a_log_record(kind, caplog):
    parts, request, original = NOTICES[kind]
    [notice], [record] = run(parts, request).notices, caplog.records
    assert (notice.kind, notice.original) == (kind, original)
    assert (record.name, record.levelname, record.kind, record.model) == ("streamkit", "WARNING", kind, "some-model")
    assert notice.message in record.getMessage()
    assert ". " in notice.message, "after what happened, say what to do"
    assert "Lyon" not in record.getMessage()


def test_a_failure_is_logged_with_its_remedy_and_without_the_text(caplog):
    error = failure(sse(native("get_weather", '{"city": "Lyon'), finish="length"))
    assert error.original == '{"city": "Lyon'
    assert [(n.kind, n.original) for n in error.partial.notices] == [("withheld_call", 'get_weather({"city": "Lyon)')]
    assert [record.kind for record in caplog.records] == ["withheld_call", "truncated_call"]
    assert "Raise max_tokens" in caplog.text
    assert REQUEST["model"] in caplog.text
    assert "Lyon" not in caplog.text + str(error)


def test_a_call_with_no_marker_that_stays_text_between_prose_is_reported():
    bare = '{"name": "get_weather", "arguments": {"city": "Lyon"}}'
    step = run(sse(f"First.\n{bare}\nLast."))
    assert (step.calls, [(notice.kind, notice.original) for notice in step.notices]) == ((), [("shown_call", bare)])
    assert run(sse(f"First.\n{bare.replace('get_weather', 'Ana')}\nLast.")).notices == ()


def test_a_history_that_is_fitted_on_every_request_is_no_warning_and_is_not_saved(caplog, tmp_path):
    request = REQUEST | after_step("Wait.") | {"model": "HuggingFaceTB/SmolLM3-3B"}
    caplog.set_level("INFO", logger="streamkit")
    with httpx.Client(transport=Transport(ScriptedServer("Noon."), save_to=tmp_path)) as client:
        client.post(URL, json=request)
    logged = [(record.kind, record.levelname) for record in caplog.records if record.name == "streamkit"]
    assert (logged, list(tmp_path.iterdir())) == ([("history", "INFO")], [])


def test_a_healthy_stream_has_none(caplog):
    assert run(sse("Looking.", WEATHER, finish="tool_calls")).notices == ()
    assert not caplog.records
