"""`streamkit survey`."""

import hashlib
import json
import shlex
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from streamkit.cli.exits import fail
from streamkit.cli.inputs import (
    FieldName,
    PipelineName,
    RequestFile,
    StageNames,
    pipeline_options,
    read_pipeline,
    read_request,
)
from streamkit.cli.terminal import console, plain, progress_bar, table, warn
from streamkit.privacy import write_private
from streamkit.survey.counting import Survey
from streamkit.survey.logs import Logs
from streamkit.survey.paths import STANDARD_INPUT
from streamkit.survey.report import SurveyReport
from streamkit.survey.summary import caveats, overview, sections
from streamkit.survey.web_page import as_page
from streamkit.wire.recording import Recording

_MOVES_EVERY, _LOGS_EVERY = 100, 10_000


def survey(
    paths: Annotated[list[Path], typer.Argument(help="Saved exchanges, logs or text files; folders of them; or -.")],
    request: RequestFile = None,
    field: FieldName = None,
    pipeline: PipelineName = None,
    stage: StageNames = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    as_html: Annotated[bool, typer.Option("--html", help="Print the report as a web page.")] = False,
    save_to: Annotated[Path, typer.Option(metavar="FOLDER", help="Where examples go.")] = Path("streamkit-survey"),
) -> None:
    """Show by model what streamkit would do to logged outputs.

    Exits 1 if some could not be read or it was interrupted, and 2 if none could be read or an option is wrong.
    """
    if as_json and as_html:
        fail("Give --json or --html, not both.")
    for path in paths:
        if not (path.exists() or path == STANDARD_INPUT):
            if (as_json and path.suffix == ".json") or (as_html and path.suffix == ".html"):
                fail(f"There is no {path}. The report is printed, so save it with `> {path}`.")
            fail(f"There is no {path}. Check the path.")
    counts = Survey(read_pipeline(pipeline, stage))
    logs = Logs(paths, read_request(request) if request else None, field, leave_out=save_to)
    is_whole = _read_into(counts, logs)
    save_faults: set[str] = set()
    save = partial(_saved, folder=save_to, options=pipeline_options(pipeline, stage), faults=save_faults)
    report = counts.report(save, interrupted=not is_whole)
    if is_whole and not report.outputs:
        fail("\n".join(["No output could be read.", *report.first_unreadable]))
    if as_json:
        print(json.dumps(msgspec.to_builtins(report), indent=2))
    elif as_html:
        # A page is UTF-8, whatever the terminal's encoding.
        sys.stdout.buffer.write(as_page(report, counts).encode())
    else:
        _show(report)
    warn([*caveats(report), *logs.warnings, *save_faults], stderr=True)
    raise typer.Exit(0 if is_whole and not report.unreadable else 1)


def _read_into(counts: Survey, logs: Logs) -> bool:
    """False after Ctrl-C, when what is finished is still reported."""
    terminal = console(stderr=True)
    try:
        with progress_bar(logs.size(), "Surveying", shows_count=False) as move:
            for number, entry in enumerate(logs, 1):
                counts.add(entry)
                if number % _MOVES_EVERY == 0:
                    move(description=f"{counts.outputs:,} outputs", completed=logs.position())
                if number % _LOGS_EVERY == 0 and not terminal.is_terminal:
                    terminal.print(f"{counts.outputs:,} outputs so far.")
    except KeyboardInterrupt:
        return False
    return True


def _saved(recording: Recording, *, folder: Path, options: list[str], faults: set[str]) -> str | None:
    """Named by its content, so that no later survey changes what an earlier report points to."""
    data = recording.to_bytes()
    path = folder / f"{hashlib.sha256(data).hexdigest()[:10]}.sse"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(path, data)
    except OSError as fault:
        faults.add(f"Examples were not saved in {folder}: {fault.strerror}. Name another folder with --save-to.")
        return None
    return shlex.join(["streamkit", "replay", str(path), "--as-proxy", *options])


def _show(report: SurveyReport) -> None:
    terminal = console()
    terminal.print(table(*overview(report)))
    for model in report.models:
        for title, tallies in sections(model):
            terminal.print(plain("\n" + _one_line(f"{model.model}: {title.lower()}"), "bold"))
            width = max(len(tally.name) for tally in tallies)
            for tally in tallies:
                # Lines and no table, so that a command is never folded and can be copied.
                finding = plain(_one_line(f"{tally.outputs:>8,}  {tally.name:<{width}}  {tally.source} "))
                terminal.print(finding, plain(tally.replay or "", "cyan"), soft_wrap=True)


def _one_line(text: str) -> str:
    return text.replace("\n", r"\n")
