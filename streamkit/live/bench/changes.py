"""How two runs' figures differ."""

from collections.abc import Callable, Iterator

from streamkit.live.bench.report import LATENCIES, names_of
from streamkit.live.bench.results import BenchReport, Result
from streamkit.live.page import Table, figure


def _latency(field: str, rank: str) -> Callable[[Result], float | None]:
    return lambda result: getattr(getattr(result, field), rank, None)


_MEASURES: dict[str, Callable[[Result], float | None]] = {
    **{f"{name}, {rank} in ms": _latency(field, rank) for name, field in LATENCIES.items() for rank in ("p50", "p99")},
    "Tokens a second": lambda result: result.tokens_per_second,
    "Client CPU per token, µs": lambda result: result.cpu_us_per_token,
}


def changed_figures(before: BenchReport, after: BenchReport) -> list[Table]:
    """A table for each load and way that both runs have."""
    earlier = {names_of(result): result for result in before.results}
    return [
        Table([", ".join(names), "Before", "After", "Change"], list(_rows(earlier[names], result)))
        for result in after.results
        if (names := names_of(result)) in earlier
    ]


def caveats(before: BenchReport, after: BenchReport) -> Iterator[str]:
    """What else than the server's speed may lie behind a change."""
    for field, name in (("model", "model"), ("max_tokens", "token limit"), ("hardware", "client's hardware")):
        if (old := getattr(before, field)) != (new := getattr(after, field)):
            yield f"The {name} differs: {old} before, and {new} after."
    for side, report, other in (("earlier", before, after), ("later", after, before)):
        if not report.is_complete:
            yield f"The {side} run was interrupted."
        shared = set(map(names_of, other.results))
        if alone := [", ".join(names) for names in map(names_of, report.results) if names not in shared]:
            yield f"Only the {side} run has {'; '.join(alone)}."


def _rows(old: Result, new: Result) -> Iterator[list[str]]:
    for name, measure in _MEASURES.items():
        was, now = measure(old), measure(new)
        yield [name, figure(was), figure(now), f"{now / was - 1:+.0%}" if was and now is not None else ""]
    yield ["Failed requests", *(f"{sum(each.failures.values())}/{each.requests}" for each in (old, new)), ""]
