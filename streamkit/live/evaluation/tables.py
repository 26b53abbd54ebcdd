"""An evaluation's report as tables, for the terminal and for a page."""

from collections.abc import Callable, Iterator

from streamkit.live import page
from streamkit.live.page import Table
from streamkit.live.report import CaseReport, Variant
from streamkit.observing.outcomes import MENDS


def tables(report: CaseReport) -> Iterator[Table]:
    variants = report.variants
    headings = ["Model and prompt", "Passed", "95% interval", "Round trips", "Repairs", "Median s", "Cost"]
    yield Table(headings, list(map(_summary, variants)))
    if tools := sorted({tool for variant in variants for tool in variant.tools}):
        # With runs missing, the variants have met different cases, and a shift would show only that.
        rows = [[_label(v), *(_calls(t, v, v if report.shortfall else variants[0]) for t in tools)] for v in variants]
        yield Table(["Calls for each run", *tools], rows)
    if rows := [[c.name, f"{c.passed}/{c.runs}", "; ".join(c.failures)] for c in report.cases if c.failures]:
        yield Table(["Case", "Passed", "What failed"], rows)


def as_html(report: CaseReport) -> str:
    def plot(title: str, figures: Callable[[Variant], dict[str, float]]) -> page.Html:
        return page.bars(title, {_label(variant): figures(variant) for variant in report.variants})

    return page.page(
        "streamkit eval",
        f"Models: {report.model}.",
        *report.warnings,
        page.heading("Plots"),
        page.intervals("Pass rate and its 95% interval", {_label(each): _pass_rate(each) for each in report.variants}),
        plot("Mean round trips for each run", lambda variant: {"mean": variant.round_trips}),
        plot("Median seconds for each run", lambda variant: {"median": variant.median_seconds}),
        page.heading("Figures"),
        *(page.table(*table) for table in tables(report)),
        *_failed_runs(report),
    )


def _label(variant: Variant) -> str:
    return f"{variant.model}, {variant.prompt}" if variant.prompt else variant.model


def _pass_rate(variant: Variant) -> tuple[float, float, float]:
    low, high = variant.interval
    return low, variant.passed / variant.runs, high


def _failed_runs(report: CaseReport) -> Iterator[page.Html]:
    if any(case.failed_runs for case in report.cases):
        yield page.heading("Failed runs")
    for case in report.cases:
        yield from (page.folded(f"{case.name}: {'; '.join(run.failures)}", run.lines()) for run in case.failed_runs)


def _summary(variant: Variant) -> list[object]:
    low, high = variant.interval
    repairs = sum(count for kind, count in variant.notices.items() if kind in MENDS)
    cost = "unknown" if variant.dollars is None else f"${variant.dollars:.4f}"
    figures = [f"{variant.round_trips:.1f}", repairs, f"{variant.median_seconds:.2f}", cost]
    return [_label(variant), f"{variant.passed}/{variant.runs}", f"{low:.0%} to {high:.0%}", *figures]


def _calls(tool: str, variant: Variant, first: Variant) -> str:
    rate, before = (each.tools.get(tool, 0) / each.runs for each in (variant, first))
    return f"{rate:.2f}" if variant is first else f"{rate:.2f} ({rate - before:+.2f})"
