"""Output in which users' and models' text stays text."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from streamkit.live.printable import printable

T = TypeVar("T")


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style, overflow="fold")


def console(*, stderr: bool = False) -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def warn(lines: Iterable[str], *, stderr: bool = False) -> None:
    terminal = console(stderr=stderr)
    for line in lines:
        terminal.print(plain(line, "yellow"))


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> Table:
    """Columns of numbers are set to the right, and their zeros left out."""
    result = Table(box=box.ROUNDED, border_style="bright_black")
    for place, heading in enumerate(headings):
        is_numeric = place and all(str(row[place])[:1] in "0123456789$+-" for row in rows)
        result.add_column(plain(heading), justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        result.add_row(*map(_cell, row))
    return result


def _cell(value: object) -> Text:
    if isinstance(value, Text):
        return value
    return (plain(f"{value:,}") if value else plain("·", "dim")) if isinstance(value, int) else plain(str(value))


@contextmanager
def progress_bar(total: int | None, doing: str, *, shows_count: bool = True) -> Iterator[Callable[..., None]]:
    """Gives the function that moves it on by one, or to `completed`. It shows only on a terminal."""
    terminal = console(stderr=True)
    columns = list(Progress.get_default_columns()[:2])
    if shows_count:
        columns.append(MofNCompleteColumn())
    columns.append(TimeRemainingColumn())
    with Progress(*columns, console=terminal, transient=True, disable=not terminal.is_terminal) as bar:
        yield partial(bar.update, bar.add_task(doing, total=total), advance=1)


def progress(items: Iterable[T], total: int, doing: str) -> Iterator[T]:
    """Ctrl-C ends the items early, so that what is finished can still be reported."""
    with progress_bar(total, doing) as advance:
        try:
            for item in items:
                yield item
                advance()
        except KeyboardInterrupt:
            console(stderr=True).print("Interrupted.")
