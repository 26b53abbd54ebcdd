"""Tells a file's format, and reads its outputs a line at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from streamkit.jsontext import Json, as_dict, as_list, load_object
from streamkit.markdown import opening_fence
from streamkit.survey.samples import (
    ROW_DECODER,
    Entries,
    Sample,
    Unreadable,
    holds_an_output,
    of_chunks,
    of_row,
    of_text,
)
from streamkit.survey.tables import begins_as_csv, begins_with_tabs, csv_entries
from streamkit.wire.chat.plain import read_plainly
from streamkit.wire.recording import Recording

_HEADER = ": streamkit-recording "
_STREAM = re.compile(rf"\s*(?:{_HEADER}|HTTP/[\d.]+ \d{{3}}|(?:(?::|event:|id:|retry:).*\s+)*+data: ?\{{)")
_DOCUMENT = re.compile(r'\s*(?:\[\s*[\[\]{"]|\{[ \t]*[\r\n]\s*["}])')
_SPACE = re.compile(r"[\s\ufeff]*")
_JSON_SUFFIXES, _CSV_SUFFIXES = (".json", ".jsonl", ".ndjson"), (".csv", ".tsv")
_FIRST_LINES = 20
_CALL_KEYS = frozenset(
    {"id", "type", "name", "tool", "tool_name", "function", "action", "tool_call", "tool_calls", "function_call"}
    | {"arguments", "args", "parameters", "params", "input", "tool_input", "action_input"}
)


def entries_in(name: str, lines: Iterable[str], field: str | None = None, *, may_be_text: bool = False) -> Entries:
    """The format is told by the name's ending, or else by the first lines."""
    lines = iter(lines)
    head = [next(lines, "").removeprefix("\ufeff"), *islice(lines, _FIRST_LINES)]
    start, lines, suffix = "".join(head), chain(head, lines), name.lower()
    if not start.strip() and not may_be_text:
        return iter([Unreadable(name, "it is empty")])
    if is_stream(start):
        return _streams(name, lines)
    if not suffix.endswith(_CSV_SUFFIXES) and is_log(head, field):
        return _json(name, _json_lines(name, lines), field)
    if "\0" in start:
        return iter([Unreadable(name, "it is not text. Unpack it, or export it as JSON lines or CSV")])
    if suffix.endswith(_CSV_SUFFIXES) or begins_with_tabs(head):
        return csv_entries(name, lines, head, field)
    if may_be_text and not (field or suffix.endswith((".sse", *_JSON_SUFFIXES))):
        return iter([of_text(name, "".join(lines))])
    if suffix.endswith(_JSON_SUFFIXES) or start.lstrip().startswith(("{", "[")):
        values = _documents(name, "".join(lines)) if _DOCUMENT.match(start) else _json_lines(name, lines)
        return _json(name, values, field)
    if begins_as_csv(head, field):
        return csv_entries(name, lines, head, field)
    advice = f" with the field {field!r}" if field else ". A raw output's file must end in .txt"
    return iter([Unreadable(name, f"it is no response, JSON or CSV{advice}")])


def is_stream(start: str) -> bool:
    """Whether a file that begins so is a recording, or a response as `curl` prints it."""
    return bool(_STREAM.match(start))


def is_log(head: list[str], field: str | None = None) -> bool:
    """Whether these first lines are JSON lines. One object, a few calls or a code block may be a model's answer."""
    lines = [line for line in map(str.rstrip, head) if line]
    if any(map(opening_fence, lines)):
        return False
    rows = [row for row in map(_object_in, lines) if not row.keys() <= _CALL_KEYS - {field}]
    return sum(holds_an_output(row, field) for row in rows) > 1 or len(rows) > max(len(lines) / 2, 1)


def _object_in(line: str) -> Json:
    """An indented one is part of a larger document."""
    with suppress(ValueError, RecursionError):
        return as_dict(ROW_DECODER.raw_decode(line)[0]) if line.endswith("}") else {}
    return {}


