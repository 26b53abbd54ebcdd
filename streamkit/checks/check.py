"""Holds a live model to the contracts, without and with the pipeline."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import anyio

from streamkit.agent.agent import Agent
from streamkit.checks.cases import Trial, try_case
from streamkit.checks.contracts import CONTRACTS, Contract
from streamkit.checks.diagnosis import diagnose
from streamkit.checks.report import CaseResult, Report
from streamkit.client.client import Client
from streamkit.pipeline import Pipeline


class Check:
    def __init__(self, model: str, runs: int) -> None:
        self._model, self._runs = model, runs
        self._trials: dict[str, list[tuple[Trial, Trial]]] = {contract.case.name: [] for contract in CONTRACTS}

    async def run(self, concurrency: int, on_trial: Callable[[], object], pipeline: Pipeline, **options: Any) -> None:
        turns = anyio.Semaphore(concurrency)

        async def try_both(contract: Contract) -> None:
            async with turns:
                agents = (
                    Agent(client, contract.tools, instructions=contract.instructions) for client in (guarded, plain)
                )
                first, second = [await try_case(agent, contract.case) for agent in agents]
            self._trials[contract.case.name].append((first, second))
            on_trial()

        async with (
            Client(self._model, pipeline=pipeline, **options) as guarded,
            Client(self._model, pipeline=Pipeline(), tools_in_prompt=False, **options) as plain,
            anyio.create_task_group() as tasks,
        ):
            for contract in CONTRACTS * self._runs:
                tasks.start_soon(try_both, contract)

    def report(self) -> Report:
        """Of the trials that have ended."""
        cases = [
            CaseResult(
                name=name,
                runs=len(pairs),
                passed=sum(not guarded.failures for guarded, _ in pairs),
                passed_without=sum(not plain.failures for _, plain in pairs),
                failures=list(dict.fromkeys(failure for guarded, _ in pairs for failure in guarded.failures)),
            )
            for name, pairs in self._trials.items()
        ]
        guarded, plain = ([pair[side] for pairs in self._trials.values() for pair in pairs] for side in (0, 1))
        notices = Counter(notice.kind for trial in guarded for notice in trial.notices)
        model = self._model.partition(":")[2]
        return Report(model=model, cases=cases, notices=dict(notices), diagnosis=list(diagnose(guarded, plain)))
