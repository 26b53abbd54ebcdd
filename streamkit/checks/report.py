"""What `check` and `eval` save, and how two such reports differ."""

from collections.abc import Iterator
from math import comb
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from streamkit.checks.cases import Trial

VERSION = 1
NEWLY_FAILING, NEWLY_PASSING, FAILING_ALREADY = "newly failing", "newly passing", "failing already"
_SIGNIFICANCE = 0.05

_Count = Annotated[int, Meta(ge=0, le=100_000)]


class CaseResult(Struct, kw_only=True):
    name: str
    runs: _Count = 0
    passed: _Count = 0
    passed_without: _Count | None = None
    """Without the pipeline."""
    failures: list[str] = []

    def __post_init__(self) -> None:
        if self.passed > self.runs:
            raise ValueError("a case passed more often than it ran")


def result_of(name: str, trials: list[Trial], without_pipeline: list[Trial] | None = None) -> CaseResult:
    return CaseResult(
        name=name,
        runs=len(trials),
        passed=sum(not trial.failures for trial in trials),
        passed_without=None if without_pipeline is None else sum(not trial.failures for trial in without_pipeline),
        failures=list(dict.fromkeys(failure for trial in trials for failure in trial.failures)),
    )


class Variant(Struct, kw_only=True):
    """One model with one wording, over all of a set."""

    model: str
    prompt: str
    runs: int
    passed: int
    interval: tuple[float, float]
    tools: dict[str, int]
    round_trips: float
    notices: dict[str, int]
    median_seconds: float
    dollars: float | None


class Report(Struct, kw_only=True):
    version: int = VERSION
    model: str
    cases: list[CaseResult]
    notices: dict[str, int] = {}
    diagnosis: list[str] = []
    variants: list[Variant] = []


class Change(NamedTuple):
    before: CaseResult | None
    after: CaseResult | None
    verdict: str


def changes(before: Report, after: Report) -> Iterator[Change]:
    earlier, later = ({case.name: case for case in report.cases if case.runs} for report in (before, after))
    threshold = _threshold(before, after)
    for name in earlier | later:
        old, new = earlier.get(name), later.get(name)
        yield Change(old, new, _verdict(old, new, threshold) if old and new else "removed" if old else "added")
    # Small drops in many cases add up to one that is beyond chance.
    if len(shared := earlier.keys() & later.keys()) > 1:
        old, new = (_sum([cases[name] for name in shared]) for cases in (earlier, later))
        yield Change(old, new, _verdict(old, new, threshold))


def _sum(cases: list[CaseResult]) -> CaseResult:
    return CaseResult(name="all together", runs=sum(c.runs for c in cases), passed=sum(c.passed for c in cases))


def can_show_a_change(before: Report, after: Report) -> bool:
    """Whether there are runs enough that going from all passed to none would count."""
    pairs = ((change.before, change.after) for change in changes(before, after))
    return all(
        1 / comb(old.runs + new.runs, old.runs) <= _threshold(before, after) for old, new in pairs if old and new
    )


def _threshold(before: Report, after: Report) -> float:
    """Each case is one more chance of a false alarm, so they share the significance."""
    shared = len({case.name for case in before.cases} & {case.name for case in after.cases})
    return _SIGNIFICANCE / (shared + 1 if shared > 1 else 1)


def _verdict(old: CaseResult, new: CaseResult, threshold: float) -> str:
    if _chance_of_drop(old, new) <= threshold:
        return NEWLY_FAILING
    if _chance_of_drop(new, old) <= threshold:
        return NEWLY_PASSING if new.passed == new.runs else "better"
    failing = (old.passed < old.runs) + (new.passed < new.runs)
    return ("passing", "within chance", FAILING_ALREADY)[failing]


def _chance_of_drop(first: CaseResult, second: CaseResult) -> float:
    """Fisher's exact test: if both had one pass rate, how often would the second get as few of the passes?"""
    passes = first.passed + second.passed
    ways = sum(comb(second.runs, got) * comb(first.runs, passes - got) for got in range(second.passed + 1))
    return ways / comb(first.runs + second.runs, passes)
