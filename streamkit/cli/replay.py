"""`streamkit replay`."""

import io
import json
import re
import shlex
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Annotated, NoReturn

import msgspec
import typer

from streamkit.cli.comparison import comparison
from streamkit.cli.exits import fail
from streamkit.cli.inputs import (
    PipelineName,
    StageNames,
    pipeline_options,
    read_pipeline,
    read_request,
    read_response_bytes,
    recording_in,
)
from streamkit.cli.replay_report import replay_report
from streamkit.cli.terminal import console, plain
from streamkit.drivers.replay import replay as run
from streamkit.survey.findings import as_in_the_proxy
from streamkit.survey.formats import entries_in, is_log, is_stream
from streamkit.survey.paths import name_of
from streamkit.survey.samples import Sample
from streamkit.wire.chat.plain import PlainResponse, read_plainly

_FROM_A_SERVER = re.compile(r'\s*<(?:!doctype|html)|[\s\[]*\{[^{]*"choices"', re.IGNORECASE)


def replay(
    file: Annotated[Path, typer.Argument(help="A response, as `curl -N` prints it, or - for standard input.")],
    request: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The request's JSON body, for its tools and history.")
    ] = None,
    pipeline: PipelineName = None,
    stage: StageNames = None,
    as_proxy: Annotated[
        bool, typer.Option("--as-proxy", help="Keep a step that is only a repeat, as the proxy does.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print both readings as JSON.")] = False,
) -> None:
    """Show a recorded response without and with streamkit. Exits 1 if it ends in an error."""

    def point_to_survey(cause: str) -> NoReturn:
        options = [*(("--request", str(request)) if request else ()), *pipeline_options(pipeline, stage)]
        fail(f"{name_of(file)} {cause}. Use: {shlex.join(['streamkit', 'survey', str(file), *options])}")

    if file.is_dir():
        point_to_survey("is a folder, and `replay` shows one response")
    recording = recording_in(file, data := read_response_bytes(file))
    text = data.decode("utf-8-sig", "replace")
    if len(list(islice(_outputs(file, text), 2))) > 1:
        point_to_survey("holds more than one response, and `replay` shows one")
    if request:
        recording = msgspec.structs.replace(recording, request=read_request(request))
    stages = read_pipeline(pipeline, stage)
    before, after = read_plainly(recording), run(recording, as_in_the_proxy(stages) if as_proxy else stages)
    if after.error and after.error.kind in ("malformed", "incomplete") and _is_logged_output(file, text, before):
        point_to_survey("looks like a log or a model's raw output, and `replay` shows a server's response")
    if as_json:
        print(json.dumps(replay_report(before, after), indent=2))
    else:
        console().print(comparison(before, after))
    if recording.request is None:
        hint = "Without --request no tool or history is known, so calls written as text and repeats stay."
        console(stderr=True).print(plain(hint, "dim"))
    raise typer.Exit(1 if after.error else 0)


def _outputs(file: Path, text: str) -> Iterator[str]:
    """Where `survey` would find them."""
    entries = entries_in(file.name, io.StringIO(text, newline=None), may_be_text=file.suffix.lower() == ".txt")
    return (source for source, _ in groupby(entry.source for entry in entries if isinstance(entry, Sample)))


def _is_logged_output(file: Path, text: str, plainly: PlainResponse) -> bool:
    """A server's broken answer or its login page is for `replay` to explain."""
    if is_stream(text) or _FROM_A_SERVER.match(text) or plainly.choices:
        return False
    return any(_outputs(file, text)) or is_log(text.split("\n", 20)[:20])
