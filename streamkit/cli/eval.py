"""`streamkit eval`."""

from pathlib import Path
from typing import Annotated

import typer

from streamkit.cli.exits import fail
from streamkit.cli.inputs import load, read_text
from streamkit.cli.outputs import left_unwritten, require_writable, write, write_json
from streamkit.cli.running import Dollars, Tokens, after_trials, budget_of
from streamkit.cli.servers import Url, client_options
from streamkit.cli.terminal import console, table, warn
from streamkit.client.client import Client
from streamkit.live.evaluation.running import Evaluation
from streamkit.live.evaluation.sets import read_set
from streamkit.live.evaluation.tables import as_html, tables
from streamkit.live.report import CaseReport
from streamkit.providers import PROVIDERS


def eval(
    cases: Annotated[
        Path, typer.Argument(metavar="SET", help="Conversations with what is expected, as JSON Lines or CSV.")
    ],
    agent: Annotated[str, typer.Option(metavar="MODULE:NAME", help="An Agent, or a function from a Client to one.")],
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="PROVIDER:MODEL, or a model at --url. Repeat it.")
    ] = None,
    prompt: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Other instructions. Repeat it.")] = None,
    runs: Annotated[int, typer.Option(min=1, max=1000, help="How often each case is tried.")] = 3,
    url: Url = None,
    json_file: Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Save it for `compare`.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Save it as a page.")] = None,
    tokens: Tokens = None,
    dollars: Dollars = None,
    max_tokens: Annotated[int, typer.Option(min=1, help="The limit for each step.")] = 2048,
    concurrency: Annotated[int, typer.Option(min=1, max=256, help="Runs at once.")] = 2,
) -> None:
    """Try your own agent and cases on several models and wordings. Exits 1 if runs are missing."""
    require_writable(json_file, html, inputs=[cases, *(prompt or ())])
    try:
        chosen, prompts = read_set(cases, lambda line: warn([line])), _wordings(prompt or [])
        clients = _clients(model or [""], url, max_tokens)
        evaluation = Evaluation(chosen, load(agent), clients, prompts, runs, budget_of(tokens, dollars, concurrency))
    except ValueError as fault:
        fail(str(fault))
    with after_trials(evaluation.runner, concurrency, "Evaluating"):
        _save_and_show(report := evaluation.report(), json_file, html)
    raise typer.Exit(1 if report.shortfall else 0)


def _clients(models: list[str], url: str | None, max_tokens: int) -> dict[str, Client]:
    """`url` is for the models named without a provider, or else for those of the one local server that is named.

    It is never for a hosted provider's, whose key must not go there.
    """
    prefixes = {given: prefix if (prefix := given.partition(":")[0]) in PROVIDERS else "" for given in models}
    local = {prefix for prefix in prefixes.values() if prefix and not PROVIDERS[prefix].is_hosted}
    at_url = next(iter(local)) if len(local) == 1 and all(prefixes.values()) else ""
    clients = {}
    for given, prefix in prefixes.items():
        if url and prefix == at_url:
            name, options = client_options(url, (given.partition(":")[2] if prefix else given) or None)
        else:
            name, options = client_options(None, given or None)
            if url and (prefix in local or at_url not in prefixes.values()):
                warn([f"{given} is asked at its provider's own address, not at --url."])
        clients[given or name] = Client(given if prefix else name, **options, max_tokens=max_tokens)
    return clients


def _save_and_show(report: CaseReport, json_file: Path | None, html: Path | None) -> None:
    """In that order, since the terminal may be gone."""
    if not report.variants:
        warn([*report.warnings, *left_unwritten(json_file, html)])
        return
    if json_file:
        write_json(json_file, report)
    if html:
        write(html, as_html(report))
    for each in tables(report):
        console().print(table(*each))
    warn(report.warnings)


def _wordings(paths: list[Path]) -> dict[str, str]:
    """By the files' names, or by their paths where two names are the same."""
    is_distinct = len({path.name for path in paths}) == len(set(paths))
    return {path.name if is_distinct else str(path): read_text(path).replace("\r\n", "\n").strip() for path in paths}
