"""A survey in words and tables, for the terminal and for the page."""

from collections.abc import Iterator

from streamkit.live import page
from streamkit.survey.report import ModelSurvey, SurveyReport, Tally

FATES = {
    "clean": "Clean",
    "mended": "Would be mended",
    "newly_failed": "Would newly fail",
    "left": "Left, with a notice",
    "already_failed": "Failed already",
}
SECTIONS = {"unknown_markup": "Unknown markup", "errors": "New errors", "notices": "Notices"}

_TOOLS_NAMED = 10
_ASKED_AGAIN = {"empty", "invalid_arguments", "loop", "tool_choice", "truncated_call"}


def overview(report: SurveyReport) -> page.Table:
    """A row for each model."""
    rows = [[model.model, model.outputs, *(getattr(model, fate) for fate in FATES)] for model in report.models]
    return page.Table(["Model", "Outputs", *FATES.values()], rows)


def sections(model: ModelSurvey) -> Iterator[tuple[str, list[Tally]]]:
    """Those that have anything in them, by title."""
    return ((title, getattr(model, section)) for section, title in SECTIONS.items() if getattr(model, section))


def caveats(report: SurveyReport) -> Iterator[str]:
    """What a reader must know before trusting the figures."""
    if report.interrupted:
        yield f"The survey was interrupted after {counted(report.outputs, 'output')}."
    if report.without_request:
        named, others = report.assumed_tools[:_TOOLS_NAMED], report.assumed_tools[_TOOLS_NAMED:]
        tools = ", ".join(named) + (" and others" if others else "")
        assumed = f"Tools that they plainly call were assumed: {tools}. " if tools else ""
        yield (
            f"{counted(report.without_request, 'output')} came with no request. {assumed}"
            "Give --request FILE, a request's JSON body with its `tools`, to also find calls that have no marker or "
            "were cut, and to hold names and arguments to your tools."
        )
    if asked := sorted({error.name for model in report.models for error in model.errors} & _ASKED_AGAIN):
        kinds = " and ".join(map(repr, asked))
        yield f"A survey asks no server. In live traffic, a second try may yet avert {kinds}."
    if report.unreadable:
        shown = "" if report.unreadable == len(report.first_unreadable) else " The first are:"
        yield f"Left out as unreadable: {report.unreadable:,} of the files and rows.{shown}"
        yield from report.first_unreadable


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
