"""`streamkit compare`."""

from pathlib import Path
from typing import Annotated

import typer

from streamkit.cli.exits import fail
from streamkit.cli.inputs import read_text
from streamkit.cli.terminal import console, plain, table, warn
from streamkit.live.bench.changes import caveats, changed_figures
from streamkit.live.bench.results import BenchReport
from streamkit.live.changes import NEWLY_FAILING, NEWLY_PASSING, NOT_RUN, can_show_a_change, changes
from streamkit.live.report import CaseReport, CaseResult
from streamkit.live.stored import report_in

_STYLES = {NEWLY_FAILING: "bold red", NEWLY_PASSING: "green", NOT_RUN: "yellow"}


def compare(
    before: Annotated[Path, typer.Argument(help="An earlier report, from `check`, `eval` or `bench`.")],
    after: Annotated[Path, typer.Argument(help="A later one.")],
) -> None:
    """Show what changed between two reports. Exits 1 if something is newly failing, or 2 if a case was not run."""
    match _read(before), _read(after):
        case BenchReport() as old_times, BenchReport() as new_times:
            _compare_times(old_times, new_times)
        case CaseReport() as old, CaseReport() as new:
            _compare_cases(old, new)
        case _:
            fail("A report of `bench` can be compared only with another one.")


def _compare_times(old: BenchReport, new: BenchReport) -> None:
    if not (tables := changed_figures(old, new)):
        fail("The two reports have no concurrency in common. Run `bench` twice with the same --concurrency.")
    for each in tables:
        console().print(table(*each))
    warn(caveats(old, new))


def _compare_cases(old: CaseReport, new: CaseReport) -> None:
    found = list(changes(old, new))
    if not any(change.before and change.after for change in found):
        fail("The two reports have no case in common. Compare two runs of `check`, or of `eval` on one set.")
    rows = [[c.name, _rate(c.before), _rate(c.after), plain(c.verdict, _STYLES.get(c.verdict, ""))] for c in found]
    console().print(table(["Case", f"Before\n{old.model}", f"After\n{new.model}", "Change"], rows))
    warnings = [*(f"Before: {line}" for line in old.shortfall), *(f"After: {line}" for line in new.warnings)]
    if not can_show_a_change(old, new):
        warnings.append(
            "With so few runs, a change in one case cannot be told from chance. Make the reports with more runs."
        )
    warn(warnings)
    if any(change.verdict == NEWLY_FAILING for change in found):
        raise typer.Exit(1)
    if any(change.verdict == NOT_RUN for change in found):
        fail("Some cases were not run, so they may be failing. Make the later report again.")


def _rate(case: CaseResult | None) -> str:
    return f"{case.passed}/{case.runs}" if case else "-"


def _read(path: Path) -> CaseReport | BenchReport:
    try:
        return report_in(read_text(path))
    except (ValueError, RecursionError) as fault:
        fail(f"{path} cannot be read as a report of `streamkit check`, `eval` or `bench`: {fault}.")
