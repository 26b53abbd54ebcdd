"""The laws by name, the leeway that a tester gives, and how a result is held to the truth."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from streamkit.jsontext import canonical
from streamkit.testing.fuzzing.faults import FAULTS
from streamkit.testing.fuzzing.scenario import Scenario
from streamkit.testing.fuzzing.seen import Seen

LAWS = {
    "cuts": "Cuts do not matter",
    "routes": "Every way in and out gives the same result",
    "healthy": "Healthy streams keep their meaning",
    "unchanged": "A healthy step is never changed",
    "cost": "A step costs at most two generations",
    "delay": "Prose is not delayed",
    "notices": "Nothing is lost silently",
    "invention": "Nothing is invented",
    "quoting": "Quoted and undeclared calls are never run",
    "twice": "Running twice equals running once",
    "mending": "What can be mended is",
    "errors": "A failure is a clear error, and nothing else is",
}
PARTS = ("text", "reasoning", "calls", "extras")

_ASKED_AGAIN = {"second_try", "failed_second_try"}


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
        spellings = (_escaped(word) if part == "calls" else word for word in self.words)
        return part in self.changes or any(word and word in truth for word in spellings)

    def allows_objection(self, scenario: Scenario) -> bool:
        """Whether any try holds one of the words, so that a stage may ask again or fail the step."""
        if not self.words:
            return False
        recording = scenario.uncut
        bodies = "".join((recording.body.decode(errors="replace"), *recording.regenerations, *recording.raw_texts))
        # A call's arguments are JSON inside JSON.
        return any(_escaped(word) in bodies or _escaped(_escaped(word)) in bodies for word in self.words if word)

    def leaves_alone(self, scenario: Scenario) -> bool:
        """Whether the stages have no stated reason to touch this step."""
        return not (set(self.changes) - {"extras"} or self.allows_objection(scenario))


def _escaped(word: str) -> str:
    return canonical(word)[1:-1]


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


def against_the_truth(scenario: Scenario, seen: Seen, notices: set[str], leeway: Leeway) -> Iterator[Breach]:
    expected, law = scenario.expected, scenario.law
    if expected is None:
        return
    ends_otherwise = seen.error != expected.error and not expected.may_fail
    has_crashed = seen.error == "stage"
    if (ends_otherwise or notices & _ASKED_AGAIN) and not has_crashed and leeway.allows_objection(scenario):
        return
    if ends_otherwise:
        yield Breach(law, f"it ended in {seen.error or 'no error'}, not {expected.error or 'well'}")
        return

    calls = canonical([list(call) for call in expected.calls])
    for part, truth in (("calls", calls), ("text", expected.text), ("reasoning", expected.reasoning)):
        got: str = getattr(seen, part)
        is_exact = expected.untouched or part == "calls"
        if truth is None or (got == truth if is_exact else got.split() == truth.split()):
            continue
        if leeway.allows_change(part, truth):
            if not notices:
                yield Breach("notices", f"the {part} changed with no notice")
        elif part == "calls":
            yield Breach(law, f"the calls were {got}, not {truth}", part)
        else:
            is_lost = len(got.split()) < len(truth.split()) or truth.startswith(got)
            yield Breach("notices" if is_lost else law, f"the {part} was {got!r}, not {truth!r}", part)
    if expected.notice and expected.notice not in notices:
        yield Breach("notices", f"there was no {expected.notice} notice")
