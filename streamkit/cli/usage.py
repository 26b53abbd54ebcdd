"""`streamkit usage`."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from streamkit.cli.exits import fail
from streamkit.cli.inputs import read_bytes
from streamkit.cli.terminal import console, plain, table
from streamkit.jsontext import as_dict, require_known
from streamkit.live.textfiles import encoding_of
from streamkit.spending.ledger import VERSION, Entry, Totals, totals_of

_COUNTS = ["Input", "Cached", "Output", "Reasoning"]


def usage(
    file: Annotated[Path, typer.Argument(help="A ledger's JSON Lines file.")],
    latest: Annotated[int, typer.Option(min=0, help="How many of the latest requests to list.")] = 10,
) -> None:
    """Sum up a ledger by model. Exits 1 if a line of it cannot be read."""
    entries, faults = _read(file)
    if not entries:
        fail(faults[0] if faults else f"{file} has no entries. Give the file that a `Ledger` writes.")
    by_model: dict[str, Totals] = defaultdict(Totals)
    for entry in entries:
        by_model[entry.model].add(entry)
    totals = sorted(by_model.items())
    if len(by_model) > 1:
        totals.append(("all", totals_of(entries)))
    terminal = console()
    rows = [[model, total.requests, total.errors, *_counts(total), _cost(total)] for model, total in totals]
    terminal.print(table(["Model", "Requests", "Errors", *_COUNTS, "Cost"], rows))
    if latest:
        rows = [
            [e.time, e.model, e.input_tokens, e.output_tokens, _cost(totals_of([e])), f"{e.seconds:.1f}", e.error or ""]
            for e in entries[-latest:]
        ]
        terminal.print(table(["Time", "Model", "Input", "Output", "Cost", "Seconds", "Error"], rows))
    if estimated := sum(entry.estimated for entry in entries):
        terminal.print(f"The tokens of {estimated:,} requests are estimates, since their servers gave no count.")
    for fault in faults[:10]:
        console(stderr=True).print(plain(f"Not counted: {fault}", "yellow"), soft_wrap=True)
    raise typer.Exit(1 if faults else 0)


def _counts(total: Totals) -> list[int]:
    return [total.input_tokens, total.cached_tokens, total.output_tokens, total.reasoning_tokens]


def _cost(total: Totals) -> str:
    known = f"${total.known_dollars:,.4f}"
    return known if total.dollars is not None else f"{known} + unknown" if total.known_dollars else "unknown"


def _read(path: Path) -> tuple[list[Entry], list[str]]:
    """A crash may leave half a line, which must not hide the others."""
    entries, faults = [], []
    text = (data := read_bytes(path)).decode(encoding_of(data), "replace").removeprefix("\ufeff")
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                require_known(as_dict(fields := msgspec.json.decode(line)).get("version"), VERSION)
                entries.append(msgspec.convert(fields, Entry))
        except ValueError as fault:
            faults.append(f"line {number} of {path} is no ledger entry: {fault}.")
    return entries, faults
