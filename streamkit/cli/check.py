"""`streamkit check`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import anyio
import msgspec
import typer

from streamkit.checks.check import Check
from streamkit.checks.contracts import CONTRACTS
from streamkit.checks.report import Report
from streamkit.cli.exits import fail
from streamkit.cli.inputs import PipelineName, read_pipeline
from streamkit.cli.servers import ModelName, Url, client_options
from streamkit.cli.terminal import console, plain, progress_bar, table


def check(
    url: Url = None,
    model: ModelName = None,
    runs: Annotated[int, typer.Option(min=1, max=1000, help="How often each contract is tried.")] = 5,
    json_file: Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Save it for `compare`.")] = None,
    max_tokens: Annotated[int, typer.Option(min=1, help="The limit for each step.")] = 1024,
    concurrency: Annotated[int, typer.Option(min=1, max=256, help="Requests at once.")] = 4,
    pipeline: PipelineName = None,
) -> None:
    """Hold a live model to six contracts, without and with the pipeline. Exits 1 if one fails with it."""
    stages, terminal = read_pipeline(pipeline), console()
    if json_file and (json_file.is_dir() or not json_file.parent.is_dir()):
        fail(f"Cannot write {json_file}: it must be a file in a folder that exists.")
    name, options = client_options(url, model)
    if url:
        terminal.print(
            plain(f"The server is reachable, accepts the request and serves {name.partition(':')[2]}.", "green")
        )
    checking = Check(name, runs)
    try:
        with progress_bar(runs * len(CONTRACTS), "Checking") as advance:
            anyio.run(partial(checking.run, concurrency, advance, stages, **options, max_tokens=max_tokens))
    except KeyboardInterrupt:
        _show(checking.report())
        terminal.print("Interrupted, so no report was saved.")
        raise typer.Exit(130) from None
    report = checking.report()
    _show(report)
    if json_file:
        try:
            json_file.write_bytes(msgspec.json.format(msgspec.json.encode(report)) + b"\n")
        except OSError as fault:
            fail(f"Cannot write {json_file}: {fault.strerror}.")
    raise typer.Exit(0 if all(case.passed == runs for case in report.cases) else 1)


def _show(report: Report) -> None:
    terminal = console()
    rows = [
        [
            case.name,
            f"{case.passed_without}/{case.runs}",
            plain(f"{case.passed}/{case.runs}", "green" if case.passed == case.runs else "red"),
            "\n".join(case.failures),
        ]
        for case in report.cases
    ]
    terminal.print(table(["Contract", "Without", "With streamkit", "What failed with it"], rows))
    if report.notices:
        terminal.print(table(["Repairs and notices", "Count"], list(report.notices.items())))
    for finding in report.diagnosis:
        terminal.print(plain(finding, "yellow"))
