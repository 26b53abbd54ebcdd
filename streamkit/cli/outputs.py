"""Writing the files that commands are asked for."""

import json
from pathlib import Path

import msgspec

from streamkit.cli.exits import fail


def require_writable(*paths: Path | None) -> None:
    """Before a long run, so that its results are not lost to a slip in a path."""
    for path in filter(None, paths):
        existed = path.exists()
        write(path, "", mode="a")
        if not existed:
            path.unlink()


def write(path: Path, text: str, mode: str = "w") -> None:
    try:
        with path.open(mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as fault:
        fail(f"Cannot write {path}: {fault.strerror}.")


def write_json(path: Path, report: object) -> None:
    write(path, json.dumps(msgspec.to_builtins(report), indent=2) + "\n")


def make_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as fault:
        fail(f"The folder {path} cannot be made: {fault.strerror}.")
    return path
