"""Runs a set on each model with each wording."""

import copy
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from math import sqrt
from statistics import fmean, median
from typing import Any

from streamkit.agent.agent import Agent
from streamkit.checks.cases import ANY_TOOL, Case, Trial
from streamkit.checks.diagnosis import diagnose
from streamkit.checks.report import Report, Variant, result_of
from streamkit.checks.runner import Entrant, run_trials
from streamkit.client.client import Client
from streamkit.spending.budget import Budget

_Z = 1.96


class Evaluation:
    def __init__(
        self,
        cases: Sequence[Case],
        agent: Any,
        clients: Mapping[str, Client],
        prompts: Mapping[str, str],
        runs: int,
        budget: Budget,
    ) -> None:
        """`agent` is an `Agent`, whose client is replaced, or a function from a client to one."""
        self._clients, self._runs = clients, runs
        self._variants: dict[tuple[str, str], list[Entrant]] = {}
        for model, client in clients.items():
            for wording in prompts or [""]:
                own = _agent_on(client, agent)
                own.instructions, own.budget = prompts.get(wording, own.instructions), budget
                _check_names(cases, own)
                self._variants[model, wording] = [Entrant(own, case) for case in cases]
        self.size = runs * len(cases) * len(self._variants)

    async def run(self, concurrency: int, on_trial: Callable[[], object]) -> None:
        # Case by case, so that the variants stay comparable if the run is cut short.
        round_of_all = [entrant for same_case in zip(*self._variants.values(), strict=True) for entrant in same_case]
        async with AsyncExitStack() as stack:
            for client in self._clients.values():
                await stack.enter_async_context(client)
            await run_trials(round_of_all * self._runs, concurrency, on_trial)

    def report(self) -> Report:
        cases, variants = [], []
        for (model, wording), entrants in self._variants.items():
            # Only what tells the variants apart, so that `compare` can set one model's report against another's.
            label = [model] * (len(self._clients) > 1) + [wording] * (len(self._variants) > len(self._clients))
            cases += [result_of(": ".join([*label, entrant.case.name]), entrant.trials) for entrant in entrants]
            if trials := [trial for entrant in entrants for trial in entrant.trials]:
                variants.append(_summed_up(model, wording, trials))
        return Report(model=", ".join(self._clients), cases=cases, variants=variants, diagnosis=self._diagnosis())

    def _diagnosis(self) -> list[str]:
        """A low pass rate may be the server's fault, and then says nothing about the model."""
        trials: dict[str, list[Trial]] = {model: [] for model in self._clients}
        for (model, _), entrants in self._variants.items():
            trials[model] += (trial for entrant in entrants for trial in entrant.trials)
        return [f"{model}: {finding}" for model in trials for finding in diagnose(trials[model], plain=())]


def _agent_on(client: Client, given: Any) -> Agent:
    agent = copy.copy(given(client) if callable(given) else given)
    if not isinstance(agent, Agent):
        raise TypeError(f"The agent must be an Agent, or a function from a Client to one, not {type(agent).__name__}.")
    agent.client = client
    return agent


def _check_names(cases: Sequence[Case], agent: Agent) -> None:
    """A misspelt tool could never be called, so a case that forbids it could never fail."""
    names = [tool.name for tool in agent.tools]
    for case in cases:
        if unknown := {*case.calls, *case.arguments, *set(case.never_calls) - {ANY_TOOL}}.difference(names):
            offered = ", ".join(names) or "none"
            raise ValueError(f"The case {case.name!r} names the tool {min(unknown)!r}, but the agent has {offered}.")


def _summed_up(model: str, wording: str, trials: list[Trial]) -> Variant:
    passed, costs = sum(not trial.failures for trial in trials), [trial.dollars for trial in trials]
    return Variant(
        model=model,
        prompt=wording,
        runs=len(trials),
        passed=passed,
        interval=_wilson(passed, len(trials)),
        tools=dict(sum((trial.tools for trial in trials), Counter[str]())),
        round_trips=fmean(trial.steps for trial in trials),
        notices=dict(Counter(notice.kind for trial in trials for notice in trial.notices)),
        median_seconds=median(trial.seconds for trial in trials),
        dollars=None if None in costs else sum(filter(None, costs)),
    )


def _wilson(passed: int, runs: int) -> tuple[float, float]:
    middle, spread = passed + _Z**2 / 2, _Z * sqrt(passed * (runs - passed) / runs + _Z**2 / 4)
    return max((middle - spread) / (runs + _Z**2), 0), min((middle + spread) / (runs + _Z**2), 1)
