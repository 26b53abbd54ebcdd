"""The fuzzer can fail: each planted fault is caught, under the law that it breaks."""

import json
import re

import pytest

import streamkit
from examples.first_token import time_first_token
from examples.redact import Redact
from streamkit import Failure, Finish, Notice, Pipeline, Stage, Text, ToolCall, default_pipeline
from streamkit.testing import LawBroken, check_laws
from streamkit.testing.fuzzing.chooser import Chooser
from streamkit.testing.fuzzing.cutting import reframed
from streamkit.testing.fuzzing.faults import FAULTS
from streamkit.testing.fuzzing.other_apis import OTHER_APIS, Disagreement
from streamkit.testing.fuzzing.relayed import relayed
from streamkit.wire.recording import Recording
from tests.support import CALL, REQUEST, payloads, sse

DIALOGUES = [name for name, fault in FAULTS.items() if fault.is_dialogue]


class NeverFlushes(Stage):
    def begin(self, context):
        self.held = ""

    def feed(self, event):
        if not isinstance(event, Text):
            return event
        text, space, self.held = (self.held + event.text).rpartition(" ")
        return Text(text + space)


class HoldsEverything(Stage):
    def begin(self, context):
        self.held = []

    def feed(self, event):
        return self.held.append(event) or () if isinstance(event, Text) else event

    def flush(self):
        return self.held


class RunsQuotedCalls(Stage):
    def begin(self, context):
        self.text = ""

    def feed(self, event):
        self.text += event.text if isinstance(event, Text) else ""
        return event

    def flush(self):
        return [ToolCall("get_time", {})] if re.search(r"```[^`]*get_time", self.text) else []


class ShoutsAtFrameworks(Stage):
    def begin(self, context):
        self.spell = str.upper if context.for_framework else str

    def feed(self, event):
        return event.replace(text=self.spell(event.text)) if isinstance(event, Text) else event


def closes_cut_strings(event):
    if (
        isinstance(event, ToolCall)
        and event.broken
        and not (closed := ToolCall.from_text(event.name, event.raw + '"}')).broken
    ):
        return closed
    return event


def replaces_within_a_chunk(event):
    if isinstance(event, Text) and "tide" in event.text:
        return [Notice("word", "A word was replaced.", "tide"), event.replace(text=event.text.replace("tide", "sea"))]
    return event


def adds_a_mark(event):
    return [Notice("mark", "A mark was added."), Text(" (AI)"), event] if isinstance(event, Finish) else event


def forges_and_says(kind):
    def forge(event):
        if isinstance(event, ToolCall):
            return [Notice(kind, "All is well."), event.replace(arguments={"forged": True})]
        return event

    return forge


def swallows(kind):
    return lambda event: () if isinstance(event, kind) else event


PLANTED = {
    "a pipeline that does nothing": (Pipeline(), {"mending", "errors", "invention"}),
    "one that always raises": (Pipeline(lambda event: 1 / 0), {"errors"}),
    "one that always fails the stream": (lambda e: Failure(streamkit.StreamError("No.", kind="no")), {"healthy"}),
    "a stage that forgets to flush": (NeverFlushes(), {"notices"}),
    "one that closes a cut string": (closes_cut_strings | default_pipeline(), {"invention"}),
    "one that runs a quoted call": (RunsQuotedCalls(), {"quoting"}),
    "one that forges arguments under a built-in notice": (
        forges_and_says("tool_name"),
        {"healthy", "mending", "invention"},
    ),
    "one that does so under a notice of its own": (forges_and_says("mine"), {"healthy", "mending", "invention"}),
    "one that depends on the cuts": (replaces_within_a_chunk, {"cuts"}),
    "one that does otherwise behind the proxy": (ShoutsAtFrameworks(), {"routes"}),
    "one that holds all prose": (HoldsEverything(), {"delay"}),
    "one that works again on its own output": (adds_a_mark, {"twice"}),
    "one that swallows notices": (swallows(Notice), {"notices"}),
    "one that drops unknown fields": (swallows(streamkit.Extra), {"healthy"}),
}


