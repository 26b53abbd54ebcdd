import json

import pytest

from streamkit import Pipeline, SurfaceErrors
from streamkit.testing.replies import DONE
from tests.support import CALL, after_step, failure, native, run, sse

ENDINGS = {
    "an abort is an error": (sse("It is 1", finish="abort"), {}, "upstream", 502),
    "a cut call is one even if it looks whole": (sse(native("a", "{}"), finish="length"), {}, "truncated_call", 422),
    "so is a filtered call": (sse(native("a", "{}"), finish="content_filter"), {}, "truncated_call", 422),
    "white space is no output": (sse(" \n"), {}, "empty", 502),
    "reasoning is no output": (sse({"reasoning": "Hm."}), {}, "empty", 502),
    "a limit before any output is not worth a retry": (sse(finish="length"), after_step("Hi."), "empty", 422),
}


@pytest.mark.parametrize(("parts", "body", "kind", "status"), ENDINGS.values(), ids=list(ENDINGS))
def test_endings_that_are_failures(parts, body, kind, status):
    error = failure(parts, body, pipeline=SurfaceErrors())
    assert (error.kind, error.status) == (kind, status)
    assert error.remedy
    assert run(parts, body, pipeline=Pipeline()).finish_reason


def test_cut_text_and_a_refusal_end_well():
    assert run(sse("It is", finish="length")).finish_reason == "length"
    assert run(sse({"refusal": "No"}, {"refusal": "."})).message["refusal"] == "No."


def test_an_empty_step_can_be_allowed():
    assert run(sse(), pipeline=SurfaceErrors(allow_empty=True)).message == {"role": "assistant", "content": ""}


def stopped_by(stop, delta):
    last = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop", "stop_reason": stop}]}
    return [*sse(delta, finish=None), f"data: {json.dumps(last)}\n\n".encode(), DONE], {"stop": [stop]}


@pytest.mark.parametrize("delta", [native("get_time", "{}"), CALL], ids=["native", "as text"])
def test_a_stop_string_cuts_a_call_unless_it_is_the_models_own_ending(delta):
    assert failure(*stopped_by("\n\n", delta)).kind == "truncated_call"
    assert failure(*stopped_by("</html>", delta)).kind == "truncated_call"
    for in_a_value in ("```", "</think>", "</function>"):
        assert failure(*stopped_by(in_a_value, delta)).kind == "truncated_call"
    for ending in ("</tool_call>", "</invoke>", "[END_TOOL_REQUEST]", "<|im_end|>", "<eos>"):
        assert run(*stopped_by(ending, delta)).calls


def test_a_stop_string_ends_text_well():
    assert run(*stopped_by("\n\n", "One.")).finish_reason == "stop"
