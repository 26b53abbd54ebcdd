"""What `check` and `eval` save."""

from typing import Annotated

from msgspec import Meta, Struct

from streamkit.live.transcripts import FailedRun
from streamkit.live.trials import Trial

VERSION = 1
_Count = Annotated[int, Meta(ge=0, le=100_000)]


class CaseResult(Struct, kw_only=True):
    name: str
    runs: _Count = 0
    passed: _Count = 0
    passed_without: _Count | None = None
    """Without the pipeline."""
    failures: list[str] = []
    failed_runs: list[FailedRun] = []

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
        failed_runs=[trial.transcript for trial in trials if trial.transcript],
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


class NeededRemedy(Struct, kw_only=True):
    """One without which the server refuses a kind of request."""

    name: str
    request: str
    change: str
    cure: str


class CaseReport(Struct, kw_only=True):
    """How often each case passed."""

    version: int = VERSION
    model: str
    cases: list[CaseResult]
    notices: dict[str, int] = {}
    diagnosis: list[str] = []
    shortfall: list[str] = []
    """Why runs are missing from the figures."""
    plain_responses: int = 0
    """From `check`: how many the side without streamkit read."""
    shared_responses: int = 0
    """How many of these the side with streamkit read too, since it sent the same request."""
    remedies: list[NeededRemedy] = []
    """From `check`."""
    are_remedies_complete: bool = False
    """Whether the server was sent every probe, so that an empty list means that it needs none."""
    variants: list[Variant] = []

    @property
    def warnings(self) -> list[str]:
        return [*self.shortfall, *self.diagnosis]
