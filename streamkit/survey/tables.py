"""Reads the outputs in CSV, as spreadsheets and data frames write it."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from streamkit.survey.samples import FIELDS, Entries, Unreadable, field_name, holds_an_output, of_row

_SEPARATOR_LINE = re.compile(r'"?sep=([,;\t|])')
_LONGEST_CELL = 1 << 26


class _Headings(NamedTuple):
    line: int
    delimiter: str
    names: list[str]

    @property
    def are_several(self) -> bool:
        return sum(map(bool, self.names)) > 1


def begins_as_csv(head: list[str], field: str | None) -> bool:
    """Only a field that the user named is looked for below a title: prose may hold the word `text` too."""
    return bool(_SEPARATOR_LINE.match(head[0]) or _headings(head if field else head[:1], field))


def begins_with_tabs(head: list[str]) -> bool:
    """As the tables do that Excel saves as .txt."""
    found = _headings(head[:1], None)
    return bool(found and found.delimiter == "\t" and found.are_several)


def csv_entries(name: str, lines: Iterator[str], head: list[str], field: str | None) -> Entries:
    """`head` is the first of the lines."""
    if (found := _headings(head, field)) is None:
        wanted = repr(field) if field else f"{', '.join(FIELDS)}. Name another with --field"
        yield Unreadable(name, f"it has no row of headings with {'' if field else 'one of '}{wanted}")
        return
    offset, delimiter, headings = found
    if twice := [name for name in headings if headings.count(name) > 1 and holds_an_output([name], field)]:
        yield Unreadable(name, f"two columns are named {twice[0]}")
        return
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(islice(lines, offset, None), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = offset + 1
    try:
        for cells in reader:
            source, line = f"{name}:{line}", offset + reader.line_num + 1
            if any(map(str.strip, cells[len(headings) :])):
                yield Unreadable(source, f"a cell has no heading. Put quotes around text that holds {delimiter!r}")
            elif (any(map(str.strip, cells)) or len(cells) == len(headings) == 1) and not _are(headings, cells):
                yield from of_row(source, dict(zip(headings, cells, strict=False)), field)
    except csv.Error as fault:
        yield Unreadable(f"{name}:{line}", f"its quotes do not pair up ({fault}), so the rest was not read")


def _headings(head: list[str], field: str | None) -> _Headings | None:
    """What stands above them is a title, even the one word `Output`."""
    delimiters = declared[1] if (declared := _SEPARATOR_LINE.match(head[0])) else ",;\t|"
    rows = (_in_line(n, line, delimiters, field) for n, line in enumerate(head, 1) if line.strip(",;\t| \r\n"))
    first, below = next(filter(None, rows), None), next(rows, None)
    return below if first and below and below.are_several and not first.are_several else first


def _in_line(number: int, line: str, delimiters: str, field: str | None) -> _Headings | None:
    is_one_cell = line.lstrip().startswith('"') and '"' not in line.replace('""', "").strip()[1:-1]
    for delimiter in delimiters:
        names = [field_name(cell.strip().strip('"')) for cell in ([line] if is_one_cell else line.split(delimiter))]
        if holds_an_output(names, field):
            return _Headings(number, delimiter, names)
    return None


def _are(headings: list[str], cells: list[str]) -> bool:
    """Files that were joined have them again."""
    return all(field_name(cell[:100].strip('\ufeff"')) == name for cell, name in zip(cells, headings, strict=False))
