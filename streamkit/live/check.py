"""Holds a live model to the contracts, without and with the pipeline."""

from collections import Counter
from typing import Any

from streamkit.agent.agent import Agent
from streamkit.client.client import Client
from streamkit.live.contracts import CONTRACTS
from streamkit.live.diagnosis import diagnose
from streamkit.live.report import CaseReport, result_of
from streamkit.live.runner import Entrant, Runner
from streamkit.pipeline import Pipeline
from streamkit.spending.budget import Budget


class Check:
    def __init__(
        self, name: str, runs: int, pipeline: Pipeline | None = None, budget: Budget | None = None, **options: Any
    ) -> None:
        self._model = name.partition(":")[2]
        clients = (
            Client(name, pipeline=pipeline, **options),
            Client(name, pipeline=Pipeline(), tools_in_prompt=False, **options),
        )
        self._pairs = [
            [Entrant(Agent(client, tools, instructions=instructions, budget=budget), case) for client in clients]
            for instructions, tools, case in CONTRACTS
        ]
        self.runner = Runner([entrant for pair in self._pairs for entrant in pair] * runs)

    def report(self) -> CaseReport:
        """Of the trials that have ended."""
        cases = [result_of(guarded.case.name, guarded.trials, plain.trials) for guarded, plain in self._pairs]
        guarded, plain = ([trial for pair in self._pairs for trial in pair[side].trials] for side in (0, 1))
        return CaseReport(
            model=self._model,
            cases=cases,
            notices=dict(Counter(notice.kind for trial in guarded for notice in trial.notices)),
            diagnosis=list(diagnose(guarded, plain)),
            shortfall=self.runner.shortfall,
        )
