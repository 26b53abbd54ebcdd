"""One try of an agent on a case."""

import time
from collections import Counter
from dataclasses import dataclass, field

from streamkit.agent.agent import Agent
from streamkit.errors import StreamError
from streamkit.events import Notice, Step
from streamkit.jsontext import Json
from streamkit.live.cases import Case, failures
from streamkit.live.transcripts import FailedRun
from streamkit.spending.budget import Spent

_SERVER_FAULTS = ("credentials", "http", "upstream", "incomplete", "malformed", "stalled")


@dataclass(slots=True)
class Trial:
    failures: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    answers: list[Step] = field(default_factory=list)
    """The steps, with what had arrived of one that failed."""
    error: StreamError | None = None
    tools: Counter[str] = field(default_factory=Counter)
    steps: int = 0
    seconds: float = 0
    dollars: float | None = None
    transcript: FailedRun | None = None
    """Only of a run that failed."""

    @property
    def server_fault(self) -> StreamError | None:
        """An error that says nothing about the model. A loop that the server had to end is the model's."""
        error = self.error
        return error if error and error.kind in _SERVER_FAULTS and error.original != "repetition" else None


async def try_case(agent: Agent, case: Case) -> Trial:
    """Raises `Spent` if the agent's budget stops it."""
    trial, start, run = Trial(), time.perf_counter(), agent.run(case.messages)
    run.max_steps = case.max_steps or run.max_steps
    try:
        async with run:
            trial.notices += [event async for event in run if isinstance(event, Notice)]
    except StreamError as error:
        trial.error, trial.failures = error, [f"it ended in a StreamError ({error.kind})"]
        trial.answers = [step for step in (*run.steps, error.partial) if step]
        trial.notices = [notice for step in trial.answers for notice in step.notices]
    else:
        if run.paused_for in ("tokens", "dollars"):
            raise Spent(run.paused_for)
        trial.answers, trial.failures = run.steps, failures(case, run)
    trial.tools.update(call.name for step in run.steps for call in step.calls)
    trial.steps = len(run.steps) + bool(trial.error)  # the request that failed was a round trip too
    trial.seconds, trial.dollars = time.perf_counter() - start, run.ledger.totals.dollars
    if trial.failures:
        trial.transcript = _transcript(agent, run.messages, trial)
    return trial


def _transcript(agent: Agent, history: list[Json], trial: Trial) -> FailedRun:
    messages = list(history)
    if agent.instructions:
        messages.insert(0, {"role": "system", "content": agent.instructions})
    error = trial.error
    if error is None:
        return FailedRun(failures=trial.failures, messages=messages)
    if error.partial and (error.partial.text or error.partial.reasoning or error.partial.calls):
        messages.append(error.partial.message)
    return FailedRun(failures=trial.failures, messages=messages, error=str(error), unread=error.original)
