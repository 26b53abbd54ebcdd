"""Writing the files that commands are asked for."""

import json
from collections.abc import Iterable
from pathlib import Path

import msgspec

from streamkit.cli.exits import fail
from streamkit.privacy import owner_only


def require_writable(*paths: Path | None, inputs: Iterable[Path] = ()) -> None:
    """Before a long run, so that neither its results nor its inputs are lost to a slip in a path."""
    taken = {path.resolve() for path in inputs}
    for path in filter(None, paths):
        if path.resolve() in taken:
            fail(f"{path} is named twice, and would be written over. Give each file its own path.")
        taken.add(path.resolve())
        existed = path.exists()
        write(path, "", mode="a")
        if not existed:
            path.unlink()


def write(path: Path, text: str, mode: str = "w") -> None:
    """A report may hold prompts and answers, so a new one is private."""
    try:
        with open(path, mode, encoding="utf-8", opener=owner_only) as file:
            file.write(text)
    except OSError as fault:
        fail(f"Cannot write {path}: {fault.strerror}. Choose another path.")


def write_json(path: Path, report: object) -> None:
    write(path, json.dumps(msgspec.to_builtins(report), indent=2) + "\n")


def left_unwritten(*paths: Path | None) -> list[str]:
    """A report with no figures is worth less than the one that it would replace."""
    return [f"No run counted, so {path} was not written." for path in paths if path]


def make_folder(path: Path) -> Path:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as fault:
        fail(f"The folder {path} cannot be made: {fault.strerror}. Name another one with --save-to.")
    return path
