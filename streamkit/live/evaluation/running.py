"""Runs a set on each model with each wording."""

import copy
import inspect
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from math import sqrt
from statistics import fmean, median
from typing import Any

from streamkit.agent.agent import Agent
from streamkit.client.client import Client
from streamkit.live.cases import ANY_TOOL, Case
from streamkit.live.diagnosis import diagnose
from streamkit.live.report import CaseReport, Variant, result_of
from streamkit.live.runner import Entrant, Runner
from streamkit.live.trials import Trial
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
        self._models = list(clients)
        self._variants: dict[tuple[str, str], list[Entrant]] = {}
        for model, client in clients.items():
            for wording in prompts or [""]:
                own = agent_on(client, agent)
                own.instructions, own.budget = prompts.get(wording, own.instructions), budget
                _check_names(cases, own)
                self._variants[model, wording] = [Entrant(own, case) for case in cases]
        # Case by case, so that the variants stay comparable if the run is cut short.
        round_of_all = [entrant for same_case in zip(*self._variants.values(), strict=True) for entrant in same_case]
        self.runner = Runner(round_of_all * runs)

    def report(self) -> CaseReport:
        """A run that the server failed says nothing about the model, so the figures leave it out."""
        report = CaseReport(model=", ".join(self._models), cases=[], shortfall=self.runner.shortfall)
        for (model, wording), entrants in self._variants.items():
            # Only what tells the variants apart, so that `compare` can set one model's report against another's.
            label = []
            if len(self._models) > 1:
                label.append(model)
            if len(self._variants) > len(self._models):
                label.append(wording)
            counted = {each.case.name: [t for t in each.trials if not t.server_fault] for each in entrants}
            report.cases += [result_of(": ".join([*label, name]), trials) for name, trials in counted.items()]
            if trials := list(chain(*counted.values())):
                report.variants.append(_summed_up(model, wording, trials))
        for model in self._models:
            trials = self._trials_of(model)
            report.diagnosis += (f"{model}: {finding}" for finding in diagnose(trials))
            if failed := sum(bool(trial.server_fault) for trial in trials):
                report.shortfall.append(
                    f"{model}: The server failed {failed} of {len(trials)} runs, which do not count. Look in its log."
                )
        return report

    def _trials_of(self, model: str) -> list[Trial]:
        entrants = (entrant for (own, _), each in self._variants.items() if own == model for entrant in each)
        return [trial for entrant in entrants for trial in entrant.trials]


def agent_on(client: Client, given: Any) -> Agent:
    """Raises `ValueError` if `given` is neither an `Agent` nor a function from a client to one."""
    if inspect.iscoroutinefunction(given):
        raise ValueError("The function that makes the agent must not be async.")
    try:
        agent = given(client) if callable(given) else given
    except Exception as fault:
        raise ValueError(f"The function that makes the agent raised {type(fault).__name__}: {fault}") from fault
    if not isinstance(agent, Agent):
        raise ValueError(f"The agent must be an Agent, or a function from a Client to one, not {type(agent).__name__}.")
    agent = copy.copy(agent)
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
