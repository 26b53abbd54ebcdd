"""Tries agents on cases, a few at a time."""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Protocol

import anyio

from streamkit.advice import advice
from streamkit.agent.agent import Agent
from streamkit.client.client import Client
from streamkit.live.cases import Case
from streamkit.live.trials import Trial, try_case
from streamkit.privacy import without_secrets
from streamkit.spending.budget import Spent


class Triable(Protocol):
    """What a runner runs. It keeps its own trials as they end, so an interrupted run keeps them."""

    case: Case

    @property
    def clients(self) -> list[Client]: ...

    async def try_once(self) -> None: ...


@dataclass(slots=True)
class Entrant:
    """One agent on one case."""

    agent: Agent
    case: Case
    trials: list[Trial] = field(default_factory=list)

    @property
    def clients(self) -> list[Client]:
        return [self.agent.client]

    async def try_once(self) -> None:
        self.trials.append(await try_case(self.agent, self.case))


class Runner:
    """Tries each entrant once for each time that it is listed."""

    def __init__(self, entrants: Sequence[Triable]) -> None:
        self.size, self.ended, self._entrants = len(entrants), 0, entrants
        self._stopped_by = ""

    @property
    def shortfall(self) -> list[str]:
        return [f"It stopped after {self.ended} of {self.size} runs. {self._stopped_by}"] if self._stopped_by else []

    async def run(self, concurrency: int, on_trial: Callable[[], object] = lambda: None) -> None:
        """After the budget's end or an exception, no trial starts, and those under way may end."""
        waiting = iter(self._entrants)

        async def work() -> None:
            while not self._stopped_by and (entrant := next(waiting, None)):
                try:
                    await entrant.try_once()
                except Spent as spent:
                    remedy = advice("Raise {" + str(spent) + "}.", "Ask for fewer runs.")
                    self._stopped_by = f"The budget in {spent} is spent. {remedy}"
                except (Exception, SystemExit) as fault:  # a tool may call `sys.exit`
                    cause = without_secrets(f"{type(fault).__name__}: {fault}")  # It goes into the report.
                    self._stopped_by = f"The case {entrant.case.name!r} raised {cause}"
                else:
                    self.ended += 1
                    on_trial()

        async with AsyncExitStack() as stack:
            for client in {client for entrant in self._entrants for client in entrant.clients}:
                await stack.enter_async_context(client)
            tasks = await stack.enter_async_context(anyio.create_task_group())
            for _ in range(concurrency):
                tasks.start_soon(work)

    def interrupt(self) -> None:
        if self.ended < self.size:
            self._stopped_by = self._stopped_by or "It was interrupted."
