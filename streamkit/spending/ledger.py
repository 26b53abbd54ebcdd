"""A record of each request."""

import errno
import logging
import os
import re
import threading
from collections import deque
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from streamkit.privacy import owner_only

VERSION = 1
_KEPT = 10_000
_BLANK = b"\t"  # JSON allows it before a value, and no entry holds one
_COUNTS = ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens")


class Entry(Struct, frozen=True, kw_only=True):
    """One request, with any regenerations that it needed."""

    version: int = VERSION
    time: str
    model: str
    """As `provider:model`."""
    input_tokens: int = 0
    """With the cached ones, as `output_tokens` is with the reasoning."""
    cached_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    estimated: bool = False
    """Whether the server gave no counts, so that they come from the length of the text."""
    dollars: float | None = None
    """None when the price is not known."""
    seconds: float = 0
    error: str | None = None


class Totals(Struct, kw_only=True):
    requests: int = 0
    errors: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    known_dollars: float = 0
    unpriced_requests: int = 0
    seconds: float = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def dollars(self) -> float | None:
        """None when any request's price is not known."""
        return None if self.unpriced_requests else self.known_dollars

    def add(self, entry: Entry) -> None:
        for name in _COUNTS:
            setattr(self, name, getattr(self, name) + getattr(entry, name))
        self.requests += 1
        self.errors += entry.error is not None
        self.known_dollars += entry.dollars or 0
        self.unpriced_requests += entry.dollars is None
        self.seconds += entry.seconds


class Ledger:
    """The totals of all its entries, and the latest 10,000 of them. With a `file`, each is also appended there."""

    def __init__(self, file: str | os.PathLike[str] | None = None) -> None:
        self.entries: deque[Entry] = deque(maxlen=_KEPT)
        """The latest ones, oldest first."""
        self.totals = Totals()
        """The sums over all entries, also those that have left `entries`."""
        self._path = Path(file).absolute() if file else None
        self._lock = threading.Lock()
        if self._path:
            open(self._path, "ab+", opener=owner_only).close()  # A wrong path fails before any money is spent.

    def add(self, entry: Entry) -> None:
        """Count an entry. A file that cannot take it is logged, and does not fail the request."""
        with self._lock:
            self.entries.append(entry)
            self.totals.add(entry)
        if self._path:
            try:
                _append(self._path, msgspec.json.encode(entry) + b"\n")
            except OSError as fault:
                logging.getLogger("streamkit").error(
                    "A request is missing from the ledger %s: %s. Check the file and its disk.",
                    self._path,
                    fault.strerror,
                )


def _append(path: Path, line: bytes) -> None:
    with open(path, "ab+", buffering=0, opener=owner_only) as file:
        file.seek(max(file.tell() - 1, 0))
        if file.read(1) not in (b"", b"\n", _BLANK):  # a crash has left half a line
            line = b"\n" + line
        written = file.write(line)  # one write, so that processes can share the file
        end = file.tell()
    if written < len(line):
        # Blanking the piece needs no room. Cutting it off could take another process's entry with it.
        with path.open("rb+", buffering=0) as file:
            file.seek(end - written)
            file.write(re.sub(rb"[^\n]", _BLANK, line[:written]))
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def totals_of(entries: Iterable[Entry]) -> Totals:
    totals = Totals()
    for entry in entries:
        totals.add(entry)
    return totals
