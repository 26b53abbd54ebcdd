"""A property for each law of docs/behaviour.md. `check_scenario` also checks the cuts, the routes and a second run."""

import json
import sys
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamkit
from streamkit.drivers.replay import replay
from streamkit.testing.fuzzing.faults import FAULTS, single_responses
from streamkit.testing.fuzzing.other_apis import OTHER_APIS
from streamkit.testing.fuzzing.relayed import relayed
from streamkit.testing.fuzzing.seen import seen_in, seen_plainly
from streamkit.testing.replies import DONE, chunk, event
from streamkit.testing.strategies import check_scenario, scenarios
from streamkit.wire.chat.plain import read_plainly
from streamkit.wire.recording import Recording
from tests.support import TOOLS

pytestmark = pytest.mark.timeout(0)
PIPELINE = streamkit.default_pipeline()


def under(law):
    return scenarios([name for name in single_responses() if FAULTS[name].law == law])


@given(scenarios([name for name in single_responses() if FAULTS[name].law != "errors" and "fragments" not in name]))
def test_a_response_that_is_not_streamed_gives_the_same_result(scenario):
    sent = read_plainly(scenario.uncut).choices[0]
    calls = [
        {"id": f"id{i}", "function": {"name": c.name, "arguments": c.arguments}}
        for i, c in enumerate(sent.calls.values())
    ]
    message = {"content": sent.text, "reasoning": sent.reasoning, "tool_calls": calls}
    body = event({"choices": [{"message": message, "finish_reason": sent.finish_reason}]})[6:]
    whole = Recording(body=body, request=scenario.uncut.request, regenerations=scenario.uncut.regenerations)
    assert seen_in(replay(whole, PIPELINE)) == seen_in(replay(scenario.recording, PIPELINE))


@given(under("healthy"))
def test_healthy_streams_keep_their_meaning_and_prose_is_not_delayed(scenario):
    check_scenario(PIPELINE, scenario)


@given(scenarios())
def test_no_character_is_lost_without_a_notice_that_holds_it(scenario):
    outcome, sent = replay(scenario.recording, PIPELINE), read_plainly(scenario.uncut).choices[0]
    step = outcome.steps[0]
    kept = step.text + step.reasoning + "".join(notice.original for notice in step.notices)
    kept += outcome.error.original if outcome.error else ""
    assert all(
        kept.count(character) >= sent.text.count(character) for character in set(sent.text) if not character.isspace()
    )


@given(under("invention"))
def test_nothing_is_invented(scenario):
    check_scenario(PIPELINE, scenario)


@given(under("quoting"))
def test_quoted_and_undeclared_calls_are_never_run(scenario):
    check_scenario(PIPELINE, scenario)


@given(under("mending"))
def test_what_can_be_mended_is(scenario):
    check_scenario(PIPELINE, scenario)


@given(under("errors"))
def test_a_failure_is_a_clear_error(scenario):
    check_scenario(PIPELINE, scenario)


@settings(max_examples=max(settings().max_examples // 10, 20))
@given(
    scenarios(["healthy calls", "call as text", "broken arguments"], tools=[TOOLS["create_event"], TOOLS["read_file"]])
)
def test_with_calls_drawn_from_other_schemas(scenario):
    check_scenario(PIPELINE, scenario)


@given(scenarios(), st.sampled_from([None, *OTHER_APIS]))
def test_a_call_that_leaves_early_ends_the_same_or_is_never_closed(scenario, api):
    def received(**options):
        sent = relayed(scenario.recording, PIPELINE, api, **options).response
        return api.seen_in(sent.status, sent.body) if api else seen_plainly(sent)

    with patch("streamkit.exchange.progress.SHORT_CALL_SECONDS", 0):
        early, held = received(stream_calls=True), received()
    if early.error:
        # A call that has begun to leave gets no second try here, and the client is asked to send the step again.
        assert early.error in (held.error, "changed_call") or scenario.recording.regenerations
        # Some chat clients run a call as soon as its arguments are valid JSON.
        assert all(arguments is None for _, arguments in json.loads(early.calls))
    else:
        assert early == held


def function_calls_for(text):
    count = 0

    def profile(frame, kind, argument):
        nonlocal count
        count += kind in ("call", "c_call")

    parts = [*(event(chunk({"content": text[at : at + 16]})) for at in range(0, len(text), 16)), DONE]
    stream = streamkit.wrap_sync(parts, {"tools": list(TOOLS.values())})
    sys.setprofile(profile)
    try:
        list(stream.sse())
    finally:
        sys.setprofile(None)
    return count


@settings(max_examples=max(settings().max_examples // 100, 10))
@given(scenarios(["call as text", "call with no marker"]), st.integers(0, 60), st.integers(1, 60))
def test_work_grows_with_the_input_even_when_any_piece_of_a_call_loops(scenario, start, length):
    piece = read_plainly(scenario.uncut).choices[0].text[start : start + length] or "{"
    small, large = (function_calls_for(piece * (size // len(piece))) for size in (4000, 16_000))
    assert large < 8 * small


@given(scenarios(), st.integers(1, 200))
def test_a_small_limit_gives_the_same_result_or_a_limit_error(scenario, size):
    def result(limits):
        try:
            return streamkit.wrap_sync(scenario.recording.body, scenario.recording.request, limits=limits).result().text
        except streamkit.StreamError as error:
            return error.kind

    assert result(streamkit.Limits(held_size=size)) in (result(None), "limit")
