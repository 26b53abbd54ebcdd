import copy

import pytest

import streamkit
from streamkit.profiles.history import mended
from streamkit.profiles.registry import known_profiles


def step(*ids, arguments="{}", **fields):
    calls = [{"id": i, "type": "function", "function": {"name": "f", "arguments": arguments}} for i in ids]
    results = [{"role": "tool", "tool_call_id": i, "content": "ok"} for i in ids]
    return [{"role": "assistant", "content": None, "tool_calls": calls, **fields}, *results]


def said(role, text="a"):
    return {"role": role, "content": text}


def fixed(model, *messages):
    return mended(list(messages), streamkit.profile_for(model))[0]


def test_mistral_gets_its_ids_and_its_order_of_roles():
    history = [said("developer"), said("user"), *step("call_1", "abcDEF123", reasoning="Hm."), *step("call_1")]
    history += [said("assistant", " "), said("system"), said("user")]
    result = fixed("mistral-small3.2", *history)
    assert " ".join(m["role"] for m in result) == "system user assistant tool tool assistant tool assistant user"
    ids = [call["id"] for message in result for call in message.get("tool_calls", ())]
    assert ids == [message["tool_call_id"] for message in result if message["role"] == "tool"]
    assert (len(set(ids)), ids[1], {len(i) for i in ids}, "reasoning" in result[2]) == (3, "abcDEF123", {9}, False)
    assert fixed("mistral-small3.2", *history[:5]) == result[:5]  # so a server's prefix cache keeps working
    assert history[2]["tool_calls"][0]["id"] == "call_1"


def test_a_lone_system_message_keeps_its_parts():
    history = [said("system", [{"type": "text", "text": "A", "cache_control": {}}]), said("user")]
    assert fixed("qwen3.8", *history) == history


def test_reasoning_and_signatures_go_back_where_they_are_demanded():
    assert fixed("deepseek-v4", *step("a", reasoning="Hm."))[0]["reasoning_content"] == "Hm."
    first, second = fixed("gemini-3-flash", *step("a", "b"))[0]["tool_calls"]
    assert ("extra_content" in first, "extra_content" in second) == (True, False)


def test_broken_arguments_are_made_valid_for_any_model():
    [call] = fixed("lab/model", *step("a", arguments='{"a'))[0]["tool_calls"]
    assert call["function"]["arguments"] == r'{"INVALID_JSON":"{\"a"}'


USER, ANSWER = said("user", "secret"), said("assistant")
ASKED, A, B = step("a", "b")
QUOTED = said("user", "<tool_response>\nok\n</tool_response>")
NONE = B | {"content": "No result was recorded for this call. It is not known whether it ran."}
UNNAMED, IMAGE = said("tool", "ok"), {"type": "image_url", "image_url": {"url": "data:,"}}
WRITTEN = '<tool_call>\n{"name": "f", "arguments": {"city": "Orléans"}}\n</tool_call>'
CALLED = step("a", "b", arguments='{"city":"Orléans"}', content="Wait.")[0]

LATE, MARKED = said("developer", "B"), "<system>\nB\n</system>"

CHANGED = {
    "leading system messages are joined": ("qwen3.8", [said("system", "A"), LATE], [said("system", "A\n\nB")]),
    "a later one stays in its place": (
        "qwen3.8",
        [USER, ANSWER, LATE, USER],
        [USER, ANSWER, said("user", f"{MARKED}\n\nsecret")],
    ),
    "it never parts a call from its result": ("qwen3.8", [ASKED, A, LATE, B], [ASKED, A, B, said("user", MARKED)]),
    "a result with no id gets its call's": ("gemma4", [ASKED, UNNAMED, A], [ASKED, B, A]),
    "past calls follow the text": (
        "smollm3",
        [CALLED, A, B],
        [said("assistant", f"Wait.\n{WRITTEN}\n{WRITTEN}"), A, B],
    ),
    "a result whose call was trimmed away is quoted": ("gemma4", [A, USER], [QUOTED, USER]),
    "a stray result goes after the real ones": ("gpt-5", [ASKED, A, A, B], [ASKED, A, B, QUOTED]),
    "a call that was passed over is said to have no result": ("gpt-5", [ASKED, A, USER], [ASKED, A, NONE, USER]),
    "two user messages are joined": ("gemma3", [USER, said("user", "b")], [said("user", "secret\n\nb")]),
    "joining keeps images": (
        "gemma3",
        [said("user", [IMAGE]), USER],
        [said("user", [IMAGE, {"type": "text", "text": "secret"}])],
    ),
}
LEFT_ALONE = {
    "a signature that OpenRouter carries gets no stand-in": ("gemini-3", step("a", reasoning_details=[{"data": "x"}])),
    "nor does one that LiteLLM carries": ("gemini-3", step("call_1__thought__c2ln")),
    "a Mistral that thinks keeps its reasoning": ("magistral-small", [USER, ANSWER | {"reasoning": "Hm."}, USER]),
    "an answer that is only a thought is not empty": (
        "magistral-small",
        [USER, said("assistant", [{"type": "thinking", "thinking": "Hm."}]), USER],
    ),
    "an empty answer that is to be continued stays": ("mistral-small3.2", [USER, said("assistant", "")]),
    "results may come in any order": ("gpt-5", [ASKED, B, A, USER]),
    "results with no id are paired by their order": ("gpt-5", [ASKED, UNNAMED, UNNAMED, USER]),
    "the last step's results are the caller's to add": ("gpt-5", [USER, ASKED, A]),
    "a template that shows a lone result gets it": ("qwen3.8", [USER, A]),
    "a template that takes two user messages gets both": ("gemma4", [USER, USER]),
    "nothing is assumed of an unknown model": ("lab/model", [A, USER, USER, ASKED, USER]),
}


@pytest.mark.parametrize(("model", "history", "expected"), CHANGED.values(), ids=list(CHANGED))
def test_a_change_gives_one_notice_and_is_made_once(model, history, expected):
    profile, before = streamkit.profile_for(model), copy.deepcopy(history)
    result, [notice] = mended(history, profile)
    assert (result, notice.kind, history) == (expected, "history", before)
    assert "secret" not in notice.message
    assert mended(result, profile) == (result, [])


@pytest.mark.parametrize(("model", "history"), LEFT_ALONE.values(), ids=list(LEFT_ALONE))
def test_what_works_is_left_alone(model, history):
    result, notices = mended(history, streamkit.profile_for(model))
    assert (result is history, notices) == (True, [])


def test_a_late_result_is_kept():
    assert fixed("gpt-5", ASKED, A, USER, B) == [ASKED, A, NONE, USER, QUOTED]


@pytest.mark.parametrize("profile", known_profiles(), ids=lambda profile: type(profile).__name__)
def test_a_longer_history_keeps_its_prefix(profile):
    history = [said("system"), A, ANSWER, USER, ASKED, A, USER, *step("a", arguments="{"), ANSWER, USER, ASKED, A, B]
    whole, _ = mended(history, profile)
    for length in range(1, len(history)):
        start, _ = mended(history[:length], profile)
        assert whole[: len(start)] == start