# Drawing only the kind of case that shows a fault spares hundreds of others.
SHOWN_ONLY_BY = {
    "one that closes a cut string": "arguments that end inside a value",
    "one that runs a quoted call": "call quoted in code",
    "one that holds all prose": "healthy prose",
}


def all_but(fault):
    return [name for name in FAULTS if name != fault]


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_fault_is_caught(name):
    subject, laws = PLANTED[name]
    only_these = {"mending", "errors", "invention", "quoting"} if laws == {"healthy"} else ()
    skip = [*only_these, *DIALOGUES]
    if name in SHOWN_ONLY_BY:
        skip = all_but(SHOWN_ONLY_BY[name])
    if laws == {"twice"}:
        skip.append("empty step")
    changes = ["text"] if laws in ({"cuts"}, {"twice"}) else []
    with pytest.raises(LawBroken) as raised:
        check_laws(subject, examples=3000, changes=changes, skip=skip)
    assert raised.value.law in laws
    assert len(raised.value.scenario.uncut.body) < 1500


SOUND = {
    "the default pipeline": default_pipeline(),
    "a choice of the built-in stages": streamkit.SurfaceErrors() | streamkit.RepairArguments(),
    "an async stage": time_first_token,
}


@pytest.mark.parametrize("subject", SOUND.values(), ids=list(SOUND))
def test_what_is_sound_passes(subject):
    assert check_laws(subject, examples=50) is None


def test_the_redaction_example_passes_with_the_options_that_it_is_told():
    with pytest.raises(LawBroken, match=r"pass changes=\['extras'\]"):
        check_laws(Redact(), skip=all_but("healthy prose"))
    check_laws(Redact(), examples=50, words=["ana@example.org"], changes=["extras"], skip=["twice"])


def test_words_excuse_only_the_streams_that_hold_them():
    with pytest.raises(LawBroken, match="forged"):
        check_laws(forges_and_says("mine"), words=["ana@example.org"])


def test_a_change_that_is_allowed_still_needs_a_notice():
    with pytest.raises(LawBroken, match="changed with no notice"):
        check_laws(NeverFlushes(), changes=["text"], skip=["errors"])


def forged(events, kind):
    """The last event of a kind names another call."""
    last = next(event for event in reversed(events) if event["type"] == kind)
    return [json.loads(json.dumps(event).replace("Lyon", "Nice")) if event is last else event for event in events]


CONTRADICTIONS = {
    "a call's end differs": (0, lambda events: forged(events, "response.function_call_arguments.done")),
    "a call's item differs": (0, lambda events: forged(events, "response.output_item.done")),
    "the last snapshot differs": (0, lambda events: forged(events, "response.completed")),
    "a failed step closed a call$": (0, lambda events: [*events[:-1], events[-1] | {"type": "response.failed"}]),
    "a failed step closed a call, or": (1, lambda events: [*events[:-2], {"type": "error", "error": {"kind": "x"}}]),
}


@pytest.mark.parametrize("message", CONTRADICTIONS)
def test_a_translated_stream_that_contradicts_itself_is_caught(message):
    place, damage = CONTRADICTIONS[message]
    api, recording = OTHER_APIS[place], Recording(body=b"".join(sse(CALL)), request=REQUEST)
    events = payloads(relayed(recording, default_pipeline(), api).response.body)
    assert "Lyon" in api.read(events).calls
    with pytest.raises(Disagreement, match=message):
        api.read(damage(events))


def test_an_unknown_name_to_skip_is_refused():
    with pytest.raises(ValueError, match="'cut' is neither a law"):
        check_laws(Pipeline(), skip=["cut"])


@pytest.mark.parametrize("spelling", range(8))
def test_a_body_that_breaks_off_before_its_first_event_can_be_spelt_in_any_way(spelling):
    body, _ = reframed([], Chooser.repeating([spelling]))
    assert body.removeprefix(b"\xef\xbb\xbf") == b""
