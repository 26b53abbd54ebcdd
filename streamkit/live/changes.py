"""How two reports differ, beyond chance."""

from collections.abc import Iterator
from math import comb
from typing import NamedTuple

from streamkit.live.report import CaseReport, CaseResult

NEWLY_FAILING, NEWLY_PASSING, FAILING_ALREADY = "newly failing", "newly passing", "failing already"
NOT_RUN = "not run"
_SIGNIFICANCE = 0.05


class Change(NamedTuple):
    before: CaseResult | None
    after: CaseResult | None
    verdict: str

    @property
    def name(self) -> str:
        return next(case.name for case in (self.after, self.before) if case)


def changes(before: CaseReport, after: CaseReport) -> Iterator[Change]:
    earlier, later = ({case.name: case for case in report.cases} for report in (before, after))
    threshold = _threshold(before, after)
    for name in earlier | later:
        old, new = earlier.get(name), later.get(name)
        yield Change(old, new, _verdict(old, new, threshold) if old and new else "removed" if old else "added")
    # Small drops in many cases add up to one that is beyond chance.
    if len(shared := [name for name in earlier.keys() & later.keys() if earlier[name].runs and later[name].runs]) > 1:
        old, new = (_sum([cases[name] for name in shared]) for cases in (earlier, later))
        yield Change(old, new, _verdict(old, new, threshold))


def _sum(cases: list[CaseResult]) -> CaseResult:
    return CaseResult(name="all together", runs=sum(c.runs for c in cases), passed=sum(c.passed for c in cases))


def can_show_a_change(before: CaseReport, after: CaseReport) -> bool:
    """Whether there are runs enough that going from all passed to none would count."""
    threshold = _threshold(before, after)
    pairs = ((change.before, change.after) for change in changes(before, after) if change.verdict != NOT_RUN)
    return all(1 / comb(old.runs + new.runs, old.runs) <= threshold for old, new in pairs if old and new)


def _threshold(before: CaseReport, after: CaseReport) -> float:
    """Each case is one more chance of a false alarm, so they share the significance."""
    shared = len({case.name for case in before.cases} & {case.name for case in after.cases})
    return _SIGNIFICANCE / (shared + 1 if shared > 1 else 1)


def _verdict(old: CaseResult, new: CaseResult, threshold: float) -> str:
    if not (old.runs and new.runs):
        return NOT_RUN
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
