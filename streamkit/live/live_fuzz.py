"""Provokes a live model, and counts its faults without and with streamkit."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from multiprocessing.pool import ThreadPool
from pathlib import Path

import httpx

from streamkit.drivers.replay import Outcome
from streamkit.live.provocations import provocations
from streamkit.live.recorder import record
from streamkit.live.server import Server
from streamkit.live.symptoms import SYMPTOMS, as_plain, symptoms, unknown_markup
from streamkit.pipeline import Pipeline
from streamkit.privacy import write_private
from streamkit.request import Request
from streamkit.wire.chat.plain import PlainChoice, read_plainly
from streamkit.wire.recording import Recording

FATES = ("mended", "clear error", "left")


@dataclass
class Findings:
    streams: int = 0
    sound: int = 0
    refused: Counter[int] = field(default_factory=Counter)
    """How many requests got each HTTP status other than 200."""
    fates: dict[str, Counter[str]] = field(default_factory=lambda: {symptom: Counter() for symptom in SYMPTOMS})
    """For each fault that a plain client got, what became of it with streamkit."""
    markup: dict[str, list[Path]] = field(default_factory=dict)
    """Markup that no dialect knows, with the recordings that hold it."""

    def add(self, path: Path, recording: Recording, outcome: Outcome) -> None:
        self.streams += 1
        if recording.status != 200:
            self.refused[recording.status] += 1
            return
        request, plain = Request(recording.request), read_plainly(recording)
        before = set() if plain.error else set(symptoms(request, plain.choices.get(0, PlainChoice())))
        after = set() if outcome.error else set(symptoms(request, as_plain(outcome)))
        self.sound += not (before or plain.error)
        for symptom in before:
            self.fates[symptom]["clear error" if outcome.error else "left" if symptom in after else "mended"] += 1
        for markup in unknown_markup(request, outcome.steps[0].text):
            self.markup.setdefault(markup, []).append(path)


def provoke(
    client: httpx.Client,
    server: Server,
    pipeline: Pipeline,
    folder: Path,
    *,
    requests: int,
    concurrency: int,
    seed: int,
) -> Iterator[tuple[Path, Recording, Outcome]]:
    """Each stream is saved as it ends. A regeneration is one more request."""
    tasks = list(islice(provocations(server.model, seed), requests))
    # Its threads are daemons, so Ctrl-C does not wait for a server that hangs.
    with ThreadPool(concurrency) as pool:
        results = pool.imap(lambda task: record(client, task[1] | server.without_thinking, pipeline), tasks)
        for number, ((name, _), (recording, outcome)) in enumerate(zip(tasks, results, strict=True), 1):
            path = folder / f"live-{number:03}-{name.replace(' ', '-')}.sse"
            write_private(path, recording.to_bytes())
            yield path, recording, outcome
