"""Holds a live model to the contracts, without and with streamkit."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from streamkit.agent.agent import Agent
from streamkit.client.client import Client
from streamkit.limits import Limits
from streamkit.live.cases import Case
from streamkit.live.checking.contracts import CONTRACTS
from streamkit.live.checking.probes import Prober
from streamkit.live.checking.tape import TapeTransport
from streamkit.live.checking.witness import Witness
from streamkit.live.diagnosis import diagnose
from streamkit.live.report import CaseReport, result_of
from streamkit.live.runner import Runner
from streamkit.live.trials import Trial, try_case
from streamkit.pipeline import Pipeline
from streamkit.profiles import Profile
from streamkit.providers.endpoint import Endpoint
from streamkit.providers.table import split_name
from streamkit.spending.budget import Budget


@dataclass(slots=True)
class _Pair:
    """One contract's runs. Both sides of a run are kept or neither, so their counts are of the same runs."""

    case: Case
    guarded_agent: Agent
    plain_agent: Agent
    witness: Witness
    guarded: list[Trial] = field(default_factory=list)
    plain: list[Trial] = field(default_factory=list)

    @property
    def clients(self) -> list[Client]:
        return [self.guarded_agent.client, self.plain_agent.client]

    async def try_once(self) -> None:
        tape = await self.witness.new_tape()
        with tape.in_use(records=True):
            plain = await try_case(self.plain_agent, self.case)
        with tape.in_use(records=False):
            guarded = await try_case(self.guarded_agent, self.case)
        self.plain.append(plain)
        self.guarded.append(guarded)
        for take in tape.takes:
            await self.witness.examine(take)


class _ThenProbing(Runner):
    """The probes come last, so that a server which chokes on one has been judged already."""

    def __init__(self, pairs: list[_Pair], prober: Prober | None, model: str) -> None:
        super().__init__(pairs)
        self._prober, self._model = prober, model

    async def run(self, concurrency: int, on_trial: Callable[[], object] = lambda: None) -> None:
        await super().run(concurrency, on_trial)
        if self._prober and not self.shortfall:
            await self._prober.run(self._model)


class Check:
    """`runner` tries the contracts. `options` are those of `Client`."""

    def __init__(
        self, name: str, runs: int, pipeline: Pipeline | None = None, budget: Budget | None = None, **options: Any
    ) -> None:
        (provider, self._model), transport = split_name(name), TapeTransport()
        guarded = Client(name, pipeline=pipeline, transport=transport, **options)
        plain = Client(name, pipeline=Pipeline(), profile=Profile(), remedies=None, transport=transport, **options)
        provider = replace(provider, base_url=options.get("base_url") or provider.base_url)
        key, limits = options.get("api_key"), options.get("limits") or Limits()
        endpoint = Endpoint(provider, key, None, transport, limits) if provider.name == "vllm" else None
        self._witness = Witness(endpoint, guarded)
        # A hosted API has no flag to change, and bills for each probe.
        self._prober = None if provider.is_hosted else Prober(Endpoint(provider, key, None, None, limits))
        self._pairs = []
        for instructions, tools, case in CONTRACTS:
            one, other = (Agent(client, tools, instructions=instructions, budget=budget) for client in (guarded, plain))
            self._pairs.append(_Pair(case, one, other, self._witness))
        self.runner = _ThenProbing(self._pairs * runs, self._prober, self._model)

    def report(self) -> CaseReport:
        """Of the runs that have ended."""
        guarded = [trial for pair in self._pairs for trial in pair.guarded]
        plain, witness = [trial for pair in self._pairs for trial in pair.plain], self._witness
        return CaseReport(
            model=self._model,
            cases=[result_of(pair.case.name, pair.guarded, pair.plain) for pair in self._pairs],
            notices=dict(Counter(notice.kind for trial in guarded for notice in trial.notices)),
            diagnosis=[*witness.about_the_template(), *diagnose(guarded, plain, witness.seen, witness.prompt or "")],
            shortfall=self.runner.shortfall,
            plain_responses=witness.responses,
            shared_responses=witness.shared,
            remedies=self._prober.needed if self._prober else [],
            are_remedies_complete=bool(self._prober and self._prober.is_done),
        )