class _Boundary:
    """Tells where the next response begins in a run of chunks."""

    def __init__(self) -> None:
        self._id: object = None
        self._keeps_id = False
        self._finished: set[str] = set()
        self.is_done = False

    def is_before(self, chunk: Json) -> bool:
        choices = {str(choice.get("index")): choice for choice in map(as_dict, as_list(chunk.get("choices")))}
        deltas = {index: as_dict(choice.get("delta")) for index, choice in choices.items()}
        speaking = {index for index, delta in deltas.items() if any(delta.values())}
        is_other = (chunk.get("id") or self._id) != self._id
        # Some servers put a new id and the role in every chunk.
        starts_over = self._keeps_id and any(delta.get("role") for delta in deltas.values())
        is_new = bool(speaking if self.is_done else is_other and (speaking & self._finished or starts_over))
        if is_new:
            self._finished, self.is_done = set(), False
        self._finished |= {index for index, choice in choices.items() if choice.get("finish_reason")}
        if chunk.get("id"):
            self._id, self._keeps_id = chunk["id"], not is_other
        return is_new


def _streams(name: str, lines: Iterator[str]) -> Entries:
    """A recording's header begins a response. In a file without headers, the chunks show where one does."""
    held: list[str] = []
    source, boundary, has_header = name, _Boundary(), False
    for number, line in enumerate(lines, 1):
        if line.lstrip("\ufeff").startswith(_HEADER):
            is_new, has_header = any(map(str.strip, held)), True
        elif is_new := not has_header and line.startswith("data:"):
            boundary.is_done |= line[5:].strip() == "[DONE]"
            is_new = boundary.is_before(load_object(line[5:].strip()) or {})
        if is_new:
            yield _stream(source, held)
            source, held = f"{name}:{number}", []
        held.append(line)
    yield _stream(source, held)


def _stream(source: str, lines: list[str]) -> Sample | Unreadable:
    try:
        recording = Recording.from_bytes("".join(lines).encode(errors="surrogateescape"))
    except (ValueError, RecursionError) as fault:
        return Unreadable(source, f"its first line is not a recording's header: {fault}")
    if recording.request is None and recording.status == 200:
        plain = read_plainly(recording)
        if not plain.choices and plain.error in (None, "JSONDecodeError"):
            return Unreadable(source, "it holds no chunk of a chat completion")
    model = re.search(rb'"model": ?"([^"\\]+)"', recording.body[:1000])
    return Sample(source, recording, model[1].decode(errors="replace") if model and not recording.request else "")


def _json(name: str, values: Iterator[tuple[str, Any]], field: str | None) -> Entries:
    chunks: list[Json] = []
    first_source, boundary = name, _Boundary()
    for source, value in values:
        if isinstance(value, Unreadable):
            yield value
            continue
        is_chunk = not field and _is_chunk(value, follows_one=bool(chunks))
        is_new = is_chunk and boundary.is_before(as_dict(value))
        if chunks and (is_new or not is_chunk):
            yield of_chunks(first_source, chunks)
            chunks = []
        if is_chunk:
            first_source = first_source if chunks else source
            chunks.append(value)
        else:
            yield from of_row(source, value, field)
    if chunks:
        yield of_chunks(first_source, chunks)


def _is_chunk(value: object, *, follows_one: bool) -> bool:
    """Usage and errors come in chunks with no delta."""
    row = as_dict(value)
    if choices := list(map(as_dict, as_list(row.get("choices")))):
        return any("delta" in choice for choice in choices) or (follows_one and "message" not in choices[0])
    return ("choices" in row or follows_one) and not holds_an_output(row.keys() - {"choices"}, None)


def _json_lines(name: str, lines: Iterator[str]) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(lines, 1):
        # Files that were joined have a byte order mark at each one's start.
        if (line := line.lstrip("\ufeff").strip()) and line != "[DONE]":
            source = f"{name}:{number}"
            try:
                yield source, ROW_DECODER.decode(line)
            except (ValueError, RecursionError) as fault:
                yield source, _not_json(source, fault)


def _documents(name: str, text: str) -> Iterator[tuple[str, Any]]:
    """An array of rows, or indented objects one after another, as `jq` prints them."""
    decode, position, count = ROW_DECODER.raw_decode, 0, 0
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, position = decode(text, position)
        except (ValueError, RecursionError) as fault:
            yield name, _not_json(f"{name}:{getattr(fault, 'lineno', 1)}", fault)
            return
        for value in document if isinstance(document, list) else [document]:
            yield f"{name}, item {(count := count + 1)}", value


def _not_json(source: str, fault: Exception) -> Unreadable:
    is_located = isinstance(fault, json.JSONDecodeError)
    cause = f"{fault.msg.removesuffix(' at')} at character {fault.colno}" if is_located else "too deep or too long"  # type: ignore[attr-defined]
    return Unreadable(source, f"it is not JSON ({cause.lower()})")
