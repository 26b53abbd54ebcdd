"""Runs a recording through a pipeline."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import anyio

from streamkit.drivers.pumps import pump, pump_sync
from streamkit.drivers.sources import AsyncSource, SyncSource
from streamkit.errors import StreamError
from streamkit.events import Event, Step
from streamkit.exchange.core import Exchange
from streamkit.limits import Limits
from streamkit.pipeline import Pipeline
from streamkit.request import Request
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.failures import http_error
from streamkit.wire.recording import Recording


class Outcome(NamedTuple):
    steps: dict[int, Step]
    """By choice. After an error, what had arrived."""
    error: StreamError | None
    envelope: Envelope


def outcome_of(exchange: Exchange) -> Outcome:
    steps = {choice: exchange.step(choice) for choice in sorted({0, *exchange.gate.transcripts})}
    return Outcome(steps, exchange.gate.error, exchange.intake.envelope)


def replay(recording: Recording, pipeline: Pipeline, reads: list[list[Event]] | None = None) -> Outcome:
    """The events of each read are added to `reads`."""

    def body() -> Iterator[bytes]:
        if not 200 <= recording.status < 300:
            raise http_error(recording.status, recording.body)
        yield from (recording.body[start:end] for start, end in pairwise((0, *recording.cuts, None)))
        if recording.connection_lost:
            raise ConnectionError("as recorded")

    return play(body(), recording, pipeline, [] if reads is None else reads)


def play(parts: Iterator[bytes], recording: Recording, pipeline: Pipeline, reads: list[list[Event]]) -> Outcome:
    """Run `parts` in the place of the recording's body."""
    exchange, answers = Exchange(Request(recording.request), pipeline, Limits()), iter(recording.regenerations)

    def answer() -> Iterator[bytes]:
        if (text := next(answers, None)) is None:
            raise StreamError("A replay has no server to ask.", kind="incomplete")
        yield text.encode()

    async def run() -> None:
        async for events in pump(exchange, AsyncSource(parts), lambda _: AsyncSource(answer())):
            reads.append(events)

    if pipeline.async_stages:
        anyio.run(run)
    else:
        for events in pump_sync(exchange, SyncSource(parts), lambda _: SyncSource(answer())):
            reads.append(events)
    return outcome_of(exchange)
