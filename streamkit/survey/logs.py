"""The outputs in files and folders, one at a time."""

import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from streamkit.jsontext import Json, as_str
from streamkit.live.textfiles import encoding_of
from streamkit.survey.formats import entries_in, is_stream
from streamkit.survey.paths import STANDARD_INPUT, name_of
from streamkit.survey.samples import Entries, Sample, Unreadable


class Logs:
    """`request` is for outputs that were logged without theirs. The folder `leave_out` is not entered."""

    def __init__(
        self,
        paths: Sequence[Path],
        request: Json | None = None,
        field: str | None = None,
        leave_out: Path | None = None,
    ) -> None:
        self._paths, self._request, self._field = paths, request, field
        self._leave_out = leave_out and leave_out.resolve()
        self.warnings: list[str] = []
        self._first_not_utf_8 = ""
        self._finished_size = 0
        self._file: BinaryIO | None = None

    def size(self) -> int | None:
        """In bytes, unless a pipe is among them."""
        if not all(path.is_file() or path.is_dir() for path in self._paths):
            return None
        return sum(_size(path) for path, _ in self._files())

    def position(self) -> int:
        """How many of those bytes have been read."""
        return self._finished_size + (self._file.tell() if self._file and self._file.seekable() else 0)

    def __iter__(self) -> Entries:
        for path, in_folder in self._files():
            try:
                yield from map(
                    self._completed, self._read(path, may_be_text=in_folder or path.suffix.lower() == ".txt")
                )
            except OSError as fault:
                yield Unreadable(name_of(path), f"it cannot be read ({fault.strerror})")
            self._file, self._finished_size = None, self._finished_size + _size(path)

    def _files(self) -> Iterator[tuple[Path, bool]]:
        for given in self._paths:
            if not given.is_dir():
                yield given, False
                continue
            unlisted: list[OSError] = []
            for folder, inner, names in os.walk(given, onerror=unlisted.append):
                inner[:] = [name for name in _visible(inner) if Path(folder, name).resolve() != self._leave_out]
                yield from ((Path(folder, name), True) for name in _visible(names))
            yield from ((Path(fault.filename), True) for fault in unlisted)  # to open it gives the same fault

    def _read(self, path: Path, *, may_be_text: bool) -> Entries:
        name, self._first_not_utf_8 = name_of(path), ""
        with io.BufferedReader(sys.stdin.buffer if path == STANDARD_INPUT else io.FileIO(path)) as self._file:  # type: ignore[type-var]
            head = self._file.peek()
            lines: Iterator[str]
            if is_stream(head[:1000].decode(errors="replace")):  # a server's bytes, which need be no valid text
                lines = text = io.TextIOWrapper(self._file, "utf-8", "surrogateescape", newline="")
            elif (encoding := encoding_of(head[:4])).startswith(("utf-16", "utf-32")):  # by its byte order mark
                lines = text = io.TextIOWrapper(self._file, encoding, "replace")
            else:
                lines = self._decoded(name, text := io.TextIOWrapper(self._file, "latin-1"))
            with text:
                for entry in entries_in(name, lines, self._field, may_be_text=may_be_text):
                    if (line := self._first_not_utf_8) and isinstance(entry, Sample) and not self.warnings:
                        self.warnings.append(f"Lines that are not UTF-8 were read as Western European text: {line}.")
                    yield entry

    def _decoded(self, name: str, bytewise: Iterator[str]) -> Iterator[str]:
        """Each line by itself, so that a damaged byte spoils no other."""
        for number, line in enumerate(bytewise, 1):
            if (encoding := encoding_of(data := line.encode("latin-1"))) != "utf-8":
                self._first_not_utf_8 = self._first_not_utf_8 or f"{name}:{number} is the first"
            yield data.decode(encoding, "replace")

    def _completed(self, entry: Sample | Unreadable) -> Sample | Unreadable:
        """The request names the model too, since that chooses the profile."""
        if isinstance(entry, Unreadable):
            return entry
        request = entry.recording.request or {}
        if "model" in request:  # a whole one
            return entry._replace(model=as_str(request["model"]), knows_tools=True)
        request = (self._request or {}) | request | ({"model": entry.model} if entry.model else {})
        recording = msgspec.structs.replace(entry.recording, request=request or None)
        return Sample(entry.source, recording, as_str(request.get("model")), bool(self._request) or "tools" in request)


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0
