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
from streamkit.survey.formats import Entries, entries_in, is_stream
from streamkit.survey.samples import Sample, Unreadable

_STANDARD_INPUT = Path("-")
_HEAD_SIZE = 1 << 20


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
                yield Unreadable(str(path), f"it cannot be read ({fault.strerror})")
            except UnicodeError:
                yield Unreadable(
                    str(path), "it is not text, or not all in one encoding. Unpack it, or save it as UTF-8"
                )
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
        name, raw = ("standard input", sys.stdin.buffer) if path == _STANDARD_INPUT else (str(path), io.FileIO(path))
        with io.BufferedReader(raw, _HEAD_SIZE) as self._file:  # type: ignore[type-var]
            head = self._file.peek()
            if is_stream(head[:1000].decode(errors="replace")):  # a server's bytes, which need be no valid text
                lines = io.TextIOWrapper(self._file, "utf-8", "surrogateescape", newline="")
            else:
                is_all = len(head) == _size(path)
                lines = io.TextIOWrapper(self._file, encoding_of(head if is_all else head.rpartition(b"\n")[0]))
            with lines:
                for entry in entries_in(name, lines, self._field, may_be_text=may_be_text):
                    if not (self.warnings or lines.encoding.startswith("utf") or isinstance(entry, Unreadable)):
                        self.warnings.append(f"{name} is not UTF-8, so it was read as Western European text.")
                    yield entry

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
