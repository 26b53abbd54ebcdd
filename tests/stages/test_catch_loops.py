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
        assert (step.text, kinds_of(step)) == (text, ["looping_text"] if loops else [])


@pytest.mark.parametrize(("text", "loops"), TEXTS.values(), ids=list(TEXTS))
def test_looping_reasoning_is_an_error_at_the_same_place_however_it_is_cut(text, loops):
    errors = [failure(sse(*({"reasoning": piece} for piece in pieces(text, size)))) for size in (37, 500, len(text))]
    assert {(error.kind, error.partial.reasoning) for error in errors} == {
        ("loop" if loops else "empty", errors[0].partial.reasoning)
    }


def test_the_rest_of_reasoning_that_loops_without_end_is_not_read():
    parts = iter(sse(*[{"reasoning": LINE * 10}] * 300))
    error = failure(parts)
    assert (error.status, error.original, len(error.partial.reasoning)) == (422, LINE, 48_000)
    assert len(list(parts)) > 100


def test_reasoning_that_writes_out_a_large_grid_arrives():
    grid = ("0 " * 127 + "0\n") * 128
    step = run(sse(*({"reasoning": piece} for piece in pieces(f"{grid}Again:\n{grid}", 500)), "Empty."))
    assert (step.text, len(step.reasoning), kinds_of(step)) == ("Empty.", 2 * len(grid) + 7, [])


def test_a_looping_answer_can_be_cut():
    for size in (370, 90_000):
        step = run(sse(*pieces(LINE * 3000, size)), pipeline=CatchLoops(cut_answer=True))
        assert (step.text, step.finish_reason, kinds_of(step)) == ((LINE * 3000)[:48_000], "length", ["cut_loop"])


def test_a_file_of_equal_rows_is_not_cut():
    rows = "0, 0, 0, 0, 0, 0, 0, 0,\n" * 300
    step = run(sse(*pieces(f"{rows}Done.", 64)), pipeline=CatchLoops(cut_answer=True))
    assert (step.text, step.finish_reason, kinds_of(step)) == (f"{rows}Done.", "stop", [])


CALL_RUNS = {
    "nine copies are delivered": (["Ayr"] * 9, False),
    "ten are a loop": (["Oslo", *["Ayr"] * 10], True),
    "so is a cycle that comes ten times": (["Ayr", "Oslo"] * 10, True),
    "but not one that comes nine times": (["Ayr", "Oslo"] * 9, False),
    "nor many different calls": ([f"Town {number}" for number in range(30)], False),
}


@pytest.mark.parametrize(("cities", "loops"), CALL_RUNS.values(), ids=list(CALL_RUNS))
def test_calls_that_loop_are_never_thinned_out(cities, loops):
    parts = sse(*(native("get_weather", f'{{"city": "{city}"}}', place) for place, city in enumerate(cities)))
    if loops:
        assert failure(parts).kind == "loop"
    else:
        assert [call.arguments["city"] for call in run(parts).calls] == cities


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
    assert (len(step.calls), kinds_of(step)) == (1, ["looping_call"] if loops else [])
