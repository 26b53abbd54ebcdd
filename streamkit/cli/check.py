"""`streamkit check`."""

from pathlib import Path
from typing import Annotated

import typer

from streamkit.cli.inputs import PipelineName, StageNames, read_pipeline
from streamkit.cli.outputs import left_unwritten, require_writable, write_json
from streamkit.cli.running import after_trials
from streamkit.cli.servers import ModelName, Url, client_options
from streamkit.cli.terminal import console, plain, table, warn
from streamkit.limits import Limits
from streamkit.live.checking.check import Check
from streamkit.live.report import CaseReport


def check(
    url: Url = None,
    model: ModelName = None,
    runs: Annotated[int, typer.Option(min=1, max=1000, help="How often each contract is tried.")] = 5,
    json_file: Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Save it for `compare`.")] = None,
    max_tokens: Annotated[int, typer.Option(min=1, help="The limit for each step.")] = 1024,
    concurrency: Annotated[int, typer.Option(min=1, max=256, help="Requests at once.")] = 4,
    pipeline: PipelineName = None,
    stage: StageNames = None,
    idle_timeout: Annotated[float, typer.Option(min=0.1, help="Seconds to wait for a silent server.")] = 300,
) -> None:
    """Hold a live model to six contracts, without and with the pipeline. Exits 1 if one fails with it."""
    stages, terminal = read_pipeline(pipeline, stage), console()
    require_writable(json_file)
    name, options = client_options(url, model)
    if url:
        terminal.print(plain(f"The server is reachable, and lists {name.partition(':')[2]}.", "green"))
    checking = Check(name, runs, stages, **options, max_tokens=max_tokens, limits=Limits(idle_timeout=idle_timeout))
    with after_trials(checking.runner, concurrency, "Checking"):
        report = checking.report()
        if not checking.runner.ended:
            warn(left_unwritten(json_file))
        elif json_file:
            write_json(json_file, report)
        _show(report)
    raise typer.Exit(0 if all(case.passed == runs for case in report.cases) and not report.shortfall else 1)


def _show(report: CaseReport) -> None:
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
    if report.plain_responses:
        shared = f"{report.shared_responses} of {report.plain_responses} answers"
        luck = "The others were sampled twice, so their difference may be chance."
        if report.shared_responses == report.plain_responses:
            luck = "So luck has no part in the difference."
        terminal.print(plain(f"{shared} were judged both without and with streamkit. {luck}"))
    if report.notices:
        terminal.print(table(["Repairs and notices", "Count"], list(report.notices.items())))
    if report.remedies:
        needed = [[each.name, each.request, each.change, each.cure] for each in report.remedies]
        terminal.print(table(["Remedy that the server needs", "For", "What streamkit does", "Lasting cure"], needed))
    elif report.are_remedies_complete:
        terminal.print(plain("None of the requests that were tried needs a remedy on this server."))
    warn(report.warnings)
