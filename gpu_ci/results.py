"""What a run found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec

Status = Literal["passed", "failed", "tolerated", "not run"]


class Case(msgspec.Struct):
    name: str
    runs: int
    passed: int
    passed_without: int
    failures: list[str]


class Report(msgspec.Struct):
    """The part of `streamkit check --json` that is read here."""

    version: Literal[1]
    cases: list[Case]
    notices: dict[str, int]
    diagnosis: list[str]
    shortfall: list[str]


@dataclass(frozen=True, slots=True)
class Verdict:
    """On one step, or one contract."""

    name: str
    status: Status
    detail: str = ""
    seconds: float = 0


@dataclass(slots=True)
class Result:
    job: str
    model: str
    verdicts: list[Verdict] = field(default_factory=list)
    report: Report | None = None
    outputs: dict[str, str] = field(default_factory=dict)

    @property
    def status(self) -> Status:
        worst_first: Sequence[Status] = ("failed", "not run", "tolerated", "passed")
        return min((verdict.status for verdict in self.verdicts), key=worst_first.index, default="not run")


def exit_status(results: Sequence[Result]) -> int:
    """A model that did not run never counts as a success."""
    statuses = {result.status for result in results}
    return 1 if "failed" in statuses else 2 if "not run" in statuses else 0
