"""Reading the files and names that commands are given."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from streamkit.cli.exits import fail
from streamkit.cli.terminal import warn
from streamkit.drivers.environment import load_named
from streamkit.jsontext import Json
from streamkit.live.textfiles import text_in
from streamkit.pipeline import Pipeline
from streamkit.stages import default_pipeline
from streamkit.survey.paths import STANDARD_INPUT, name_of
from streamkit.wire.recording import Recording

PipelineName = Annotated[str | None, typer.Option(metavar="MODULE:NAME", help="A Pipeline, in place of the default.")]
StageNames = Annotated[
    list[str] | None, typer.Option(metavar="MODULE:NAME", help="A stage to run after the others. It can be repeated.")
]
RequestFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A request's JSON body, for outputs that come without theirs.")
]
FieldName = Annotated[
    str | None, typer.Option(metavar="NAME", help="The field of a log that holds the output, or a path: a.0.b, a.*.b.")
]


def read_recording(path: Path) -> Recording:
    return recording_in(path, read_response_bytes(path))


def read_response_bytes(path: Path) -> bytes:
    # They are the server's, and need be no valid text, unless a shell has written them again as UTF-16.
    return _decoded(path, data).encode() if b"\0" in (data := read_bytes(path)) else data


def recording_in(path: Path, data: bytes) -> Recording:
    if not data.strip():
        fail(f"{name_of(path)} is empty. Save the response again, as with `curl -N`.")
    try:
        return Recording.from_bytes(data)
    except (ValueError, RecursionError) as fault:
        fail(f"The first line of {name_of(path)} is not a recording's header: {fault}.")


def read_request(path: Path) -> Json:
    try:
        request = json.loads(read_text(path))
    except (ValueError, RecursionError) as fault:
        fail(f"{name_of(path)} is not JSON: {fault}. Give a request's JSON body.")
    if not (isinstance(request, dict) and request.keys() & {"model", "messages", "tools"}):
        fail(f"{name_of(path)} is not the body of a chat request, which is an object with `messages` or `tools`.")
    return request


def read_text(path: Path) -> str:
    return _decoded(path, read_bytes(path))


def _decoded(path: Path, data: bytes) -> str:
    try:
        return text_in(data, lambda warning: warn([f"{name_of(path)}: {warning}"], stderr=True))
    except UnicodeError as fault:
        fail(f"{name_of(path)} is not text: {fault}.")


def read_bytes(path: Path) -> bytes:
    try:
        return sys.stdin.buffer.read() if path == STANDARD_INPUT else path.read_bytes()
    except OSError as fault:
        fail(f"Cannot read {name_of(path)}: {fault.strerror}. Check the path.")


def load(name: str) -> Any:
    try:
        return load_named(name)
    except ValueError as fault:
        fail(f"{fault}.")


def read_pipeline(name: str | None, stages: Sequence[str] | None = None) -> Pipeline:
    """The options `--pipeline` and `--stage`."""
    pipeline = default_pipeline() if name is None else load(name)
    if not isinstance(pipeline, Pipeline):
        fail(f"--pipeline must name a Pipeline, which replaces all the stages. To add a stage, pass --stage {name}.")
    try:
        return Pipeline(pipeline, *map(load, stages or ()))
    except TypeError as fault:
        fail(str(fault))


def pipeline_options(name: str | None, stages: Sequence[str] | None) -> list[str]:
    """The same options as words, for a command that is suggested."""
    words = ["--pipeline", name] if name else []
    for stage in stages or ():
        words += ["--stage", stage]
    return words
