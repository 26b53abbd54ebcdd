"""What a stage's `review` sees, and what it can do."""

import pytest

from streamkit import (
    Failure,
    Fault,
    Notice,
    Pipeline,
    RepairArguments,
    Stage,
    StreamError,
    Text,
    ToolCall,
    default_pipeline,
)
from streamkit.testing import Reply
from tests.support import CALL, LYON, calls_of, failure, kinds_of, native, run, served, sse


class Reviewer(Stage):
    def __init__(self, change=lambda draft: draft):
        self.change, self.drafts = change, []

    def review(self, draft):
        self.drafts.append(draft)
        return self.change(draft)


def shout(event):
    return event.replace(text=event.text.upper()) if isinstance(event, Text) else event


def test_it_sees_the_whole_step_once_with_the_calls_repaired():
    reviewer = Reviewer()
    parts = sse(
        {"reasoning": "Hm."}, "One ", "moment.", {"audio": {"id": "a"}}, native("get_weather", "{city: 'Lyon'}")
    )
    run(parts, pipeline=default_pipeline() | reviewer)
    [draft] = reviewer.drafts
    assert (draft.text, calls_of(draft), kinds_of(draft)) == ("One moment.", [LYON], ["repaired_arguments"])
    assert (draft.has_reasoned, draft.other_output, draft.fault, draft.earlier) == (True, {"audio"}, None, None)


def test_it_sees_the_text_as_it_is_at_its_own_place():
    first, middle, last = Reviewer(), Reviewer(), Reviewer()
    run(sse("Wait", ".\n", CALL), pipeline=first | default_pipeline() | middle | shout | last)
    assert [stage.drafts[0].text.strip() for stage in (first, middle, last)] == [f"Wait.\n{CALL}", "Wait.", "WAIT."]


def test_what_it_changes_goes_through_the_later_stages():
    def change(draft):
        return draft.replace(held=" Sorry.", calls=()).with_notice(Notice("denied", "No."))

    step = run(sse("Wait.", native("get_time", "{}")), pipeline=default_pipeline() | Reviewer(change) | shout)
    assert (step.text, step.calls, kinds_of(step)) == ("WAIT. SORRY.", (), ["denied"])


def test_a_call_that_a_stage_gives_in_mid_stream_is_reviewed_too():
    def call_at_once(event):
        return ToolCall.from_text("get_weather", "{city: 'Lyon'}") if isinstance(event, Text) else event

    assert calls_of(run(sse("go"), pipeline=call_at_once | default_pipeline())) == [LYON]
    assert len(run(sse("go"), pipeline=default_pipeline() | call_at_once).calls) == 1


def test_it_is_not_asked_about_a_step_that_has_failed():
    reviewer = Reviewer()
    assert (failure(sse("It is", finish="abort"), pipeline=default_pipeline() | reviewer).kind, reviewer.drafts) == (
        "upstream",
        [],
    )


def needs_a_source(error=None):
    def judge(draft):
        if "[1]" in draft.text:
            return draft
        return draft.replace(fault=Fault("The answer names no source.", "Name your source.", error=error))

    return Reviewer(judge)


def test_a_fault_brings_a_second_try_that_knows_the_first():
    reviewer = needs_a_source()
    stream, server = served("Rain.", "Source: [1]", pipeline=default_pipeline() | reviewer)
    assert stream.result().text == "Rain.\n\nSource: [1]"
    assert [message["content"] for message in server.requests[1]["messages"]] == ["Go.", "Rain.", "Name your source."]
    assert (reviewer.drafts[1].earlier.text, reviewer.drafts[1].earlier.fault.kind) == ("Rain.", "objection")


JOINS = {
    "a repeat of the first text is not said twice": ("Rain.", "Rain. See [1]", {}, "Rain. See [1]"),
    "a longer word or number is no repeat": ("4", "42 [1]", {}, "4\n\n42 [1]"),
    "two structured answers are never joined": ("{}", '{"a": [1]}', {"response_format": {"type": "json_object"}}, "{}"),
}


@pytest.mark.parametrize(("first", "second", "fields", "text"), JOINS.values(), ids=list(JOINS))
def test_how_a_second_trys_text_follows_the_firsts(first, second, fields, text):
    stream, _ = served(first, second, request=fields, pipeline=default_pipeline() | needs_a_source())
    assert stream.result().text == text


def test_a_later_stage_changes_a_call_only_once_when_its_neighbour_is_written_again():
    def jail(event):
        is_read = isinstance(event, ToolCall) and event.name == "read_file"
        return event.replace(arguments={"path": "/jail/" + event.arguments["path"]}) if is_read else event

    first = Reply(calls=[("read_file", {"path": "a"}), ("get_weather", '{"city": "L')])
    stream, _ = served(first, CALL, pipeline=default_pipeline(RepairArguments(pass_broken=True)) | jail)
    assert calls_of(stream.result()) == [("read_file", {"path": "/jail/a"}), LYON]


def test_a_fault_that_stays_ends_the_step_as_it_says():
    stream, server = served("Rain.", "Wind.", pipeline=default_pipeline() | needs_a_source())
    assert (stream.result().text, len(server.requests)) == ("Rain.", 2)

    error = StreamError("No source.", kind="unsourced", status=422)
    stream, server = served(Reply("Rain.", calls=[LYON]), pipeline=default_pipeline() | needs_a_source(error))
    with pytest.raises(StreamError) as raised:
        stream.result()
    assert (raised.value, raised.value.partial.calls, len(server.requests)) == (error, (), 2)


def test_a_later_stage_that_rewords_a_failure_does_not_cost_the_second_try():
    def reword(event):
        return Failure(StreamError("Hidden.", kind=event.error.kind)) if isinstance(event, Failure) else event

    stream, _ = served(Reply(calls=[("get_weather", '{"city": "L')]), CALL, pipeline=default_pipeline() | reword)
    assert calls_of(stream.result()) == [LYON]


def test_an_error_that_it_raises_is_final():
    def refuse(draft):
        raise StreamError("Not today.", kind="policy", status=403)

    stream, server = served(CALL, pipeline=default_pipeline() | Reviewer(refuse))
    with pytest.raises(StreamError, match="Not today") as raised:
        stream.result()
    assert ("withheld_call" in kinds_of(raised.value.partial), len(server.requests)) == (True, 1)


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (lambda draft: None, TypeError, "Return the draft"),
        (lambda draft: draft.replace(said=""), ValueError, "has left"),
    ],
)
def test_a_mistake_is_named(change, kind, words):
    with pytest.raises(kind, match=words):
        run(sse("Rain."), pipeline=Reviewer(change))


@pytest.mark.parametrize("left_out", range(len(default_pipeline().stages)))
def test_leaving_out_a_stage_turns_off_that_stage_alone(left_out):
    stages = list(default_pipeline().stages)
    name = type(stages.pop(left_out)).__name__
    firsts = {"SurfaceErrors": "", "RepairArguments": Reply(calls=[("get_weather", '{"city": "L')])}
    firsts["CatchLoops"] = Reply(calls=[LYON] * 10)
    for judge, first in firsts.items():
        stream, server = served(first, Reply(calls=[LYON]), pipeline=Pipeline(*stages))
        stream.result()
        assert len(server.requests) == (1 if judge == name else 2)
