"""A run's figures as sentences, tables and a page."""

from collections.abc import Iterable, Iterator

from streamkit.live import page
from streamkit.live.bench.results import BenchReport, Result, Spread
from streamkit.live.page import Table, figure

LATENCIES = {"First token": "first_token_ms", "Between tokens": "between_tokens_ms", "Usable call": "usable_call_ms"}


def notes(report: BenchReport) -> Iterator[str]:
    if report.url is None:
        yield "The built-in scripted server answered, so the times show the client's cost and no model's speed."
    else:
        yield f"{report.model} at {report.url}, with at most {report.max_tokens:,} tokens in an answer."
    if report.proxy_url:
        yield f"The way called proxy is a plain client of {report.proxy_url}."
    yield f"The client ran on: {report.hardware}."
    if not report.is_complete:
        yield "The run was interrupted, so the ways may have had different numbers of requests."
    elif ways := report.unmeasured_ways:
        yield f"No prose was timed for: {', '.join(ways)}. If the model thought until the limit, raise --max-tokens."
    if report.tools_refusal:
        yield f"No call was timed, because the server refused a request with tools. {report.tools_refusal}"
    if any(result.tokens_are_estimated for result in report.results):
        yield "The server sent no usage, so each piece of text counts as one token."


def tables(report: BenchReport) -> Iterator[Table]:
    results = report.results
    for name, field in LATENCIES.items():
        rows = [[*names_of(result), *_cells(getattr(result, field))] for result in results]
        yield Table([name, "Way", "Samples", "p50, ms", "p95, ms", "p99, ms"], rows)
    rows = [[*names_of(r), r.requests, figure(r.tokens_per_second), figure(r.cpu_us_per_token)] for r in results]
    yield Table(["Load", "Way", "Requests", "Tokens a second", "Client CPU per token, µs"], rows)
    if rows := [[*names_of(r), count, message] for r in results for message, count in r.failures.items()]:
        yield Table(["Failures", "Way", "Requests", "Error"], rows)


def as_html(report: BenchReport) -> str:
    return page.page(
        f"streamkit bench: {report.model}",
        *notes(report),
        f"Measured on {report.date}.",
        page.heading("Plots"),
        *_plots(report.results),
        page.heading("Figures"),
        *(page.table(*table) for table in tables(report)),
        page.heading("One of the answers"),
        page.verbatim(report.sample) if report.sample else "The model wrote no text.",
    )


def names_of(result: Result) -> tuple[str, str]:
    """Its load and its way."""
    return f"{result.concurrency:,} at once", result.way


def _cells(spread: Spread | None) -> list[object]:
    if spread is None:
        return [0, figure(None), "", ""]
    return [spread.count, figure(spread.p50), figure(spread.p95), figure(spread.p99)]


def _plots(results: list[Result]) -> Iterator[page.Html]:
    def plot(title: str, values: Iterable[float | None]) -> page.Html:
        groups: dict[str, dict[str, float | None]] = {}
        for (load, way), value in zip(map(names_of, results), values, strict=True):
            groups.setdefault(load, {})[way] = value
        return page.bars(title, groups)

    for name, field in LATENCIES.items():
        spreads = [getattr(result, field) for result in results]
        for rank in ("p50", "p99"):
            yield plot(f"{name}, {rank} in ms", (getattr(spread, rank, None) for spread in spreads))
    yield plot("Tokens a second, over all streams", (result.tokens_per_second for result in results))
    yield plot("Client CPU per token, in µs", (result.cpu_us_per_token for result in results))
