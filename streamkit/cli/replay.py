"""`streamkit replay`."""

import io
import json
import shlex
from itertools import islice
from pathlib import Path
from typing import Annotated, NoReturn

import msgspec
import typer

from streamkit.cli.comparison import comparison
from streamkit.cli.exits import fail
from streamkit.cli.inputs import PipelineName, StageNames, read_pipeline, read_recording, read_request
from streamkit.cli.terminal import console, plain
from streamkit.drivers.replay import Outcome
from streamkit.drivers.replay import replay as run
from streamkit.jsontext import Json
from streamkit.survey.formats import entries_in
from streamkit.survey.samples import Sample
from streamkit.wire.chat.encode import usage_fields
from streamkit.wire.chat.plain import PlainResponse, read_plainly
from streamkit.wire.recording import Recording

_REPORT_VERSION = 1


def replay(
    file: Annotated[Path, typer.Argument(help="A response, as `curl -N` prints it, or - for standard input.")],
    request: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The request's JSON body, for its tools and history.")
    ] = None,
    pipeline: PipelineName = None,
    stage: StageNames = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print both readings as JSON.")] = False,
) -> None:
    """Show a recorded response without and with streamkit. Exits 1 if it ends in an error."""
    if file.is_dir():
        _point_to_survey(file, "is a folder")
    _require_one_response(file, recording := read_recording(file))
    if request:
        recording = msgspec.structs.replace(recording, request=read_request(request))
    before, after = read_plainly(recording), run(recording, read_pipeline(pipeline, stage))
    if as_json:
        print(json.dumps(_report(before, after), indent=2))
    else:
        console().print(comparison(before, after))
    if recording.request is None:
        hint = "Without --request no tool or history is known, so calls written as text and repeats stay."
        console(stderr=True).print(plain(hint, "dim"))
    raise typer.Exit(1 if after.error else 0)


def _require_one_response(file: Path, recording: Recording) -> None:
    """A recording with a header is one exchange, whatever the server sent in it."""
    text = (recording.to_bytes() if recording.request else recording.body).decode(errors="replace")
    entries = list(islice(entries_in(file.name, io.StringIO(text, newline=None)), 2))
    if len(entries) > 1 and all(isinstance(entry, Sample) for entry in entries):
        _point_to_survey(file, "holds more than one response")


def _point_to_survey(file: Path, cause: str) -> NoReturn:
    fail(f"{file} {cause}, and `replay` shows one. Sum them up with: {shlex.join(['streamkit', 'survey', str(file)])}")


def _report(before: PlainResponse, after: Outcome) -> Json:
    plain_choices = [
        {"index": index, **msgspec.to_builtins(choice), "calls": msgspec.to_builtins(list(choice.calls.values()))}
        for index, choice in sorted(before.choices.items())
    ]
    choices = [
        {
            "index": index,
            "text": step.text,
            "reasoning": step.reasoning,
            "calls": [{"name": call.name, "arguments": call.arguments} for call in step.calls],
            "finish_reason": step.finish_reason,
            "notices": [{"kind": n.kind, "message": n.message, "original": n.original} for n in step.notices],
        }
        for index, step in after.steps.items()
    ]
    usage = next((usage_fields(step.usage) for step in after.steps.values() if step.usage), None)
    error = after.error and {"kind": after.error.kind, "message": str(after.error), "status": after.error.status}
    return {
        "version": _REPORT_VERSION,
        "plain": {"choices": plain_choices, "error": before.error},
        "streamkit": {"choices": choices, "usage": usage, "error": error},
    }
