"""Nothing makes a step that was cut or has failed look whole."""

import pytest

import streamkit
from streamkit import Failure, Finish, Limits, Notice, Pipeline, Text, ToolCall
from streamkit.testing.replies import DONE, chunk, event
from tests.support import CALL, REQUEST, failure, native, run, sse

WEATHER = native("get_weather", '{"city": "Lyon"}')


@pytest.mark.parametrize(("first", "kind"), [("length", "truncated_call"), ("abort", "upstream")])
def test_a_later_stop_does_not_take_back_an_earlier_reason(first, kind):
    assert failure([*sse(WEATHER, finish=first)[:-1], event(chunk({}, "stop")), DONE]).kind == kind


def test_no_stage_can_turn_a_failure_into_a_finish():
    def forgive(event):
        return Finish("stop") if isinstance(event, Failure) else event

    assert failure(sse(CALL, finish="abort"), pipeline=streamkit.default_pipeline() | forgive).kind == "upstream"


def test_a_cut_keeps_its_finish_reason_where_no_stage_refuses_its_call():
    assert run(sse(WEATHER, finish="length"), pipeline=Pipeline()).finish_reason == "length"


@pytest.mark.parametrize(("copies", "is_refused"), [(3, False), (4, True)])
def test_calls_that_a_stage_adds_count_towards_the_limit(copies, is_refused):
    def add(event):
        return [*(ToolCall("get_time", {}) for _ in range(copies)), event] if isinstance(event, Finish) else event

    options = {"pipeline": add, "limits": Limits(calls=3)}
    assert failure(sse("a"), **options).kind == "limit" if is_refused else len(run(sse("a"), **options).calls) == 3


def test_an_event_of_several_lines_can_be_cut_inside_a_line_end():
    body = b'data: {"choices":\r\ndata: [{"delta": {"content": "a"},\r\ndata: "finish_reason": "stop"}]}\r\n\r\n'
    assert {run([body[:cut], body[cut:]]).text for cut in range(len(body))} == {"a"}


def test_half_a_surrogate_pair_keeps_its_place():
    assert run(sse("a", "b", "\ud83d", "c", "d")).text == "ab\ufffdcd"


def test_a_notice_that_comes_again_and_again_is_logged_once_with_its_count(caplog):
    def remark(event):
        return [Notice("again", "It came again."), event] if isinstance(event, Text) else event

    assert len(streamkit.wrap_sync(sse(*"a" * 1500), REQUEST, pipeline=remark).result().notices) == 1500
    assert [(record.count, record.getMessage()[-14:]) for record in caplog.records] == [(1500, " (1,500 times)")]
