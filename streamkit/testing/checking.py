"""A seeded run of scenarios against the laws."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from streamkit.pipeline import Pipeline
from streamkit.pipeline.stage import StageLike
from streamkit.stages import whole_pipeline
from streamkit.testing.fuzzing.chooser import Chooser, shrink
from streamkit.testing.fuzzing.faults import scenario
from streamkit.testing.fuzzing.laws import LAWS, Breach, Verdict, faults_for, judge
from streamkit.testing.fuzzing.scenario import Scenario
from streamkit.testing.fuzzing.truth import Author
from streamkit.wire.chat.plain import read_plainly


class LawBroken(AssertionError):
    """A pipeline has broken a law, on the small stream in `scenario`."""

    def __init__(self, scenario: Scenario, breach: Breach) -> None:
        self.scenario, self.law = scenario, breach.law
        written = read_plainly(scenario.uncut).choices.get(0)
        words = [written.reasoning, written.text, *(c.arguments for c in written.calls.values())] if written else []
        super().__init__(
            f"The law {breach.law!r} ({LAWS[breach.law].lower()}) is broken for {scenario.fault!r}: {breach.detail}. "
            f"The model wrote {' and '.join(repr(piece) for piece in words if piece) or 'nothing'}."
        )


@dataclass(frozen=True)
class Campaign:
    pipeline: Pipeline
    draw: Callable[[Chooser], Scenario]
    skip: Collection[str] = ()

    def run(self, seed: int, examples: int, *, thorough_every: int = 1) -> Iterator[tuple[Chooser, Scenario, Verdict]]:
        with _quiet():
            for number in range(examples):
                drawn = self.draw(chooser := Chooser.seeded(f"{seed}/{number}"))
                yield chooser, drawn, judge(drawn, self.pipeline, self.skip, thorough=number % thorough_every == 0)

    def shrunk(self, chooser: Chooser, drawn: Scenario, breach: Breach) -> LawBroken:
        smallest = drawn, breach

        def still_fails(choices: list[int]) -> bool:
            nonlocal smallest
            found = judge(candidate := self.draw(Chooser.repeating(choices)), self.pipeline, self.skip).breach
            if found and (found.law, candidate.fault) == (breach.law, drawn.fault):
                smallest = candidate, found
                return True
            return False

        with _quiet():
            shrink(chooser.choices, still_fails)
        return LawBroken(*smallest)


def generated(pipeline: Pipeline, skip: Collection[str] = (), words: Sequence[str] = ()) -> Campaign:
    faults = faults_for(pipeline, skip)
    return Campaign(pipeline, lambda chooser: scenario(Author(chooser, words=words), faults), skip)


def check_laws(
    subject: StageLike, *, examples: int = 500, seed: int = 0, words: Sequence[str] = (), skip: Collection[str] = ()
) -> None:
    """Raise `LawBroken` if a pipeline, or a stage after the default ones, breaks a law on generated streams.

    `words` are mixed into the prose and the values, so give some that your stage acts on. `skip` names laws and
    kinds of fault that do not apply.
    """
    __tracebackhide__ = True
    if isinstance(words, str) or isinstance(skip, str):
        raise TypeError("`words` and `skip` are lists of strings.")
    campaign = generated(whole_pipeline(subject), skip, words)
    for chooser, drawn, verdict in campaign.run(seed, examples):
        if verdict.breach:
            raise campaign.shrunk(chooser, drawn, verdict.breach)


@contextmanager
def _quiet() -> Iterator[None]:
    """Thousands of notices are expected here."""

    def nothing(record: logging.LogRecord) -> bool:
        return False

    log = logging.getLogger("streamkit")
    log.addFilter(nothing)
    try:
        yield
    finally:
        log.removeFilter(nothing)
