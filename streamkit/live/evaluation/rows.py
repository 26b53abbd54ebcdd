"""The rows of a JSON, JSON Lines or CSV file, each with its line. A fault is a `ValueError` that names the line."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Any

from streamkit.jsontext import Json
from streamkit.markdown import opening_fence

Rows = Iterator[tuple[int, Json]]

LISTS = ("calls", "never_calls", "says", "never_says")
_AS_JSON = ("messages", "arguments")
_COMMENT = ("#", "//")
_ITEM_START = re.compile(r"[^\s,]")
# Also a list with the wrong quotes, which is then refused. `[1]` and `[REDACTED]` are text.
_LIST_START = re.compile(r"""\[\s*(["'\]]|[\d.]+\s*,)""")
_DOTNET_TYPE = re.compile(r"System\.(\w+\[\]|Collections\.\S+)")


def rows_in(text: str) -> Rows:
    # Files that were joined have a byte order mark at each one's start.
    lines = [line.lstrip("\ufeff") for line in io.StringIO(text, newline=None)]
    filled = [place for place, line in enumerate(lines) if line.strip()]
    if not filled:
        return iter(())
    if opening_fence(lines[filled[0]]) and opening_fence(lines[filled[-1]].strip()):  # as copied from a chat
        lines[filled[0]] = lines[filled[-1]] = "\n"
    first = next((line.lstrip() for line in lines if line.strip() and not line.startswith(_COMMENT)), "")
    if not first.startswith(("{", "[")):
        return _csv_rows(lines)
    lines = ["\n" if line.startswith(_COMMENT) else line for line in lines]
    is_lone_object = first.strip() == "{"  # as ConvertTo-Json writes a list of one
    whole = f"[{''.join(lines)}]" if is_lone_object else "".join(lines)
    objects = _items_of(whole) if is_lone_object or first.startswith("[") else enumerate(lines, 1)
    return ((line, _json_row(line, written)) for line, written in objects if written.strip())


def _items_of(array: str) -> Iterator[tuple[int, str]]:
    """Each item's line and text."""
    try:
        count = len(json.loads(array))
    except json.JSONDecodeError as fault:
        raise ValueError(f"line {fault.lineno}: that is not one JSON array or object ({fault.msg.lower()})") from fault
    except RecursionError:
        raise ValueError("line 1: the JSON is nested too deeply") from None
    line, start, end = 1, 0, array.index("[") + 1
    for _ in range(count):
        previous, start = start, next(_ITEM_START.finditer(array, end)).start()
        line += array.count("\n", previous, start)
        end = json.JSONDecoder().raw_decode(array, start)[1]
        yield line, array[start:end]


def _json_row(line: int, written: str) -> Json:
    if not written.lstrip().startswith("{") or written.strip() == "{":
        raise ValueError(f"line {line}: each line, or each item of an array, must be one whole JSON object")
    fields = _parsed(line, written)
    _require_distinct(line, names := list(map(_field, fields)))
    return dict(zip(names, fields.values(), strict=True))


def _csv_rows(lines: list[str]) -> Rows:
    heading_line, delimiter, headings = _heading_row(lines)
    _require_distinct(heading_line, headings)
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))  # a question may hold a whole document
    reader = csv.reader(lines[heading_line:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = heading_line + 1
    try:
        for row in reader:
            cells = {place: cell.strip() for place, cell in enumerate(row) if cell.strip()}
            if any(place >= len(headings) or not headings[place] for place in cells):
                raise ValueError(f"line {line}: a cell has no heading. Put quotes around text that holds the delimiter")
            if cells and list(map(_field, row)) != headings:
                yield line, {headings[place]: _value(line, headings[place], cell) for place, cell in cells.items()}
            line = heading_line + reader.line_num + 1
    except csv.Error as fault:
        raise ValueError(f"line {line}: {fault}") from fault


def _heading_row(lines: list[str]) -> tuple[int, str, list[str]]:
    """It also shows the delimiter. What stands above it is a title."""
    for line, written in enumerate(lines, 1):
        for delimiter in ",;\t":
            headings = [_field(cell.strip().strip('"')) for cell in written.split(delimiter)]
            if "user" in headings or "messages" in headings:
                return line, delimiter, headings
    raise ValueError("line 1: a set is JSON Lines, or CSV with a heading row that has `user` or `messages`")


def _field(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip().lower())


def _require_distinct(line: int, names: list[str]) -> None:
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise ValueError(f"line {line}: two fields are named {name}")
        seen.add(name)


def _value(line: int, field: str, cell: str) -> Any:
    if field in (*LISTS, *_AS_JSON) and _DOTNET_TYPE.fullmatch(cell):
        raise ValueError(
            f"line {line}: PowerShell's Export-Csv wrote {cell} in place of the items of {field}. "
            "Join a list with -join '|' first, or save the set with ConvertTo-Json -Depth 10"
        )
    return _parsed(line, cell) if field in _AS_JSON or (field in LISTS and _LIST_START.match(cell)) else cell


def _parsed(line: int, written: str) -> Any:
    def as_object(pairs: list[tuple[str, Any]]) -> Json:
        _require_distinct(line, [key for key, _ in pairs])
        return dict(pairs)

    try:
        return json.loads(written, object_pairs_hook=as_object)
    except json.JSONDecodeError as fault:
        raise ValueError(f"line {line}: that is not JSON ({fault.msg.lower()} at character {fault.pos + 1})") from fault
    except RecursionError:
        raise ValueError(f"line {line}: the JSON is nested too deeply") from None
