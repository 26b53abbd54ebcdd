"""What a path that a user gave is called in messages."""

from pathlib import Path

STANDARD_INPUT = Path("-")


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)
