import pytest

import streamkit
from streamkit import Limits, Text
from tests.support import failure, kinds_of, native, run, said, sse

SCHEMA = {"type": "object", "required": ["a"]}
ASKED = {"response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": SCHEMA}}, "tools": []}
ANSWER = '{"a": "```"}'

RULES = {
    # rule: the model writes, the caller gets (None for the same)
    "a fence goes": (f"```json\n{ANSWER}\n```\n", ANSWER),
    "with no label, or no end": (f"\n~~~\n{ANSWER}", f"\n{ANSWER}"),
    "a bare answer is untouched": (f" {ANSWER}\n", None),
    "JSON that does not fit keeps its fence": ('```json\n{"b": 1}\n```', None),
    "so does JSON with prose after it": (f"```json\n{ANSWER}\n```\nOr not.", None),
    "and other code": ("```js\nlet a\n```", None),
    "a backtick is text": ("``", None),
}


@pytest.mark.parametrize(("written", "text"), RULES.values(), ids=list(RULES))
def test_fences(written, text):
    assert said(written, ASKED)[0] == (text or written)


def test_with_no_response_format_or_no_room_the_fence_stays():
    fenced = f"```json\n{ANSWER}\n```"
    assert run(sse(fenced)).text == fenced
    assert run(sse(fenced), ASKED).notices[0].original == fenced
    stream = streamkit.wrap_sync(sse(*fenced), ASKED, pipeline=streamkit.UnwrapAnswer(), limits=Limits(held_size=12))
    assert "".join(event.text for event in stream if isinstance(event, Text)) == fenced


def test_a_healthy_answer_is_not_held():
    stream = streamkit.wrap_sync(sse(*ANSWER), ASKED, pipeline=streamkit.UnwrapAnswer())
    assert [event.text for event in stream if isinstance(event, Text)] == list(ANSWER)


def test_reasoning_is_the_answer_only_if_it_fits_and_there_is_nothing_else():
    thought = {"reasoning": ANSWER}
    step = run(sse(thought), ASKED)
    assert (step.text, kinds_of(step)) == (ANSWER, ["answer_in_reasoning"])
    assert run(sse(thought, '{"a": 2}'), ASKED).text == '{"a": 2}'
    assert run(sse(thought, native("get_time", "{}")), ASKED).text == ""
    assert failure(sse({"reasoning": f"Perhaps {ANSWER}"}), ASKED).kind == "empty"
    assert failure(sse(thought, finish="length"), ASKED).kind == "empty"


def test_held_text_is_delivered_before_an_error():
    assert failure(sse("```json\n{", finish=None), ASKED).partial.text == "```json\n{"
