"""The scores as a table, and the answers behind its bad numbers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from benchmarks.bfcl.answers import SETS
from benchmarks.bfcl.comparisons import Comparison
from benchmarks.page import table

Comparisons = Mapping[str, Sequence[Comparison]]
"""By the parser, or by the live model's name."""


class Score(NamedTuple):
    """One set of answers behind one server."""

    set: str
    server: str
    answers: int
    right_without: int
    right_with: int
    worse: int
    asked_again: int
    altered: int


def scores(comparisons: Comparisons) -> list[Score]:
    """Set by set, and in each the servers in their order."""
    return [
        Score(
            name,
            server,
            answers=len(some),
            right_without=sum(comparison.right_without for comparison in some),
            right_with=sum(comparison.right_with for comparison in some),
            worse=sum(comparison.right_without and not comparison.right_with for comparison in some),
            asked_again=sum(comparison.requests > 1 for comparison in some),
            altered=sum(len(comparison.altered) for comparison in some),
        )
        for name in SETS
        for server in comparisons
        if (some := [comparison for comparison in comparisons[server] if comparison.answer.set == name])
    ]


def summary(scores: Sequence[Score], servers: str) -> str:
    """A table in Markdown. `servers` is the heading of their column."""
    counts = ("Answers", "Right without", "Right with streamkit", "Made worse", "Asked again", "Values altered")
    return table(["Questions", servers, *counts], ([SETS[score.set].title, *score[1:]] for score in scores))


def remarks(comparisons: Comparisons) -> Iterator[str]:
    """A line for each answer that needs a look. What a model or a server wrote is quoted, so it stays text."""
    for server, some in comparisons.items():
        for comparison in some:
            where = f"{server}, {comparison.answer.set}, {comparison.answer.id} ({comparison.answer.sample})"
            if comparison.right_without and not comparison.right_with:
                yield f"Made worse: {where}: {comparison.delivered.error or comparison.delivered.calls!r}"
            for value in comparison.altered:
                yield f"Altered: {where}: {value!r} from {comparison.written!r}"
            if comparison.plain and comparison.plain.error:
                yield f"The server failed: {where}: {comparison.plain.error!r}"
        yield from _second_tries(server, some)
    if unanswered := sum(comparison.unanswered for some in comparisons.values() for comparison in some):
        yield f"{unanswered} further requests have no saved answer, and were refused. --record would get them."


def _second_tries(server: str, comparisons: Sequence[Comparison]) -> Iterator[str]:
    """For each set that had some, how they ended."""
    for name, answer_set in SETS.items():
        asked_again = [each for each in comparisons if each.answer.set == name and each.requests > 1]
        if not asked_again:
            continue
        right = sum(each.right_with for each in asked_again)
        failed = sum(each.delivered.calls is None for each in asked_again)
        wrong = len(asked_again) - right - failed
        yield f"Second tries: {server}, {answer_set.title}: {right} right, {wrong} wrong, {failed} ended in an error."
