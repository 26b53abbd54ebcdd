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
from streamkit.testing.fuzzing.laws import LAWS, Breach, Leeway, Verdict, faults_for, judge
from streamkit.testing.fuzzing.scenario import Scenario
from streamkit.testing.fuzzing.truth import Author
from streamkit.wire.chat.plain import read_plainly


class LawBroken(AssertionError):
    """A pipeline has broken a law, on the small stream in `scenario`."""

    def __init__(self, scenario: Scenario, breach: Breach) -> None:
        self.scenario, self.law = scenario, breach.law
        written = read_plainly(scenario.uncut).choices.get(0)
        words = [written.reasoning, written.text, *(c.arguments for c in written.calls.values())] if written else []
        self.finding = (
            f"The law {breach.law!r} ({LAWS[breach.law].lower()}) is broken for {scenario.fault!r}: {breach.detail}. "
            f"The model wrote {' and '.join(repr(piece) for piece in words if piece) or 'nothing'}."
        )
        """The message, without its advice."""
        is_of_the_fault = breach.law == scenario.law and scenario.is_generated
        skipped = scenario.fault if is_of_the_fault else breach.law
        self.option = ("changes", breach.part) if breach.part else ("skip", skipped)
        """The option that lets this pass, with its value."""
        option, value = self.option
        super().__init__(f"{self.finding} If a stage means to do this, pass {option}=[{value!r}].")


@dataclass(frozen=True)
class Campaign:
    """Scenarios from one source, for one pipeline."""

    pipeline: Pipeline
    draw: Callable[[Chooser], Scenario]
    leeway: Leeway

    def run(self, seed: int, examples: int, *, thorough_every: int = 1) -> Iterator[tuple[Chooser, Scenario, Verdict]]:
        """Each scenario with the choices that made it."""
        with _quiet():
            for number in range(examples):
                chooser = Chooser.seeded(f"{seed}/{number}")
                drawn = self.draw(chooser)
                yield chooser, drawn, judge(drawn, self.pipeline, self.leeway, thorough=number % thorough_every == 0)

    def shrunk(self, chooser: Chooser, drawn: Scenario, breach: Breach) -> LawBroken:
        """The same breach on the smallest stream that can be found."""
        smallest = drawn, breach

        def still_fails(choices: list[int]) -> bool:
            nonlocal smallest
            candidate = self.draw(Chooser.repeating(choices))
            if candidate.fault != drawn.fault:
                return False
            found = judge(candidate, self.pipeline, self.leeway).breach
            if found and found.law == breach.law:
                smallest = candidate, found
                return True
            return False

        with _quiet():
            shrink(chooser.choices, still_fails)
        return LawBroken(*smallest)


def generated(pipeline: Pipeline, leeway: Leeway) -> Campaign:
    """Of every kind of fault that the pipeline is meant to handle."""
    faults = faults_for(pipeline, leeway)

    def draw(chooser: Chooser) -> Scenario:
        return scenario(Author(chooser, words=tuple(leeway.words), skip=leeway.skip), faults)

    return Campaign(pipeline, draw, leeway)


def check_laws(
    subject: StageLike,
    *,
    examples: int = 500,
    seed: int = 0,
    words: Sequence[str] = (),
    changes: Collection[str] = (),
    skip: Collection[str] = (),
) -> None:
    """Raise `LawBroken` if a pipeline, or a stage after the default ones, breaks a law on generated streams.

    `words` are what your stage acts on: they are mixed into the prose and the values, and what holds one may change,
    be asked for again or fail. `changes` names what it may change in any stream: `text`, `reasoning`, `calls` or
    `extras`. `skip` names laws and kinds of fault that do not apply.
    """
    __tracebackhide__ = True
    campaign = generated(whole_pipeline(subject), Leeway(skip, changes, words))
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
