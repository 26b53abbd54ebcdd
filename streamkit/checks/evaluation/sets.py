"""Reads a set of cases from JSON Lines or CSV, and makes a case of a saved exchange."""

import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from streamkit.checks.cases import ANY_TOOL, Case
from streamkit.client.requests import as_history
from streamkit.drivers.replay import replay
from streamkit.jsontext import Json
from streamkit.request import Request
from streamkit.stages import default_pipeline
from streamkit.wire.recording import Recording

_LISTS = ("calls", "never_calls", "says", "never_says")
_FIELDS = ("name", "user", "messages", *_LISTS, "says_only", "arguments", "max_steps")


def read_set(path: Path) -> list[Case]:
    """Raises `ValueError`, with the line and the cause."""
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
    except OSError as fault:
        raise ValueError(f"Cannot read {path}: {fault.strerror}.") from fault
    except UnicodeDecodeError as fault:
        line = data.count(b"\n", 0, fault.start) + 1
        raise ValueError(f"{path}, line {line}: the text is not UTF-8. Save the file as UTF-8.") from fault
    cases: dict[str, Case] = {}
    rows = _json_lines(text) if text.lstrip().startswith(("{", "[")) else _csv_rows(text)
    try:
        for line, fields in rows:
            case = _case(line, fields)
            if cases.setdefault(case.name, case) is not case:
                raise ValueError(f"line {line}: another case is named {case.name!r}")
    except (ValueError, csv.Error) as fault:
        raise ValueError(f"{path}, {fault}.") from fault
    if not cases:
        raise ValueError(f"{path} has no cases. A CSV file needs a heading row with `user` or `messages`.")
    return list(cases.values())


def case_from(name: str, recording: Recording) -> Json:
    """The conversation up to its last question. It expects the calls that the turn made, once mended."""
    messages = [m for m in Request(recording.request).messages if m.get("role") not in ("system", "developer")]
    if (last := max((n for n, m in enumerate(messages) if m.get("role") == "user"), default=None)) is None:
        raise ValueError(f"{name} holds no request with a user's message.")
    outcome = replay(recording, default_pipeline())
    calls = [call["function"]["name"] for message in messages[last:] for call in message.get("tool_calls") or ()]
    calls += (call.name for call in outcome.steps[0].calls)
    expected = {"calls": list(dict.fromkeys(calls))} if calls else {} if outcome.error else {"never_calls": [ANY_TOOL]}
    return {"name": name, "messages": messages[: last + 1], **expected}


def _field(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip().lower())


def _json_lines(text: str) -> Iterator[tuple[int, Json]]:
    for line, written in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        if written.strip():
            if not isinstance(fields := _parsed(line, written), dict):
                raise ValueError(f"line {line}: each line must be one JSON object")
            yield line, {_field(key): value for key, value in fields.items()}


def _csv_rows(text: str) -> Iterator[tuple[int, Json]]:
    """The heading row shows the delimiter. What stands above it is a title."""
    lines = io.StringIO(text, newline="").readlines()
    for start, written in enumerate(lines):
        for delimiter in ",;\t":
            headings = [
                _field(cell) for cell in next(csv.reader([written], delimiter=delimiter, skipinitialspace=True), [])
            ]
            if "user" in headings or "messages" in headings:
                yield from _below(
                    headings,
                    csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True),
                    start + 1,
                )
                return


def _below(headings: list[str], reader: Any, heading_line: int) -> Iterator[tuple[int, Json]]:
    if twice := [heading for heading in headings if heading and headings.count(heading) > 1]:
        raise ValueError(f"line {heading_line}: two columns are named {twice[0]}")
    line = heading_line + 1
    try:
        for row in reader:
            cells = {place: cell.strip() for place, cell in enumerate(row) if cell.strip()}
            if any(place >= len(headings) or not headings[place] for place in cells):
                raise ValueError(f"line {line}: a cell has no heading. Put quotes around text that holds the delimiter")
            if cells and [_field(cell) for cell in row] != headings:
                yield line, {headings[place]: _from_cell(line, headings[place], cell) for place, cell in cells.items()}
            line = heading_line + reader.line_num + 1
    except csv.Error as fault:
        raise ValueError(f"line {line}: {fault}") from fault


def _from_cell(line: int, field: str, cell: str) -> Any:
    if field in _LISTS:
        return [item.strip() for item in cell.split("|") if item.strip()]
    return _parsed(line, cell) if field in ("messages", "arguments") else cell.replace("\r\n", "\n")


def _parsed(line: int, written: str) -> Any:
    try:
        return json.loads(written)
    except json.JSONDecodeError as fault:
        raise ValueError(f"line {line}: that is not JSON ({fault.msg.lower()} at character {fault.pos + 1})") from fault


def _case(line: int, given: Json) -> Case:
    fields = {key: value for key, value in given.items() if value is not None}
    try:
        if unknown := fields.keys() - {*_FIELDS, "note"}:
            raise ValueError(f"{min(unknown)!r} is no field of a case. These are: {', '.join(_FIELDS)}, note")
        if ("user" in fields) == ("messages" in fields):
            raise ValueError("a case needs either `user` or `messages`")
        said = (
            msgspec.convert(fields.pop("user"), str)
            if "user" in fields
            else msgspec.convert(fields["messages"], list[Json])
        )
        lists = {key: [fields[key]] for key in _LISTS if isinstance(fields.get(key), str)}
        case = msgspec.convert(
            {"name": f"line {line}"} | fields | lists | {"messages": as_history(said)}, Case, strict=False
        )
    except ValueError as fault:
        raise ValueError(f"line {line}: {str(fault).rstrip('.')}") from fault
    return case
