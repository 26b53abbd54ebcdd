"""Runs a recording through a pipeline."""

from collections.abc import Iterator
from typing import NamedTuple

import anyio

from streamkit.drivers.pumps import pump, pump_sync
from streamkit.drivers.sources import AsyncSource, SyncSource
from streamkit.errors import StreamError
from streamkit.exchange.core import Exchange
from streamkit.limits import Limits
from streamkit.pipeline import Pipeline
from streamkit.request import Request
from streamkit.step import Step
from streamkit.wire.failures import http_error
from streamkit.wire.recording import Recording


class Outcome(NamedTuple):
    steps: dict[int, Step]
    """By choice. After an error, what had arrived."""
    error: StreamError | None


def replay(recording: Recording, pipeline: Pipeline) -> Outcome:
    exchange, answers = Exchange(Request(recording.request), pipeline, Limits()), iter(recording.regenerations)

    def body() -> Iterator[bytes]:
        if not 200 <= recording.status < 300:
            raise http_error(recording.status, recording.body)
        yield recording.body
        if recording.connection_lost:
            raise ConnectionError("as recorded")

    def answer() -> Iterator[bytes]:
        if (text := next(answers, None)) is None:
            raise StreamError("A replay has no server to ask.", kind="incomplete")
        yield text.encode()

    async def run() -> None:
        async for _ in pump(exchange, AsyncSource(body()), lambda _: AsyncSource(answer())):
            pass

    if pipeline._async_stages:
        anyio.run(run)
    else:
        list(pump_sync(exchange, SyncSource(body()), lambda _: SyncSource(answer())))
    return Outcome({choice: exchange.step(choice) for choice in sorted(exchange.gate.transcripts)}, exchange.gate.error)
