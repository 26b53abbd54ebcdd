"""Reading the files and names that commands are given."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from streamkit.cli.exits import fail
from streamkit.drivers.options import load_named
from streamkit.jsontext import Json
from streamkit.pipeline import Pipeline
from streamkit.stages import default_pipeline, whole_pipeline
from streamkit.wire.recording import Recording

PipelineName = Annotated[str | None, typer.Option(metavar="MODULE:NAME", help="Your own pipeline, or a stage to add.")]
StageNames = Annotated[
    list[str] | None, typer.Option(metavar="MODULE:NAME", help="A stage to run after the others. It can be repeated.")
]


def read_recording(path: Path, request: Json | None = None) -> Recording:
    if not (data := read_bytes(path)).strip():
        fail(f"{_name(path)} is empty.")
    if b"\0" in data:
        fail(f"{_name(path)} is not UTF-8 text: it holds NUL bytes, as UTF-16 does. Save it as UTF-8.")
    try:
        recording = Recording.from_bytes(data)
    except (ValueError, RecursionError) as fault:
        fail(f"The first line of {_name(path)} is not a recording's header: {fault}.")
    return msgspec.structs.replace(recording, request=request or recording.request)


def read_request(path: Path) -> Json:
    try:
        request = json.loads(read_bytes(path))
    except (ValueError, RecursionError) as fault:
        fail(f"{_name(path)} is not JSON: {fault}.")
    if not (isinstance(request, dict) and request.keys() & {"model", "messages", "tools"}):
        fail(f"{_name(path)} is not the body of a chat request, which is an object with `messages` or `tools`.")
    return request


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        fail(f"{_name(path)} is not UTF-8 text. Save it as UTF-8.")


def read_bytes(path: Path) -> bytes:
    try:
        return sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    except OSError as fault:
        fail(f"Cannot read {path}: {fault.strerror}.")


def _name(path: Path) -> str:
    return "Standard input" if str(path) == "-" else str(path)


def load(name: str) -> Any:
    try:
        return load_named(name)
    except ValueError as fault:
        fail(f"{fault}.")


def read_pipeline(name: str | None, stages: Sequence[str] | None = None) -> Pipeline:
    """The options `--pipeline` and `--stage`. A lone stage as the pipeline runs after the default ones."""
    try:
        return Pipeline(default_pipeline() if name is None else whole_pipeline(load(name)), *map(load, stages or ()))
    except TypeError as fault:
        fail(str(fault))


def pipeline_options(name: str | None, stages: Sequence[str] | None) -> list[str]:
    """The same options as words, for a command that is suggested."""
    return [*(("--pipeline", name) if name else ()), *(word for stage in stages or () for word in ("--stage", stage))]
