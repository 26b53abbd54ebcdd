"""Holds a live model to the contracts, without and with the pipeline."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from streamkit.agent.agent import Agent
from streamkit.checks.contracts import CONTRACTS
from streamkit.checks.diagnosis import diagnose
from streamkit.checks.report import Report, result_of
from streamkit.checks.runner import Entrant, run_trials
from streamkit.client.client import Client
from streamkit.pipeline import Pipeline
from streamkit.spending.budget import Budget


class Check:
    def __init__(
        self, name: str, runs: int, pipeline: Pipeline | None = None, budget: Budget | None = None, **options: Any
    ) -> None:
        self.size = 2 * runs * len(CONTRACTS)
        self._model, self._runs = name.partition(":")[2], runs
        self._clients = (
            Client(name, pipeline=pipeline, **options),
            Client(name, pipeline=Pipeline(), tools_in_prompt=False, **options),
        )
        self._pairs = [
            [Entrant(Agent(client, tools, instructions=instructions, budget=budget), case) for client in self._clients]
            for instructions, tools, case in CONTRACTS
        ]

    async def run(self, concurrency: int, on_trial: Callable[[], object]) -> None:
        async with self._clients[0], self._clients[1]:
            await run_trials([entrant for pair in self._pairs for entrant in pair] * self._runs, concurrency, on_trial)

    def report(self) -> Report:
        """Of the trials that have ended."""
        cases = [result_of(guarded.case.name, guarded.trials, plain.trials) for guarded, plain in self._pairs]
        guarded, plain = ([trial for pair in self._pairs for trial in pair[side].trials] for side in (0, 1))
        notices = Counter(notice.kind for trial in guarded for notice in trial.notices)
        return Report(model=self._model, cases=cases, notices=dict(notices), diagnosis=list(diagnose(guarded, plain)))
