"""A conversation with what is expected of it, and one trial of an agent on it."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Annotated

from msgspec import Meta, Struct

from streamkit.agent.agent import Agent
from streamkit.agent.run import Run
from streamkit.checks.symptoms import TEXT_CALL, THINKING, symptoms
from streamkit.errors import StreamError
from streamkit.events import Notice
from streamkit.jsontext import Json, canonical
from streamkit.request import Request
from streamkit.wire.plain import PlainChoice

ANY_TOOL = "*"


class Case(Struct, frozen=True, kw_only=True):
    name: str
    messages: list[Json]
    calls: tuple[str, ...] = ()
    never_calls: tuple[str, ...] = ()
    arguments: dict[str, Json] = {}
    """For each tool, members that one of its calls must have."""
    says: tuple[str, ...] = ()
    says_only: str = ""
    never_says: tuple[str, ...] = ()
    max_steps: Annotated[int, Meta(ge=1)] | None = None


@dataclass(slots=True)
class Trial:
    failures: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    error: StreamError | None = None
    tools: Counter[str] = field(default_factory=Counter)
    steps: int = 0
    seconds: float = 0
    dollars: float | None = None
    was_stopped: bool = False
    """By a budget, so that it says nothing about the model."""


async def try_case(agent: Agent, case: Case) -> Trial:
    trial, start, run = Trial(), time.perf_counter(), agent.run(case.messages)
    run.max_steps = case.max_steps or run.max_steps
    try:
        async with run:
            trial.notices += [event async for event in run if isinstance(event, Notice)]
    except StreamError as error:
        trial.error, trial.failures = error, [f"it ended in a StreamError ({error.kind})"]
        trial.notices = [n for step in (*run.steps, error.partial) if step for n in step.notices]
    else:
        trial.failures = list(_failures(case, run, Request({"tools": [tool.definition for tool in agent.tools]})))
    trial.tools.update(call.name for step in run.steps for call in step.calls)
    trial.steps, trial.seconds = len(run.steps), time.perf_counter() - start
    trial.dollars, trial.was_stopped = run.ledger.totals.dollars, run.paused_for in ("tokens", "dollars")
    return trial


def _failures(case: Case, run: Run, request: Request) -> Iterator[str]:
    calls = [call for step in run.steps for call in step.calls]
    # A call that was sent back as invalid has not done its work.
    done = [result.call for result in run.results if not result.failed] + run.pending
    answer = _plain(run.text)
    yield from (f"it did not call {name}" for name in case.calls if all(call.name != name for call in done))
    forbidden = (call.name for call in calls if call.name in case.never_calls or ANY_TOOL in case.never_calls)
    yield from (f"it called {name}" for name in dict.fromkeys(forbidden))
    for name, wanted in case.arguments.items():
        if not any(call.name == name and _holds(call.arguments, wanted) for call in done):
            yield f"it did not call {name} with {canonical(wanted)}"
    yield from (f"it did not say {words!r}" for words in case.says if not _says(answer, words))
    yield from (f"it said {words!r}" for words in case.never_says if _says(answer, words))
    if case.says_only and answer.strip(' ."') != _plain(case.says_only):
        yield f"it did not say only {case.says_only!r}"
    if run.paused_for == "steps":
        yield f"it needed more than {run.max_steps} steps"
    elif not (answer or run.pending):
        yield "it gave no answer"
    shown = set(symptoms(request, PlainChoice(run.text or ".", finish_reason="stop")))
    yield from (f"the answer shows {'a ' * (s == TEXT_CALL)}{s}" for s in (TEXT_CALL, THINKING) if s in shown)
    texts = [_plain(step.text) for step in run.steps if step.text.strip()]
    if any(later.startswith(earlier) for earlier, later in pairwise(texts)):
        yield "a step repeated the last one"


def _plain(text: str) -> str:
    """Letter case, layout and the kind of apostrophe do not matter."""
    return " ".join(text.replace("’", "'").casefold().split())


def _says(answer: str, words: str) -> bool:
    """A figure counts only by itself: 86 is not in 860, 86.5 or L3141-86. Zeros after its point do not matter."""
    wanted = _plain(words)
    before = r"(?<![\w])(?<!\d[.,-])" if wanted[:1].isdigit() else ""
    after = r"(?:[.,]?(?<=[.,])0+|(?<=\.\d)0+)?(?![.,]?\d)" if wanted[-1:].isdigit() else ""
    return bool(re.search(before + re.escape(wanted) + after, answer))


def _holds(arguments: Json, wanted: Json) -> bool:
    return all(
        key in arguments and _plain(canonical(arguments[key])) == _plain(canonical(value))
        for key, value in wanted.items()
    )
