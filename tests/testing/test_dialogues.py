"""The laws on further requests can fail: faults are planted in stages, and in the core itself."""

from functools import wraps

import pytest

import streamkit
from streamkit import Fault, Finish, Notice, Stage, StreamError, ToolCall, default_pipeline
from streamkit.exchange import bodies, continuing, raw_text, retry, second_tries, usage
from streamkit.testing import LawBroken, check_laws
from streamkit.testing.checking import Campaign
from streamkit.testing.fuzzing.faults import FAULTS, scenario
from streamkit.testing.fuzzing.laws import LAWS, Leeway, faults_for
from streamkit.testing.fuzzing.truth import Author

HEALTHY = "healthy step on any server"


def first_breach(law, fault, pipeline):
    """All other laws are skipped, so that this one is seen to fail by itself."""
    campaign = Campaign(pipeline, lambda chooser: scenario(Author(chooser), [fault]), Leeway(skip=LAWS.keys() - {law}))
    verdicts = (verdict for _, _, verdict in campaign.run(0, 150, thorough_every=150))
    return next(verdict.breach for verdict in verdicts if verdict.breach)


def all_but(*faults):
    return [name for name in FAULTS if name not in faults]


class ObjectsToAll(Stage):
    def review(self, draft):
        return draft if draft.earlier else draft.replace(fault=Fault("It could be better."))


def renames_calls(event):
    return event.replace(id=f"{event.id}x") if isinstance(event, ToolCall) else event


def never_stops(event):
    return event.replace(reason="length") if isinstance(event, Finish) and event.reason == "stop" else event


IN_A_STAGE = {
    "a review that objects to every step": (ObjectsToAll(), "got 2 requests"),
    "a stage that gives calls other ids": (renames_calls, "id0x"),
    "one that changes the finish reason": (never_stops, "finish reasons"),
}


@pytest.mark.parametrize(("stage", "detail"), IN_A_STAGE.values(), ids=list(IN_A_STAGE))
def test_a_stage_that_changes_a_healthy_step_is_caught(stage, detail):
    assert detail in first_breach("unchanged", HEALTHY, default_pipeline() | stage).detail


@wraps(streamkit.ReadRawTokens.prepare)
def cools_the_model(stage, request):
    return request.replace(temperature=0.1)


def third_try(case):
    fault = case.attempt.draft.fault
    return retry.NewTry(fault) if fault and case.tally.second_tries < 2 else None


def send_again_at_once(case):
    return retry.Resend(case.last_move.request) if len(case.errors) == 1 else None


def same_seed(given, message, said, number, request_for=second_tries.request_for):
    return request_for(given, message, said, 0)


def keep_all(seam, events):
    return events


WRONG, WORKS = "second try that goes wrong", "second try that works"
IN_THE_CORE = {
    # the fault: where it is planted, the kind of case that shows it, the law, and words of the breach
    "a request is changed": (
        (streamkit.ReadRawTokens, "prepare", cools_the_model),
        HEALTHY,
        "unchanged",
        "temperature",
    ),
    "a third try": ((retry, "new_try_after", third_try), WRONG, "cost", "3 times"),
    "an SDK may retry a second try": ((bodies, "_ADVICE_ON_RETRIES", ()), WRONG, "cost", "x-should-retry"),
    "overload is not handed on": ((retry, "TABLE", {"overloaded": send_again_at_once}), "overload", "cost", "at once"),
    "both prompts are counted": ((usage, "_without_prompt", lambda both: both), WORKS, "cost", "2000 prompt tokens"),
    "the seed stays": ((second_tries, "request_for", same_seed), WORKS, "mending", "seed"),
    "a bill is paid twice": (
        (second_tries, "was_just_answered", lambda call, messages: False),
        "second try that repeats an answered call",
        "invention",
        ", not ",
    ),
    "a tokenizer is trusted": ((raw_text, "_PROBE", "a"), "tokenizer that drops spaces", "invention", "the calls were"),
    "an echo is kept": ((continuing.Seam, "joined", keep_all), "answer that is continued", "mending", ", not "),
}


@pytest.mark.parametrize(("planted", "fault", "law", "detail"), IN_THE_CORE.values(), ids=list(IN_THE_CORE))
def test_a_fault_in_the_core_is_caught(monkeypatch, planted, fault, law, detail):
    monkeypatch.setattr(*planted)
    assert detail in first_breach(law, fault, default_pipeline()).detail


class RefusesAWord(Stage):
    def review(self, draft):
        if draft.fault or "sudo" not in draft.text + "".join(call.arguments_json for call in draft.calls):
            return draft
        error = StreamError("The step used sudo.", kind="sudo")
        return draft.replace(fault=Fault(error.cause, "Do it without sudo.", error=error))


class HidesCalls(Stage):
    def review(self, draft):
        return draft.replace(calls=()).with_notice(Notice("hidden", "The calls were hidden."))


class AddsASystemMessage(Stage):
    def prepare(self, request):
        return request.replace(messages=[{"role": "system", "content": "Be brief."}, *request.messages])


def test_a_review_may_object_to_the_words_that_the_tester_names():
    assert check_laws(RefusesAWord(), examples=30, words=["sudo"]) is None


def test_the_words_excuse_no_other_objection():
    with pytest.raises(LawBroken, match="a healthy step is never changed"):
        check_laws(ObjectsToAll(), words=["sudo"], skip=all_but(HEALTHY))


def test_a_review_that_loses_calls_is_caught():
    with pytest.raises(LawBroken, match=r"pass changes=\['calls'\]"):
        check_laws(HidesCalls(), skip=all_but("healthy calls"))


def test_a_stage_that_prepares_requests_may_change_them():
    assert check_laws(AddsASystemMessage(), examples=5, skip=all_but(HEALTHY)) is None


def test_raw_tokens_are_not_asked_of_a_pipeline_that_filters_first():
    swallowed = "call that the parser swallows"
    assert swallowed in faults_for(default_pipeline() | renames_calls, Leeway())
    assert swallowed not in faults_for(renames_calls | default_pipeline(), Leeway())
