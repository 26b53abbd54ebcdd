"""Tries agents on cases, a few at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import anyio

from streamkit.agent.agent import Agent
from streamkit.checks.cases import Case, Trial, try_case


@dataclass(slots=True)
class Entrant:
    """One agent on one case. Its `trials` grow as they end, so an interrupted run keeps them."""

    agent: Agent
    case: Case
    trials: list[Trial] = field(default_factory=list)


async def run_trials(entrants: Iterable[Entrant], concurrency: int, on_trial: Callable[[], object]) -> None:
    """Try each entrant once for each time that it is listed. A trial that a budget has stopped does not count."""
    waiting, faults = iter(entrants), []

    async def work() -> None:
        try:
            for entrant in waiting:
                if not (trial := await try_case(entrant.agent, entrant.case)).was_stopped:
                    entrant.trials.append(trial)
                on_trial()
        except Exception as fault:  # raised below, or the task group would wrap it
            faults.append(fault)
            tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        for _ in range(concurrency):
            tasks.start_soon(work)
    if faults:
        raise faults[0]
