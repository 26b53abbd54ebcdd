import base64
import random

import pytest

from streamkit import CatchLoops
from tests.support import REQUEST, failure, kinds_of, native, run, sse

LINE = "Wait, let me check once more. "
NOISE = base64.b64encode(random.Random(0).randbytes(6000)).decode()

TEXTS = {
    # rule: the text, whether it loops
    "a sentence over and over": ("So. " + LINE * 200, True),
    "just long enough, at the very end": (NOISE[:1234] + "ab" * 2000, True),
    "one character short": (NOISE[:1234] + "-" * 3999, False),
    "eight copies of the longest period": (NOISE[:3000] * 8, True),
    "seven copies are too few": (NOISE[:1000] * 7, False),
    "counted lines": ("".join(f"Day {day} has no rain. " for day in range(400)), False),
    "a table": ("".join(f"| {row} |{' 0 |' * 40}\n" for row in range(60)), False),
    "base64": (NOISE, False),
    "rules of dashes": ("".join(f"{'-' * 120}\nPart {part}\n" for part in range(60)), False),
}


def pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


@pytest.mark.parametrize(("text", "loops"), TEXTS.values(), ids=list(TEXTS))
def test_a_looping_answer_is_passed_on_with_a_notice(text, loops):
    for size in (37, 500, len(text)):
        step = run(sse(*pieces(text, size)), pipeline=CatchLoops())
        assert (step.text, kinds_of(step)) == (text, ["looping_text"] * loops)


@pytest.mark.parametrize(("text", "loops"), TEXTS.values(), ids=list(TEXTS))
def test_looping_reasoning_is_an_error_at_the_same_place_however_it_is_cut(text, loops):
    errors = [failure(sse(*({"reasoning": piece} for piece in pieces(text, size)))) for size in (37, 500, len(text))]
    assert {(error.kind, error.partial.reasoning) for error in errors} == {
        ("loop" if loops else "empty", errors[0].partial.reasoning)
    }


def test_the_rest_of_looping_reasoning_is_not_read():
    parts = iter(sse(*[{"reasoning": LINE}] * 300))
    error = failure(parts)
    assert (error.status, error.original, len(error.partial.reasoning)) == (422, (LINE * 2)[10:40], 4000)
    assert len(list(parts)) > 150


def test_a_looping_answer_can_be_cut():
    for size in (37, 9000):
        step = run(sse(*pieces(LINE * 300, size)), pipeline=CatchLoops(cut_answer=True))
        assert (step.text, step.finish_reason, kinds_of(step)) == ((LINE * 300)[:4000], "length", ["cut_loop"])


def asked(city, result):
    call = {"id": "a", "function": {"name": "get_weather", "arguments": f'{{"city":"{city}"}}'}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "a", "content": result}]


HISTORIES = {
    "the third time with one result": (asked("Ayr", "rain") + asked("Oslo", "snow") + asked("Ayr", "rain"), True),
    "the second time": (asked("Ayr", "rain"), False),
    "results that change": (asked("Ayr", "rain") * 2 + asked("Ayr", "sun"), False),
    "other arguments": (asked("Oslo", "rain") * 2, False),
    "an earlier turn": (asked("Ayr", "rain") * 2 + REQUEST["messages"], False),
}


@pytest.mark.parametrize(("history", "loops"), HISTORIES.values(), ids=list(HISTORIES))
def test_a_call_that_gets_nowhere_is_passed_on_with_a_notice(history, loops):
    step = run(sse(native("get_weather", '{"city": "Ayr"}')), {"messages": REQUEST["messages"] + history})
    assert (len(step.calls), kinds_of(step)) == (1, ["looping_call"] * loops)
