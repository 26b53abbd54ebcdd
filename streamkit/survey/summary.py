"""A survey in words and tables, for the terminal and for the page."""

from collections.abc import Iterator

from streamkit.live import page
from streamkit.survey.report import ModelSurvey, SurveyReport, Tally

_FATES = {
    "clean": "Clean",
    "mended": "Would be mended",
    "newly_failed": "Would newly fail",
    "left": "Left, with a notice",
    "already_failed": "Failed already",
}
_TOOLS_NAMED = 10
_ASKED_AGAIN = {"empty", "invalid_arguments", "loop"}


def overview(report: SurveyReport) -> page.Table:
    """A row for each model."""
    rows = [[model.model, model.outputs, *(getattr(model, fate) for fate in _FATES)] for model in report.models]
    return page.Table(["Model", "Outputs", *_FATES.values()], rows)


def sections(model: ModelSurvey) -> Iterator[tuple[str, list[Tally]]]:
    """Those that have anything in them, by title."""
    titled = {"Unknown markup": model.unknown_markup, "New errors": model.errors, "Notices": model.notices}
    return ((title, tallies) for title, tallies in titled.items() if tallies)


def caveats(report: SurveyReport) -> Iterator[str]:
    """What a reader must know before trusting the figures."""
    if report.interrupted:
        yield f"The survey was interrupted after {_count(report.outputs, 'output')}."
    if report.without_request:
        named, others = report.assumed_tools[:_TOOLS_NAMED], report.assumed_tools[_TOOLS_NAMED:]
        tools = ", ".join(named) + (" and others" if others else "")
        assumed = f"Tools that they plainly call were assumed: {tools}. " if tools else ""
        yield (
            f"{_count(report.without_request, 'output')} came with no request. {assumed}"
            "Give --request FILE, a request's JSON body with its `tools`, to also find calls that have no marker or "
            "were cut, and to hold names and arguments to your tools."
        )
    if asked := sorted({error.name for model in report.models for error in model.errors} & _ASKED_AGAIN):
        kinds = " and ".join(map(repr, asked))
        yield f"A survey asks no server. In live traffic, a second generation may yet avert {kinds}."
    if report.unreadable:
        shown = "" if report.unreadable == len(report.first_unreadable) else " The first are:"
        yield f"Left out as unreadable: {report.unreadable:,} of the files and rows.{shown}"
        yield from report.first_unreadable


def as_page(report: SurveyReport) -> str:
    """One HTML file."""
    headings, rows = overview(report)
    shares = {
        model.model: {title: 100 * getattr(model, fate) / model.outputs for fate, title in _FATES.items()}
        for model in report.models
    }
    blocks: list[page.Html | str] = [
        *caveats(report),
        page.table(headings, rows),
        page.bars("Share of each model's outputs, in %", shares),
    ]
    for model in report.models:
        for title, tallies in sections(model):
            rows = [[tally.name, f"{tally.outputs:,}", tally.source, tally.replay or ""] for tally in tallies]
            blocks += (
                page.heading(f"{model.model}: {title.lower()}"),
                page.table([title, "Outputs", "Example", "To see it"], rows),
            )
    return page.page(f"A survey of {_count(report.outputs, 'output')}", *blocks)


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
