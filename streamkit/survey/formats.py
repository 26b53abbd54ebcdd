"""Reads the outputs in one file, a line at a time: event streams, JSON, CSV or plain text."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from streamkit.jsontext import Json, as_dict, as_list, load_object
from streamkit.survey.samples import FIELDS, Sample, Unreadable, field_name, holds_an_output, of_chunks, of_row, of_text
from streamkit.wire.chat.plain import read_plainly
from streamkit.wire.recording import Recording

Entries = Iterator[Sample | Unreadable]

_HEADER = ": streamkit-recording "
_STREAM = re.compile(rf"\s*(?:{_HEADER}|HTTP/[\d.]+ \d{{3}}|(?:(?::|event:|id:|retry:).*\s+)*+data: ?\{{)")
_SPACE = re.compile(r"[\s\ufeff]*")
_JSON_SUFFIXES, _CSV_SUFFIXES = (".json", ".jsonl", ".ndjson"), (".csv", ".tsv")
_FIRST_LINES = 20
_LONGEST_CELL = 1 << 26


def entries_in(name: str, lines: Iterable[str], field: str | None = None, *, may_be_text: bool = False) -> Entries:
    """The format is told by the name's ending, or else by the first lines."""
    lines = iter(lines)
    head = [next(lines, "").removeprefix("\ufeff"), *islice(lines, _FIRST_LINES)]
    start, lines, suffix = "".join(head), chain(head, lines), name.lower()
    if not start.strip() and not may_be_text:
        return iter([Unreadable(name, "it is empty")])
    if "\0" in start and not is_stream(start):
        return iter([Unreadable(name, "it is not text. Unpack it, or export it as JSON lines or CSV")])
    if is_stream(start):
        return _streams(name, lines)
    if suffix.endswith(_CSV_SUFFIXES):
        return _csv(name, lines, field)
    if suffix.endswith(_JSON_SUFFIXES) or _is_log(head, field):
        return _json(name, lines, start, field)
    if may_be_text and not suffix.endswith(".sse"):
        return iter([of_text(name, "".join(lines))])
    if start.lstrip().startswith(("{", "[")):
        return _json(name, lines, start, field)
    if any(_headings(line, field) for line in head[:1]):
        return _csv(name, lines, field)
    return iter([Unreadable(name, "it is no response, JSON or CSV. A raw output's file must end in .txt")])


def is_stream(start: str) -> bool:
    """Whether a file that begins so is a recording, or a response as `curl` prints it."""
    return bool(_STREAM.match(start))


def _is_log(head: list[str], field: str | None) -> bool:
    """One object with a `text` could be a model's answer. Two lines of them are a log."""
    rows = [load_object(line) or {} for line in islice(filter(str.strip, head), 2)]
    return len(rows) == 2 and all(holds_an_output(row, field) for row in rows)


class _Boundary:
    """Tells where the next response begins in a run of chunks."""

    def __init__(self) -> None:
        self._id: object = None
        self._finished: set[str] = set()
        self.is_done = False

    def is_before(self, chunk: Json) -> bool:
        choices = {str(choice.get("index")): choice for choice in map(as_dict, as_list(chunk.get("choices")))}
        speaking = {index for index, choice in choices.items() if any(as_dict(choice.get("delta")).values())}
        is_new = bool(speaking if self.is_done else speaking & self._finished and chunk.get("id") != self._id)
        if is_new:
            self._finished, self.is_done = set(), False
        self._finished |= {index for index, choice in choices.items() if choice.get("finish_reason")}
        self._id = chunk.get("id")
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


def _json(name: str, lines: Iterator[str], start: str, field: str | None) -> Entries:
    is_document = re.match(r"\s*(\[|\{[ \t]*[\r\n])", start)
    chunks: list[Json] = []
    first_source, boundary = name, _Boundary()
    for source, value in _documents(name, "".join(lines)) if is_document else _json_lines(name, lines):
        is_chunk = not field and _is_chunk(value, follows_one=bool(chunks))
        is_new = is_chunk and boundary.is_before(value)
        if chunks and (is_new or not is_chunk):
            yield of_chunks(first_source, chunks)
            chunks = []
        if is_chunk:
            first_source = first_source if chunks else source
            chunks.append(value)
        else:
            yield from [value] if isinstance(value, Unreadable) else of_row(source, value, field)
    if chunks:
        yield of_chunks(first_source, chunks)


def _is_chunk(value: object, *, follows_one: bool) -> bool:
    """Usage and errors come in chunks with no delta."""
    row = as_dict(value)
    if choices := list(map(as_dict, as_list(row.get("choices")))):
        return any("delta" in choice for choice in choices) or (follows_one and "message" not in choices[0])
    return "choices" in row or (follows_one and not holds_an_output(row, None))


def _json_lines(name: str, lines: Iterator[str]) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(lines, 1):
        # Files that were joined have a byte order mark at each one's start.
        if (line := line.lstrip("\ufeff").strip()) and line != "[DONE]":
            source = f"{name}:{number}"
            try:
                yield source, json.loads(line)
            except (ValueError, RecursionError) as fault:
                yield source, _not_json(source, fault)


def _documents(name: str, text: str) -> Iterator[tuple[str, Any]]:
    """An array of rows, or indented objects one after another, as `jq` prints them."""
    decode, position, count = json.JSONDecoder().raw_decode, 0, 0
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


def _csv(name: str, lines: Iterator[str], field: str | None) -> Entries:
    """What stands above the row of headings is a title."""
    tried = ((number, _headings(line, field)) for number, line in enumerate(islice(lines, _FIRST_LINES), 1))
    offset, found = next((pair for pair in tried if pair[1]), (0, None))
    if found is None:
        wanted = repr(field) if field else f"{', '.join(FIELDS)}. Name another with --field"
        yield Unreadable(name, f"it has no row of headings with {'' if field else 'one of '}{wanted}")
        return
    delimiter, headings = found
    if twice := [name for name in headings if headings.count(name) > 1 and holds_an_output([name], field)]:
        yield Unreadable(name, f"two columns are named {twice[0]}")
        return
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), offset + 1
    try:
        for cells in reader:
            source, line = f"{name}:{line}", offset + reader.line_num + 1
            if any(map(str.strip, cells[len(headings) :])):
                yield Unreadable(source, f"a cell has no heading. Put quotes around text that holds {delimiter!r}")
            elif (any(map(str.strip, cells)) or len(cells) == len(headings) == 1) and not _are(headings, cells):
                yield from of_row(source, dict(zip(headings, cells, strict=False)), field)
    except csv.Error as fault:
        yield Unreadable(f"{name}:{line}", f"its quotes do not pair up ({fault}), so the rest was not read")


def _headings(line: str, field: str | None) -> tuple[str, list[str]] | None:
    """The delimiter and the headings, if the line holds them."""
    for delimiter in ",;\t|":
        headings = [field_name(cell.strip().strip('"')) for cell in line.split(delimiter)]
        if holds_an_output(headings, field):
            return delimiter, headings
    return None


def _are(headings: list[str], cells: list[str]) -> bool:
    """Files that were joined have them again."""
    return all(field_name(cell[:100].strip('\ufeff"')) == name for cell, name in zip(cells, headings, strict=False))
