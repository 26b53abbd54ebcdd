"""Runs a scenario through a pipeline, and holds the result against the laws."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from streamkit.drivers.replay import Outcome, play, replay
from streamkit.events import Event, Text
from streamkit.jsontext import canonical
from streamkit.pipeline import Pipeline
from streamkit.testing.fuzzing.faults import FAULTS
from streamkit.testing.fuzzing.relayed import relayed
from streamkit.testing.fuzzing.scenario import Scenario
from streamkit.testing.replies import DONE, chunk, event
from streamkit.wire.recording import Recording

LAWS = {
    "cuts": "Cuts do not matter",
    "healthy": "Healthy streams keep their meaning",
    "delay": "Prose is not delayed",
    "notices": "Nothing is lost silently",
    "invention": "Nothing is invented",
    "quoting": "Quoted and undeclared calls are never run",
    "twice": "Running twice equals running once",
    "mending": "What can be mended is",
    "errors": "A failure is a clear error, and nothing else is",
}
_MOST_HELD = 64
_BUILT_IN = "streamkit.stages."


class Breach(NamedTuple):
    law: str
    detail: str


class Seen(NamedTuple):
    text: str
    reasoning: str
    calls: str
    error: str | None


@dataclass
class Verdict:
    outcome: str
    """`untouched`, `repaired`, `clear error` or `wrong`."""
    breach: Breach | None = None


def faults_for(pipeline: Pipeline, skip: Collection[str] = ()) -> list[str]:
    """A pipeline that picks among the built-in stages is not asked to do the others' work."""
    if unknown := set(skip) - LAWS.keys() - FAULTS.keys():
        raise ValueError(f"{min(unknown)!r} is neither a law ({', '.join(LAWS)}) nor a kind of fault.")
    kinds = {kind for stage in pipeline.stages for kind in type(stage).__mro__ if kind.__module__.startswith(_BUILT_IN)}
    return [
        name
        for name, fault in FAULTS.items()
        if name not in skip and fault.law not in skip and (not kinds or kinds.issuperset(fault.needs))
    ]


def seen_in(outcome: Outcome) -> Seen:
    step = outcome.steps[0]
    calls = canonical([[call.name, call.arguments] for call in step.calls])
    return Seen(step.text, step.reasoning, calls, outcome.error.kind if outcome.error else None)


def judge(scenario: Scenario, pipeline: Pipeline, skip: Collection[str] = (), *, thorough: bool = True) -> Verdict:
    """The outcome is always checked. `thorough` adds the laws that need further runs."""
    try:
        run = _Run(scenario.recording, pipeline)
        breaches = _against_the_truth(scenario, run)
        if thorough and not breaches:
            breaches = list(_across_runs(scenario, pipeline, run))
    except Exception as crash:
        return Verdict("wrong", Breach("errors", f"it raised {crash!r}"))
    if breach := next((breach for breach in breaches if breach.law not in skip), None):
        return Verdict("wrong", breach)
    return Verdict("clear error" if run.seen.error else "repaired" if run.is_changed else "untouched")


class _Run:
    def __init__(self, recording: Recording, pipeline: Pipeline) -> None:
        self.outcome = replay(recording, pipeline)
        self.seen, self.notices = seen_in(self.outcome), {notice.kind for notice in self.outcome.steps[0].notices}
        self.is_changed = bool(self.notices - _ONLY_REMARKS)


_ONLY_REMARKS = {"quoted_call", "undeclared_text_call", "unreadable_text_call", "reasoning_closer", "schema_violation"}
_BUILT_IN_NOTICES = _ONLY_REMARKS | {
    "text_call",
    "withheld_call",
    "reasoning_in_text",
    "control_token",
    "repeated_text",
}
_BUILT_IN_NOTICES |= {"repaired_arguments", "regenerated_arguments", "converted_arguments", "call_id", "empty_step"}


def _against_the_truth(scenario: Scenario, run: _Run) -> list[Breach]:
    expected, seen, law = scenario.expected, run.seen, scenario.law
    if expected is None:
        return []
    if seen.error != expected.error:
        return [Breach(law, f"it ended in {seen.error or 'no error'}, not {expected.error or 'well'}")]
    if run.notices - _BUILT_IN_NOTICES:  # a user's stage may change anything, as long as it says so
        return []
    if seen.calls != (calls := canonical([list(call) for call in expected.calls])):
        return [Breach(law, f"the calls were {seen.calls}, not {calls}")]
    for name, got, wanted in (("text", seen.text, expected.text), ("reasoning", seen.reasoning, expected.reasoning)):
        if wanted is not None and (got != wanted if expected.untouched else got.split() != wanted.split()):
            is_lost = len(got.split()) < len(wanted.split()) or wanted.startswith(got)
            return [Breach("notices" if is_lost else law, f"the {name} was {got!r}, not {wanted!r}")]
    if expected.notice and expected.notice not in run.notices:
        return [Breach("notices", f"there was no {expected.notice} notice")]
    return []


def _across_runs(scenario: Scenario, pipeline: Pipeline, run: _Run) -> Iterator[Breach]:
    if (uncut := _Run(scenario.uncut, pipeline).seen) != run.seen:
        yield Breach("cuts", f"cut, it gave {run.seen}; uncut, {uncut}")
    sent = relayed(scenario.recording, pipeline)
    wire, again = sent.body, _Run(sent, pipeline).seen
    # A step that was only a repeat is an empty one for the second run.
    if sent.status == 200 and again != run.seen and not (again.error == "empty" and not run.seen.text):
        yield Breach("twice", f"once, it gave {run.seen}; twice, {again}")
    for kept in scenario.expected.keeps if scenario.expected and not run.notices else ():
        if kept not in wire:
            yield Breach("healthy", f"{kept!r} did not reach the wire")
    if scenario.fault == "healthy prose":
        yield from _delay(scenario, run.seen.text, pipeline)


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
