"""Runs a scenario through a pipeline, and holds the result against the laws."""

from collections.abc import Iterator
from itertools import chain

from streamkit.drivers.replay import play, replay
from streamkit.events import Event, Text
from streamkit.jsontext import canonical
from streamkit.pipeline import Pipeline, Stage
from streamkit.request import Request
from streamkit.stages import ReadRawTokens
from streamkit.testing.fuzzing.dialogue_laws import over_budget, run_dialogue
from streamkit.testing.fuzzing.faults import FAULTS
from streamkit.testing.fuzzing.other_apis import OTHER_APIS, Disagreement
from streamkit.testing.fuzzing.relayed import relayed
from streamkit.testing.fuzzing.scenario import Scenario
from streamkit.testing.fuzzing.seen import Seen, seen_in, seen_plainly
from streamkit.testing.fuzzing.verdicts import LAWS, Breach, Leeway, Verdict, against_the_truth
from streamkit.testing.replies import DONE, chunk, event
from streamkit.wire.recording import Recording

__all__ = ["LAWS", "Breach", "Leeway", "Verdict", "faults_for", "judge"]

_MOST_HELD = 64
_BUILT_IN = "streamkit.stages."


def faults_for(pipeline: Pipeline, leeway: Leeway) -> list[str]:
    """A pipeline that picks among the built-in stages is not asked to do the others' work."""
    at_work = _built_in_stages_at_work(pipeline)
    return [
        name
        for name, fault in FAULTS.items()
        if name not in leeway.skip and fault.law not in leeway.skip and (not at_work or at_work.issuperset(fault.needs))
    ]


def _built_in_stages_at_work(pipeline: Pipeline) -> set[type[Stage]]:
    at_work: set[type[Stage]] = set()
    follows_a_users_stage = False
    for stage in pipeline.stages:
        # There, the raw text would bring back what the user's stage has taken out, so it is not read.
        if not (isinstance(stage, ReadRawTokens) and follows_a_users_stage):
            at_work.update(kind for kind in type(stage).__mro__ if kind.__module__.startswith(_BUILT_IN))
        follows_a_users_stage |= not type(stage).__module__.startswith(_BUILT_IN)
    return at_work


def judge(scenario: Scenario, pipeline: Pipeline, leeway: Leeway, *, thorough: bool = True) -> Verdict:
    """The outcome is always checked. `thorough` adds the laws that need further runs."""
    try:
        if scenario.dialogue:
            seen, breaches = run_dialogue(scenario, scenario.dialogue, pipeline, leeway, thorough=thorough)
        else:
            seen, breaches = _run_recording(scenario, pipeline, leeway, thorough=thorough)
        breach = next((breach for breach in breaches if breach.law not in leeway.skip), None)
    except Exception as crash:
        breach = Breach("errors", f"it raised {crash!r}")
    if breach:
        return Verdict("wrong", breach)
    if seen.error:
        return Verdict("clear error")
    was_rescued = scenario.dialogue and (scenario.dialogue.plan.rules or scenario.dialogue.plan.breaks)
    return Verdict("untouched" if seen == seen_plainly(scenario.uncut) and not was_rescued else "repaired")


def _run_recording(
    scenario: Scenario, pipeline: Pipeline, leeway: Leeway, *, thorough: bool
) -> tuple[Seen, Iterator[Breach]]:
    outcome = replay(scenario.recording, pipeline)
    seen, notices = seen_in(outcome), {notice.kind for notice in outcome.steps[0].notices}
    breaches = against_the_truth(scenario, seen, notices, leeway)
    return seen, chain(breaches, _across_runs(scenario, pipeline, seen, leeway)) if thorough else breaches


def _across_runs(scenario: Scenario, pipeline: Pipeline, seen: Seen, leeway: Leeway) -> Iterator[Breach]:
    if (uncut := seen_in(replay(scenario.uncut, pipeline))) != seen:
        yield Breach("cuts", f"cut, it gave {seen}; uncut, {uncut}")
    visited = relayed(scenario.recording, pipeline)
    sent = visited.response
    if scenario.is_generated:  # A user's recording may hold continuations, which its server cannot tell from tries.
        yield from over_budget(visited)
    is_healthy = scenario.law == "healthy" and scenario.expected and scenario.expected.untouched
    if is_healthy and len(visited.trips) > 1 and leeway.leaves_alone(scenario):
        yield Breach("unchanged", f"the server got {len(visited.trips)} requests")
    # A step that is nothing but a repeat keeps its text on the wire, since frameworks fail on an empty one.
    if scenario.recording.status == 200 and (seen.text.strip() or not Request(sent.request).previous_text):
        yield from _on_every_route(scenario, pipeline, seen, sent)
        is_final = not (seen.error or (scenario.expected and scenario.expected.holds_a_loop))
        # Words that left with a first try would be objected to again.
        is_final = is_final and not (len(visited.trips) > 1 and leeway.allows_objection(scenario))
        if is_final and (again := seen_in(replay(sent, pipeline))) != seen:
            yield Breach("twice", f"once, it gave {seen}; twice, {again}")
    expected, was_objected_to = scenario.expected, seen.error or len(visited.trips) > 1
    if expected and expected.keeps and not (was_objected_to and leeway.allows_objection(scenario)):
        part = "calls" if expected.calls else "extras"
        if not leeway.allows_change(part, canonical(expected.calls) if expected.calls else ""):
            lost = (kept for kept in expected.keeps if kept not in sent.body)
            yield from (Breach("healthy", f"{kept!r} did not reach the wire", part) for kept in lost)
    if scenario.fault == "healthy prose":
        yield from _delay(scenario, seen.text, pipeline)


def _on_every_route(scenario: Scenario, pipeline: Pipeline, seen: Seen, sent: Recording) -> Iterator[Breach]:
    """Each generated stream also takes one of the other APIs."""
    # An error that comes before any text is the response's status, and has nothing beside it.
    due = seen if sent.status == 200 or seen.text.strip() else seen._replace(text="", reasoning="")
    if (on_chat := seen_plainly(sent)) != due:
        yield Breach("routes", f"its events gave {seen}; a client behind the proxy got {on_chat}")
    if scenario.is_generated:
        api = OTHER_APIS[len(scenario.uncut.body) % len(OTHER_APIS)]
        translated = relayed(scenario.recording, pipeline, api).response
        try:
            if (on_other := api.seen_in(translated.status, translated.body)) != on_chat:
                yield Breach("routes", f"the chat route gave {on_chat}; /v1/{api.path} gave {on_other}")
        except Disagreement as fault:
            yield Breach("routes", f"on /v1/{api.path}, {fault}")


def _delay(scenario: Scenario, words: str, pipeline: Pipeline) -> Iterator[Breach]:
    prose = [event(chunk({"content": piece})) for piece in (words, " And so on." * 12)]
    reads: list[list[Event]] = []

    def parts() -> Iterator[bytes]:
        yield from prose
        early.extend(reads)
        yield DONE

    early: list[list[Event]] = []
    text = play(parts(), scenario.recording, pipeline, reads).steps[0].text
    held = len(text) - sum(len(item.text) for read in early for item in read if isinstance(item, Text))
    if held > _MOST_HELD:
        yield Breach("delay", f"{held} characters of prose were held until the end")
