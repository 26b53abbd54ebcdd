"""Runs a scenario through a pipeline, and holds the result against the laws."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from streamkit.drivers.replay import play, replay
from streamkit.events import Event, Text
from streamkit.jsontext import canonical
from streamkit.pipeline import Pipeline
from streamkit.request import Request
from streamkit.testing.fuzzing.faults import FAULTS
from streamkit.testing.fuzzing.other_apis import OTHER_APIS, Disagreement
from streamkit.testing.fuzzing.relayed import relayed
from streamkit.testing.fuzzing.scenario import Expected, Scenario
from streamkit.testing.fuzzing.seen import Seen, seen_in, seen_plainly
from streamkit.testing.replies import DONE, chunk, event
from streamkit.wire.recording import Recording

LAWS = {
    "cuts": "Cuts do not matter",
    "routes": "Every way in and out gives the same result",
    "healthy": "Healthy streams keep their meaning",
    "delay": "Prose is not delayed",
    "notices": "Nothing is lost silently",
    "invention": "Nothing is invented",
    "quoting": "Quoted and undeclared calls are never run",
    "twice": "Running twice equals running once",
    "mending": "What can be mended is",
    "errors": "A failure is a clear error, and nothing else is",
}
PARTS = ("text", "reasoning", "calls", "extras")

_MOST_HELD = 64
_BUILT_IN = "streamkit.stages."


@dataclass(frozen=True)
class Leeway:
    """What the tester says that the stages may do. Nothing that a stage says itself widens it."""

    skip: Collection[str] = ()
    changes: Collection[str] = ()
    words: Collection[str] = ()

    def __post_init__(self) -> None:
        if any(isinstance(names, str) for names in (self.skip, self.changes, self.words)):
            raise TypeError("`words`, `changes` and `skip` are lists of strings.")
        if unknown := set(self.skip) - LAWS.keys() - FAULTS.keys():
            raise ValueError(f"{min(unknown)!r} is neither a law ({', '.join(LAWS)}) nor a kind of fault.")
        if unknown := set(self.changes).difference(PARTS):
            raise ValueError(f"{min(unknown)!r} is no part of a response. These are: {', '.join(PARTS)}.")

    def allows_change(self, part: str, truth: str) -> bool:
        spellings = (canonical(word)[1:-1] if part == "calls" else word for word in self.words)
        return part in self.changes or any(word and word in truth for word in spellings)


class Breach(NamedTuple):
    law: str
    detail: str
    part: str = ""
    """The part of the response that differs from the truth, if that is the breach."""


@dataclass
class Verdict:
    outcome: str
    """`untouched`, `repaired`, `clear error` or `wrong`."""
    breach: Breach | None = None


def faults_for(pipeline: Pipeline, leeway: Leeway) -> list[str]:
    """A pipeline that picks among the built-in stages is not asked to do the others' work."""
    kinds = {kind for stage in pipeline.stages for kind in type(stage).__mro__ if kind.__module__.startswith(_BUILT_IN)}
    return [
        name
        for name, fault in FAULTS.items()
        if name not in leeway.skip and fault.law not in leeway.skip and (not kinds or kinds.issuperset(fault.needs))
    ]


def judge(scenario: Scenario, pipeline: Pipeline, leeway: Leeway, *, thorough: bool = True) -> Verdict:
    """The outcome is always checked. `thorough` adds the laws that need further runs."""
    try:
        outcome = replay(scenario.recording, pipeline)
        seen, notices = seen_in(outcome), {notice.kind for notice in outcome.steps[0].notices}
        breaches = chain(
            _against_the_truth(scenario.expected, scenario.law, seen, notices, leeway) if scenario.expected else (),
            _across_runs(scenario, pipeline, seen, leeway) if thorough else (),
        )
        breach = next((breach for breach in breaches if breach.law not in leeway.skip), None)
    except Exception as crash:
        breach = Breach("errors", f"it raised {crash!r}")
    if breach:
        return Verdict("wrong", breach)
    return Verdict("clear error" if seen.error else "untouched" if seen == seen_plainly(scenario.uncut) else "repaired")


def _against_the_truth(expected: Expected, law: str, seen: Seen, notices: set[str], leeway: Leeway) -> Iterator[Breach]:
    if seen.error != expected.error and not expected.may_fail:
        yield Breach(law, f"it ended in {seen.error or 'no error'}, not {expected.error or 'well'}")
        return
    calls = canonical([list(call) for call in expected.calls])
    for part, truth in (("calls", calls), ("text", expected.text), ("reasoning", expected.reasoning)):
        got: str = getattr(seen, part)
        is_exact = expected.untouched or part == "calls"
        if truth is None or (got == truth if is_exact else got.split() == truth.split()):
            continue
        if not leeway.allows_change(part, truth):
            is_lost = part != "calls" and (len(got.split()) < len(truth.split()) or truth.startswith(got))
            detail = (
                f"the calls were {got}, not {truth}" if part == "calls" else f"the {part} was {got!r}, not {truth!r}"
            )
            yield Breach("notices" if is_lost else law, detail, part)
        elif not notices:
            yield Breach("notices", f"the {part} changed with no notice")
    if expected.notice and expected.notice not in notices:
        yield Breach("notices", f"there was no {expected.notice} notice")


def _across_runs(scenario: Scenario, pipeline: Pipeline, seen: Seen, leeway: Leeway) -> Iterator[Breach]:
    if (uncut := seen_in(replay(scenario.uncut, pipeline))) != seen:
        yield Breach("cuts", f"cut, it gave {seen}; uncut, {uncut}")
    sent = relayed(scenario.recording, pipeline)
    # A step that is nothing but a repeat keeps its text on the wire, since frameworks fail on an empty one.
    if scenario.recording.status == 200 and (seen.text.strip() or not Request(sent.request).previous_text):
        yield from _on_every_route(scenario, pipeline, seen, sent)
        is_final = not (seen.error or (scenario.expected and scenario.expected.holds_a_loop))
        if is_final and (again := seen_in(replay(sent, pipeline))) != seen:
            yield Breach("twice", f"once, it gave {seen}; twice, {again}")
    if expected := scenario.expected:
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
        translated = relayed(scenario.recording, pipeline, api)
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
