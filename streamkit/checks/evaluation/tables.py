"""An evaluation's report as tables, for the terminal and for a page."""

from collections.abc import Iterator

from streamkit.checks import page
from streamkit.checks.report import Report, Variant

Table = tuple[list[str], list[list[object]]]


def tables(report: Report) -> Iterator[Table]:
    variants = report.variants
    headings = ["Model and prompt", "Passed", "95% interval", "Round trips", "Repairs", "Median s", "Cost"]
    yield headings, list(map(_summary, variants))
    if tools := sorted({tool for variant in variants for tool in variant.tools}):
        rows: list[list[object]] = [[tool, *(_calls(tool, each, variants[0]) for each in variants)] for tool in tools]
        yield ["Calls for each run", *map(_label, variants)], rows
    if failed := [case for case in report.cases if case.failures]:
        yield (
            ["Case", "Passed", "What failed"],
            [[c.name, f"{c.passed}/{c.runs}", "; ".join(c.failures)] for c in failed],
        )


def as_html(report: Report) -> str:
    rates = {f"variant {n}": {"passed": 100 * v.passed / v.runs} for n, v in enumerate(report.variants, 1)}
    legend = "; ".join(f"{name} is {_label(variant)}" for name, variant in zip(rates, report.variants, strict=True))
    blocks = (page.table(*table) for table in tables(report))
    return page.page("streamkit eval", page.bars("Pass rate, %", rates), f"Here {legend}.", *blocks)


def _label(variant: Variant) -> str:
    return f"{variant.model}, {variant.prompt}" if variant.prompt else variant.model


def _summary(variant: Variant) -> list[object]:
    low, high = variant.interval
    cost = "unknown" if variant.dollars is None else f"${variant.dollars:.4f}"
    figures = [f"{variant.round_trips:.1f}", sum(variant.notices.values()), f"{variant.median_seconds:.2f}", cost]
    return [_label(variant), f"{variant.passed}/{variant.runs}", f"{low:.0%} to {high:.0%}", *figures]


def _calls(tool: str, variant: Variant, first: Variant) -> str:
    rate, before = (each.tools.get(tool, 0) / each.runs for each in (variant, first))
    return f"{rate:.2f}" if variant is first else f"{rate:.2f} ({rate - before:+.2f})"
