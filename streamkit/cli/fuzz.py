"""`streamkit fuzz`."""

import re
import secrets
import shlex
from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated

import typer

from streamkit.cli.exits import fail
from streamkit.cli.fuzz_live import fuzz_live
from streamkit.cli.inputs import PipelineName, StageNames, pipeline_options, read_pipeline, read_recording, read_request
from streamkit.cli.outputs import make_folder
from streamkit.cli.servers import ModelName
from streamkit.cli.terminal import console, plain, progress, table
from streamkit.testing.checking import Campaign, generated
from streamkit.testing.fuzzing.chooser import Chooser
from streamkit.testing.fuzzing.laws import Breach
from streamkit.testing.fuzzing.mutations import mutations
from streamkit.testing.fuzzing.scenario import Scenario

_OUTCOMES = ("untouched", "repaired", "clear error", "wrong")
_MOST_FINDINGS = 5
_ALWAYS_THOROUGH_UP_TO = 20_000


def fuzz(
    recordings: Annotated[list[Path] | None, typer.Argument(help="Mutate these instead of generating streams.")] = None,
    examples: Annotated[
        int | None, typer.Option(min=1, help="How many streams: by default 2,000, or 28 from a live model.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Repeat an earlier run.")] = None,
    pipeline: PipelineName = None,
    stage: StageNames = None,
    skip: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A law or fault that does not apply.")] = None,
    request: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The request of recordings that lack one.")
    ] = None,
    save_to: Annotated[Path, typer.Option(metavar="FOLDER", help="Where recordings go.")] = Path("streamkit-fuzz"),
    url: Annotated[str | None, typer.Option(help="Provoke the live server at this base URL.")] = None,
    model: ModelName = None,
    concurrency: Annotated[int, typer.Option(min=1, max=64, help="Live requests at once.")] = 4,
) -> None:
    """Test a pipeline on damaged streams, or find out how a live model breaks. Exits 1 on a broken law."""
    stages, seed = read_pipeline(pipeline, stage), secrets.randbelow(10**6) if seed is None else seed
    if url:
        if recordings:
            fail("Give recordings or --url, not both.")
        return fuzz_live(url, model, stages, save_to, requests=examples or 28, concurrency=concurrency, seed=seed)
    if model:
        fail("--model needs --url.")
    try:
        campaign = generated(stages, skip or ())
    except ValueError as fault:
        fail(str(fault))
    if recordings:
        body = read_request(request) if request else None
        originals = [read_recording(path, body) for path in recordings]
        campaign = Campaign(stages, mutations(originals, stages), skip or ())
    raise typer.Exit(_run(campaign, examples or 2000, seed, save_to, pipeline_options(pipeline, stage)))


def _run(campaign: Campaign, examples: int, seed: int, folder: Path, replay_options: list[str]) -> int:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    first_failures: dict[str, tuple[Chooser, Scenario, Breach]] = {}
    runs = campaign.run(seed, examples, thorough_every=1 if examples <= _ALWAYS_THOROUGH_UP_TO else 10)
    for chooser, drawn, verdict in progress(runs, examples, "Fuzzing"):
        counts[drawn.fault][verdict.outcome] += 1
        if verdict.breach:
            first_failures.setdefault(drawn.fault, (chooser, drawn, verdict.breach))
    terminal, total = console(), sum(counts.values(), Counter())
    rows = [[fault, *(counts[fault][outcome] for outcome in _OUTCOMES)] for fault in sorted(counts)]
    terminal.print(table(["Fault", *map(str.capitalize, _OUTCOMES)], rows))
    verdict_line = f"{total['wrong']:,} broke a law" if first_failures else "no law was broken"
    terminal.print(
        plain(f"{total.total():,} streams with --seed {seed}: {verdict_line}.", "red" if first_failures else "green")
    )
    for fault, failure in list(first_failures.items())[:_MOST_FINDINGS]:
        broken = campaign.shrunk(*failure)
        path = make_folder(folder) / f"{seed}-{'-'.join(re.findall('[a-z0-9]+', fault))}.sse"
        path.write_bytes(broken.scenario.recording.to_bytes())
        terminal.print(plain(f"\n{broken}"))
        terminal.print(plain(shlex.join(["streamkit", "replay", str(path), *replay_options]), "cyan"), soft_wrap=True)
    return 1 if first_failures else 0
