"""`streamkit fuzz --url`."""

from pathlib import Path

import httpx

from streamkit.cli.exits import fail
from streamkit.cli.outputs import make_folder
from streamkit.cli.servers import connect
from streamkit.cli.terminal import console, plain, progress, table
from streamkit.live.live_fuzz import FATES, Findings, provoke
from streamkit.live.server import unreachable
from streamkit.pipeline import Pipeline
from streamkit.providers.keys import without_key


def fuzz_live(
    url: str, model: str | None, pipeline: Pipeline, folder: Path, *, requests: int, concurrency: int, seed: int
) -> None:
    server, findings = connect(url, model), Findings()
    make_folder(folder)
    try:
        with httpx.Client(**server.http_options()) as client:
            streams = provoke(client, server, pipeline, folder, requests=requests, concurrency=concurrency, seed=seed)
            for path, recording, outcome in progress(streams, requests, "Provoking"):
                if not findings.streams and 400 <= recording.status < 500:
                    fail(without_key(str(outcome.error), server.key))
                findings.add(path, recording, outcome)
    except httpx.TransportError as fault:
        if findings.streams:
            _show(findings, folder, seed)
        fail(unreachable(fault))
    _show(findings, folder, seed)
    if findings.refused.total() == findings.streams:
        fail("No request was answered. Look in the server's log.")


def _show(findings: Findings, folder: Path, seed: int) -> None:
    terminal = console()
    rows = [[symptom, fates.total(), *(fates[fate] for fate in FATES)] for symptom, fates in findings.fates.items()]
    terminal.print(table(["Fault", "Without streamkit", "Mended", "Clear error", "Left"], rows))
    refusals = "".join(f", {count} got HTTP {status}" for status, count in findings.refused.items())
    summary = f"Of {findings.streams} streams with --seed {seed}, {findings.sound} had no fault{refusals}."
    terminal.print(plain(f"{summary} They are recorded in {folder}."))
    if not findings.markup:
        return terminal.print("No unknown markup was left in the text.")
    rows = [[markup, len(paths), paths[0].name] for markup, paths in findings.markup.items()]
    terminal.print(table(["Markup that no dialect knows", "Streams", "First in"], rows))
