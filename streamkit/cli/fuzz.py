"""`streamkit fuzz`."""

import random
import re
import secrets
import shlex
from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated

import typer

from streamkit.cli.exits import fail
from streamkit.cli.fuzz_live import fuzz_live
from streamkit.cli.inputs import (
    FieldName,
    PipelineName,
    RequestFile,
    StageNames,
    pipeline_options,
    read_pipeline,
    read_request,
)
from streamkit.cli.outputs import make_folder
from streamkit.cli.servers import ModelName
from streamkit.cli.terminal import console, plain, progress, table, warn
from streamkit.drivers.replay import replay
from streamkit.pipeline import Pipeline
from streamkit.privacy import write_private
from streamkit.survey.logs import Logs
from streamkit.survey.samples import Sample, Unreadable
from streamkit.survey.tools import with_assumed_tools
from streamkit.testing.checking import Campaign, generated
from streamkit.testing.fuzzing.chooser import Chooser
from streamkit.testing.fuzzing.laws import Breach, Leeway
from streamkit.testing.fuzzing.mutations import mutations
from streamkit.testing.fuzzing.scenario import Scenario
from streamkit.wire.recording import Recording

_OUTCOMES = ("untouched", "repaired", "clear error", "wrong")
_MOST_FINDINGS, _MOST_SEEDS = 5, 1000
_ALWAYS_THOROUGH_UP_TO = 20_000


def fuzz(
    recordings: Annotated[list[Path] | None, typer.Argument(help="Mutate these: anything that `survey` reads.")] = None,
    examples: Annotated[
        int | None, typer.Option(min=1, help="How many streams: by default 2,000, or 28 from a live model.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Repeat an earlier run.")] = None,
    pipeline: PipelineName = None,
    stage: StageNames = None,
    skip: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A law or fault that does not apply.")] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option(metavar="PART", help="What your stage changes: text, reasoning, calls or extras."),
    ] = None,
    word: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="A string that your stage acts on.")] = None,
    request: RequestFile = None,
    field: FieldName = None,
    save_to: Annotated[Path, typer.Option(metavar="FOLDER", help="Where recordings go.")] = Path("streamkit-fuzz"),
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Provoke the live server at this base URL.")
    ] = None,
    model: ModelName = None,
    concurrency: Annotated[int, typer.Option(min=1, max=64, help="Live requests at once.")] = 4,
) -> None:
    """Test a pipeline on damaged streams, or find out how a live model breaks.

    Exits 1 on a broken law, and 2 on input that it cannot use.
    """
    stages, seed = read_pipeline(pipeline, stage), secrets.randbelow(10**6) if seed is None else seed
    if not recordings and (request or field):
        warn(["--request and --field apply only to files, and none was given, so they are ignored."], stderr=True)
    if url:
        if recordings:
            fail("Give recordings or --url, not both.")
        return fuzz_live(url, model, stages, save_to, requests=examples or 28, concurrency=concurrency, seed=seed)
    if model:
        fail("--model needs --url.")
    try:
        campaign = generated(stages, leeway := Leeway(skip or (), changes or (), word or ()))
    except ValueError as fault:
        fail(str(fault))
    options = pipeline_options(pipeline, stage)
    if recordings:
        samples = _samples(Logs(recordings, read_request(request) if request else None, field, save_to), seed)
        originals = [_original(sample, stages, save_to / f"{seed}-as-it-stands.sse", options) for sample in samples]
        campaign = Campaign(stages, mutations(originals, stages), leeway)
    raise typer.Exit(_run(campaign, examples or 2000, seed, save_to, options))


def _samples(logs: Logs, seed: int) -> list[Sample]:
    """Of a long log, an even sample."""
    kept: list[Sample] = []
    below = random.Random(seed).randrange
    for count, entry in enumerate(logs, 1):
        if isinstance(entry, Unreadable):
            fail(str(entry))
        if count <= _MOST_SEEDS:
            kept.append(entry)
        elif (place := below(count)) < _MOST_SEEDS:
            kept[place] = entry
    if not kept:
        fail("Those files hold no output. Give saved exchanges or logs, or no file at all.")
    warn(logs.warnings, stderr=True)
    if not all(sample.knows_tools for sample in kept):
        warn(["Without --request, each output is run with the tools that it plainly calls."], stderr=True)
    return kept


def _original(sample: Sample, pipeline: Pipeline, path: Path, replay_options: list[str]) -> Recording:
    """A stage that raises on an undamaged output ends the run, since its mutations would have no truth."""
    recording = sample.recording
    try:
        recording = recording if sample.knows_tools else with_assumed_tools(recording, pipeline)
        replay(recording, pipeline)
    except Exception as crash:
        _show_finding(f"A stage raised {crash!r} on {sample.source}, as it stands.", recording, path, replay_options)
        raise typer.Exit(1) from crash
    return recording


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
    if first_failures:
        ending, colour = f"{total['wrong']:,} broke a law", "red"
    elif total.total() < examples:
        ending, colour = f"interrupted before the other {examples - total.total():,}", "yellow"
    else:
        ending, colour = "no law was broken", "green"
    terminal.print(plain(f"{total.total():,} streams with --seed {seed}: {ending}.", colour))
    for fault, failure in list(first_failures.items())[:_MOST_FINDINGS]:
        broken = campaign.shrunk(*failure)
        path = folder / f"{seed}-{'-'.join(re.findall('[a-z0-9]+', fault))}.sse"
        option, value = broken.option
        finding = f"\n{broken.finding} If a stage means to do this, pass --{option} {shlex.quote(value)}."
        _show_finding(finding, broken.scenario.recording, path, replay_options)
    return 1 if first_failures or total.total() < examples else 0


def _show_finding(finding: str, recording: Recording, path: Path, replay_options: list[str]) -> None:
    terminal = console()
    terminal.print(plain(finding))
    make_folder(path.parent)
    write_private(path, recording.to_bytes())
    terminal.print(plain(shlex.join(["streamkit", "replay", str(path), *replay_options]), "cyan"), soft_wrap=True)
