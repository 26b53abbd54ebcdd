"""The figures of a run, in the shape of its JSON file. None means that a measure was not observed."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise

from streamkit.live.bench.hardware import hardware
from streamkit.live.bench.waves import WAYS, Bench, Wave

VERSION = 1


@dataclass(frozen=True, slots=True)
class Spread:
    count: int
    p50: float
    p95: float
    p99: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    concurrency: int
    way: str
    requests: int
    first_token_ms: Spread | None
    between_tokens_ms: Spread | None
    usable_call_ms: Spread | None
    tokens_per_second: float | None
    cpu_us_per_token: float | None
    tokens_are_estimated: bool
    """The server sent no usage, so each piece of text counts as a token."""
    failures: dict[str, int]


@dataclass(frozen=True, slots=True, kw_only=True)
class BenchReport:
    """One run of `streamkit bench`."""

    version: int = VERSION
    date: str
    url: str | None
    """None for the built-in server."""
    proxy_url: str | None = None
    model: str
    hardware: str
    max_tokens: int
    is_complete: bool
    tools_refusal: str | None
    sample: str
    """One answer, which shows whether the model wrote sense."""
    results: list[Result]

    @property
    def unmeasured_ways(self) -> list[str]:
        """Those by which no prose arrived whole, so that there is nothing to set beside the others."""
        measured = {result.way for result in self.results if result.first_token_ms}
        return [way for way in dict.fromkeys(result.way for result in self.results) if way not in measured]


def summarise(bench: Bench, waves: Sequence[Wave], *, is_complete: bool = True) -> BenchReport:
    groups: dict[tuple[int, int], list[Wave]] = {}
    for wave in waves:
        groups.setdefault((wave.turn.concurrency, WAYS.index(wave.turn.way)), []).append(wave)
    answers = ("".join(timing.pieces) for wave in waves for timing in wave.timings)
    return BenchReport(
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        url=None if bench.server.is_scripted else bench.server.address,
        proxy_url=bench.proxy.address if bench.proxy else None,
        model=bench.server.model,
        hardware=hardware(),
        max_tokens=bench.max_tokens,
        is_complete=is_complete,
        tools_refusal=bench.tools_refusal or None,
        sample=next(filter(None, answers), ""),
        results=[_result(groups[key]) for key in sorted(groups)],
    )


def spread(seconds: Iterable[float]) -> Spread | None:
    """In milliseconds, by nearest rank: each percentile is a time that was really seen."""
    if not (ranked := sorted(seconds)):
        return None
    p50, p95, p99 = (round(ranked[math.ceil(len(ranked) * rank / 100) - 1] * 1000, 3) for rank in (50, 95, 99))
    return Spread(len(ranked), p50, p95, p99)


def _result(waves: list[Wave]) -> Result:
    timings = [timing for wave in waves for timing in wave.timings]
    prose_waves = [wave for wave in waves if wave.turn.kind == "prose"]
    prose = [timing for wave in prose_waves for timing in wave.timings if not timing.failure]
    calls = [timing.call for wave in waves if wave.turn.kind == "call" for timing in wave.timings]
    tokens = sum(timing.tokens or len(timing.pieces) for timing in prose)
    return Result(
        concurrency=waves[0].turn.concurrency,
        way=waves[0].turn.way,
        requests=len(timings),
        first_token_ms=spread(timing.times[0] for timing in prose if timing.times),
        between_tokens_ms=spread(later - earlier for timing in prose for earlier, later in pairwise(timing.times)),
        usable_call_ms=spread(seconds for seconds in calls if seconds is not None),
        tokens_per_second=round(tokens / sum(wave.seconds for wave in prose_waves), 2) if tokens else None,
        cpu_us_per_token=round(sum(wave.cpu_seconds for wave in prose_waves) / tokens * 1e6, 1) if tokens else None,
        tokens_are_estimated=any(timing.pieces and not timing.tokens for timing in prose),
        failures=dict(Counter(timing.failure for timing in timings if timing.failure)),
    )
