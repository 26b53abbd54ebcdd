"""`streamkit compare`."""

import json
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from streamkit.checks.report import (
    NEWLY_FAILING,
    NEWLY_PASSING,
    VERSION,
    CaseResult,
    Report,
    can_show_a_change,
    changes,
)
from streamkit.cli.exits import fail
from streamkit.cli.inputs import read_bytes
from streamkit.cli.terminal import console, plain, table

_STYLES = {NEWLY_FAILING: "bold red", NEWLY_PASSING: "green"}


def compare(
    before: Annotated[Path, typer.Argument(help="An earlier report, from `check --json`.")],
    after: Annotated[Path, typer.Argument(help="A later one.")],
) -> None:
    """Show what changed between two reports. Exits 1 only if something is newly failing."""
    old, new, terminal = _read(before), _read(after), console()
    found = list(changes(old, new))
    if not any(change.before and change.after for change in found):
        fail("The two reports have no case in common.")
    rows = [[(a or b).name, _rate(b), _rate(a), plain(verdict, _STYLES.get(verdict, ""))] for b, a, verdict in found]  # type: ignore[union-attr]
    terminal.print(table(["Case", f"Before\n{old.model}", f"After\n{new.model}", "Change"], rows))
    if not can_show_a_change(old, new):
        terminal.print(plain("With so few runs, no change can be told from chance. Raise --runs.", "yellow"))
    raise typer.Exit(1 if any(change.verdict == NEWLY_FAILING for change in found) else 0)


def _rate(case: CaseResult | None) -> str:
    return f"{case.passed}/{case.runs}" if case else "-"


def _read(path: Path) -> Report:
    try:
        fields = json.loads(read_bytes(path))
        if isinstance(fields, dict) and isinstance(version := fields.get("version"), int) and version > VERSION:
            fail(f"{path} has format version {version}, which needs a later streamkit.")
        return msgspec.convert(fields, Report)
    except (ValueError, RecursionError) as fault:
        fail(f"{path} is not a report of `streamkit check` or `eval`: {fault}.")
