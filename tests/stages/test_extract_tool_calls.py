import re

import pytest

from streamkit import ExtractToolCalls
from streamkit.dialects import Dialect
from tests.support import CALL, LYON, calls_of, failure, kinds_of, native, run, said, sse

BARE = '{"name": "get_weather", "arguments": {"city": "Lyon"}}'
GEMMA = '<|tool_call>call:get_weather{city:<|"|>Lyon<|"|>}<tool_call|>'
TOKEN_INSIDE = CALL.replace("Lyon", "<|im_end|></tool_call>")

RULES = {
    # rule: the model writes, the text (None if it stays as it is), the calls
    "a call becomes a real call": (CALL, "", [LYON]),
    "prose around it stays": (f"Wait. {CALL}\nDone.", "Wait. \nDone.", [LYON]),
    "whole arguments need no closer": (CALL.removesuffix("</tool_call>"), "", [LYON]),
    "a marker inside a value is data": (TOKEN_INSIDE, "", [("get_weather", {"city": "<|im_end|></tool_call>"})]),
    "a form with no marker counts on the last line": (f"Wait.\n{BARE}", "Wait.\n", [LYON]),
    "but not between prose": (f"Like so:\n{BARE}\nSee?", None, []),
    "a call in a code span is never run": (f"`{CALL}`", None, []),
    "nor one in a fence": (f"So:\n```\n{CALL}\n```", None, []),
    "a fence that is the whole message counts": (f"```json\n{BARE}\n```", "", [LYON]),
    "a lone backtick ends with its paragraph": (f"A ` tick.\n\n{CALL}", "A ` tick.\n\n", [LYON]),
    "an indented fence does not close one": (f"```md\n- a\n    ```\n{CALL}\n```", None, []),
    "nor does a quoted one": (f"```\n> ```\n{CALL}\n```", None, []),
    "a labelled fence may open after prose": (f"So: ```xml\n\n{CALL}\n```", None, []),
    "a closer makes up for a lost opener": (f"Sure. {BARE}</tool_call>", "Sure. ", [LYON]),
    "without it, JSON in a sentence stays": (f"Send {BARE}", None, []),
    "a doubled opener and spare braces go": (f"<tool_call><tool_call>{BARE}}}\n}}</tool_call>", "", [LYON]),
    "a fence inside the tags goes": (f"<tool_call>\n```json\n{BARE}\n```\n</tool_call>", "", [LYON]),
    "stripping may glue a call to a full stop": ("I check.call:get_weather{city:Lyon}", "I check.", [LYON]),
    "but a marker never begins inside a word": ("I recall:get_weather{city:Lyon}", None, []),
    "a definition is no call": ('{"name": "get_weather", "parameters": {"city": {"type": "string"}}}', None, []),
    "nor is an empty one": ('{"type": "function", "function": {"name": "get_time", "parameters": {}}}', None, []),
    "a longer name is no name and id": ('get_weatherV2History{"city": "Lyon"}', None, []),
    "a marker that opens the message's prose goes": ("<|python_start|>I will look.", "I will look.", []),
    "but not before a list that cannot be read": ("<|python_start|>[(city='Lyon')]", None, []),
    "a marker that never completes is text": ("a <tool", None, []),
}


@pytest.mark.parametrize(("written", "text", "calls"), RULES.values(), ids=list(RULES))
def test_alone(written, text, calls):
    assert said(written, pipeline=ExtractToolCalls()) == (written if text is None else text, "", calls)


def test_only_the_chosen_dialects_are_read():
    assert said(f"{GEMMA}\n{CALL}", pipeline=ExtractToolCalls(["gemma"])) == (CALL, "", [LYON])


def test_unmarked_forms_can_be_turned_off():
    assert said(f"{CALL}\n{BARE}", pipeline=ExtractToolCalls(unmarked=False)) == (BARE, "", [LYON])


def test_the_end_of_a_long_answer_is_searched_for_unknown_markup_outside_code():
    fence = "```\n" + "".join(f"line {number}\n" for number in range(4000))
    assert kinds_of(run(sse(fence, "```\n<|run|>"), pipeline=ExtractToolCalls())) == ["unknown_markup"]
    assert kinds_of(run(sse(fence, "<|run|>\n```"), pipeline=ExtractToolCalls())) == []


def test_bad_dialects_are_refused():
    with pytest.raises(ValueError, match=r"no dialect 'gema'.*gemma"):
        ExtractToolCalls(["gema"])
    with pytest.raises(ValueError, match="must be tuples"):
        Dialect("mine", "@@", lambda markup: [])


def test_alone_it_still_refuses_a_cut_call():
    assert failure(sse(CALL[:-18], finish="length"), pipeline=ExtractToolCalls()).kind == "truncated_call"


def test_a_native_call_stands_in_for_its_copy_in_the_earlier_place():
    step = run(sse(CALL, native("get_time", "{}"), native("get_weather", '{"city":"Lyon"}', 1)))
    assert [(call.name, call.id) for call in step.calls] == [("get_weather", "call_1"), ("get_time", "call_0")]


def test_equal_calls_in_the_text_are_both_delivered():
    assert calls_of(run(sse(CALL, CALL))) == [LYON, LYON]


def test_recovered_calls_have_ids_that_mistral_accepts():
    ids = [call["id"] for call in run(sse(CALL, CALL)).message["tool_calls"]]
    assert len(set(ids)) == 2
    assert all(re.fullmatch("[A-Za-z0-9]{9}", call_id) for call_id in ids)


def test_for_gemini_they_have_the_stand_in_signature():
    [call] = run(sse(CALL), {"model": "gemini-3-flash"}).message["tool_calls"]
    assert call["extra_content"] == {"google": {"thought_signature": "skip_thought_signature_validator"}}


@pytest.mark.parametrize(
    ("page", "written"),
    [
        (BARE, f"{BARE};{BARE.replace('Lyon', 'Nice')}"),
        ("<function=get_time></function>", "<tool_call>\n<function=get_time>\n</function>\n</tool_call>"),
        ("[get_time()]", "```\n[get_time()]\n```"),
    ],
)
def test_a_quotation_is_one_inside_a_wrapper_too(page, written):
    assert said(written, {"messages": [{"role": "tool", "content": f"It says {page}"}]}) == (written, "", [])


@pytest.mark.parametrize("raw", ['{"city": "Lyon", "days": "2"}', '{"city": "Lyon", "days": 2,}'])
def test_a_copy_is_known_even_if_only_repair_shows_it(raw):
    step = run(sse("call:get_weather{city:Lyon,days:2}", native("get_weather", raw)))
    assert [(call.id, call.arguments) for call in step.calls] == [("call_0", {"city": "Lyon", "days": 2})]


@pytest.mark.parametrize("written", [CALL[:-3], GEMMA[:-1], "<call:default_api:get_weather{city:Lyon}/"])
def test_half_a_closer_is_no_text(written):
    assert failure(sse("Wait.", written, finish="length")).partial.text == "Wait."
