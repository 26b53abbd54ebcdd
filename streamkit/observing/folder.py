"""A folder of recordings that several workers keep within one limit."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from streamkit.privacy import write_private

_OWN_NAME = re.compile(r"\d{8}T\d{6}Z-.*-[0-9a-f]{8}\.sse")
_FEW_FILES = 200
_UNCOUNTED_SHARE = 1 / 64
_SECONDS_TO_TRUST = 10


class Full(Exception):
    """The file would take the folder past its limit."""


class _File(NamedTuple):
    written_at: int
    size: int
    name: str


class Folder:
    """Counting a large folder takes long, so a worker adds a small share of the limit before it counts again."""

    def __init__(self, path: Path, limit: int, *, rotates: bool) -> None:
        self.path, self._limit, self._rotates = path, limit, rotates
        self._counted_size = self._added_size = 0
        self._is_large = False
        self._counted_at = 0.0
        self._last_change = 0
        """The folder's own time stamp at the last count."""

    def make(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def add(self, name: str, data: bytes, on_long_count: Callable[[], None]) -> None:
        """Raises `Full` or `OSError`."""
        self.make()  # Somebody may have deleted it.
        if self._needs_counting(len(data)):
            files = self._count(on_long_count)
            if self._rotates:
                self._make_room(files, len(data))
        if self._excess(len(data)) > 0:
            raise Full
        _write_whole(self.path / name, data)
        self._added_size += len(data)

    def _excess(self, size: int) -> int:
        return self._counted_size + self._added_size + size - self._limit

    def _needs_counting(self, size: int) -> bool:
        if not self._is_large or time.monotonic() - self._counted_at > _SECONDS_TO_TRUST:
            return True
        if self._excess(size) > 0:
            return self._rotates or self.path.stat().st_mtime_ns != self._last_change
        return self._added_size + size > _UNCOUNTED_SHARE * self._limit

    def _count(self, on_long_count: Callable[[], None]) -> list[_File]:
        self._last_change, self._counted_at = self.path.stat().st_mtime_ns, time.monotonic()
        files = []
        with os.scandir(self.path) as entries:
            for number, entry in enumerate(entries):
                if number == _FEW_FILES:
                    on_long_count()
                if entry.name.endswith(".sse"):
                    with suppress(FileNotFoundError):  # Another worker has just dropped it.
                        status = entry.stat()
                        files.append(_File(status.st_mtime_ns, status.st_size, entry.name))
        self._counted_size, self._added_size = sum(file.size for file in files), 0
        self._is_large = len(files) > _FEW_FILES
        return files

    def _make_room(self, files: list[_File], size: int) -> None:
        """Drop the oldest of the files that were saved here. A tenth goes at once, so that this is seldom done."""
        own = sorted(file for file in files if _OWN_NAME.fullmatch(file.name))
        if not 0 < self._excess(size) <= sum(file.size for file in own):
            return
        for file in own:
            (self.path / file.name).unlink(missing_ok=True)
            self._counted_size -= file.size
            if self._counted_size + size <= 0.9 * self._limit:
                break


def _write_whole(path: Path, data: bytes) -> None:
    """Nobody sees the file before it is complete, and a write that fails leaves nothing."""
    draft = path.with_name(f".{path.stem}.part")
    try:
        write_private(draft, data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
