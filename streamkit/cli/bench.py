"""`streamkit bench`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from streamkit.cli.exits import fail
from streamkit.cli.outputs import require_writable, write, write_json
from streamkit.cli.servers import ModelName, connect
from streamkit.cli.terminal import console, plain, progress, table
from streamkit.live.bench.report import as_html, notes, tables
from streamkit.live.bench.results import summarise
from streamkit.live.bench.scripted import scripted_server
from streamkit.live.bench.waves import Bench
from streamkit.live.server import Unusable


def bench(
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="The server's base URL. Without it, a scripted server answers."),
    ] = None,
    model: ModelName = None,
    json_file: Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Write the figures here.")] = None,
    html_file: Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Write a report with plots.")] = None,
    requests: Annotated[
        int, typer.Option(min=1, metavar="N", help="Prose requests, and as many for calls, per way and concurrency.")
    ] = 16,
    concurrency: Annotated[
        list[int] | None,
        typer.Option(min=1, max=1000, metavar="N", show_default="1, 4 and 16", help="Streams at once. Repeatable."),
    ] = None,
    max_tokens: Annotated[int, typer.Option(min=1, metavar="N", help="The most tokens in an answer.")] = 256,
    proxy: Annotated[str | None, typer.Option(metavar="URL", help="A proxy before that server, to time too.")] = None,
) -> None:
    """Measure a server's latency and throughput, directly and through streamkit.

    The API key comes from STREAMKIT_API_KEY. Exits 1 if one way has no sample.
    """
    if url is None and (model is not None or proxy is not None):
        fail(f"{'--proxy' if model is None else '--model'} needs --url.")
    require_writable(json_file, html_file)
    try:
        with scripted_server() if url is None else nullcontext(connect(url, model)) as server:
            run = Bench(server, max_tokens, None if proxy is None else connect(proxy, server.model))
            run.warm_up()
            plan = run.plan(requests, concurrency or (1, 4, 16))
            waves = list(progress(run.run(plan), len(plan), "Measuring"))
    except Unusable as fault:
        fail(str(fault))
    report, terminal = summarise(run, waves, is_complete=len(waves) == len(plan)), console()
    for headings, rows in tables(report):
        terminal.print(table(headings, rows))
    for note in notes(report):
        terminal.print(plain(note), soft_wrap=True)
    if json_file:
        write_json(json_file, report)
    if html_file:
        write(html_file, as_html(report))
    if not report.is_complete:
        raise typer.Exit(130)
    if report.unmeasured_ways:
        raise typer.Exit(1)
