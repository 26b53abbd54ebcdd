"""What a database must do to hold stored responses."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from streamkit.errors import StreamError


@dataclass(slots=True)
class Change:
    """All that one response adds. Every record that it names lives for the store's whole age again."""

    written: dict[str, bytes] = field(default_factory=dict)
    holds: list[tuple[str, str]] = field(default_factory=list)
    """Each is a record's name, and that of a holder which needs it."""
    renewed: list[str] = field(default_factory=list)


class Records(Protocol):
    """Named bytes, which last until they expire or their last holder releases them. A failure is a `StreamError`."""

    def read(self, names: Sequence[str]) -> dict[str, bytes]:
        """Those that exist."""

    def write(self, change: Change) -> None: ...

    def release(self, name: str, holder: str) -> bool:
        """Whether that was its last holder, so that the record is now gone."""


def store_failed(cause: str, remedy: str = "Check the store, and retry.") -> StreamError:
    return StreamError(f"The store of responses cannot be used: {cause}.", kind="store", remedy=remedy, status=503)
