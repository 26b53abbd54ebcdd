"""Runs a recording through a pipeline."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import anyio

from streamkit.drivers.old_recordings import as_second_try
from streamkit.drivers.pumps import pump, pump_sync
from streamkit.drivers.sources import AsyncSource, SyncSource
from streamkit.errors import StreamError
from streamkit.events import Event, Step
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.outputs import Output
from streamkit.exchange.sends import Send
from streamkit.exchange.setup import Setup
from streamkit.fitting import REMEDIES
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
    request = Request(recording.request)
    if recording.raw_texts:  # Perhaps only a second try asked for the ids.
        request = Request(request.body | {"return_token_ids": True})
    has_server = bool(recording.regenerations or recording.raw_texts)
    # A recording has no clock and no options. But what it holds was asked for, and so was allowed.
    limits, output = Limits(second_tries=max(len(recording.regenerations), 1)), _Reads(reads)
    was_fitted = recording.status >= 400 and bool(recording.regenerations)
    remedies = REMEDIES if was_fitted else ()
    setup = Setup(pipeline, limits, is_sent=True, has_server=has_server, trusts_raw_text=True, remedies=remedies)
    output.has_begun = bool(recording.regenerations) and not was_fitted
    exchange = Exchange(request, setup)
    exchange.write_to(output)
    answers = {"chat/completions": iter(recording.regenerations), "detokenize": iter(recording.raw_texts)}
    unread = [parts]

    def answer(send: Send) -> Iterable[bytes]:
        if send.is_first and unread:  # A fitted request counts as the first one too.
            return unread.pop()
        if recording.has_bare_arguments and send.route == "chat/completions":
            first_try = exchange.standing_draft
            if first_try and first_try.fault and first_try.fault.kind == "broken_arguments":
                return [as_second_try(first_try.calls, answers[send.route])]
        text = next(answers[send.route], None)
        if text is None:
            remedy = "Record the exchange again, with this pipeline."
            raise StreamError("The recording holds no further answer.", kind="incomplete", remedy=remedy)
        return [text.encode()]

    async def answer_async(send: Send) -> AsyncSource:
        return AsyncSource(answer(send))

    async def run() -> None:
        async for _ in pump(exchange, answer_async):
            pass

    if pipeline.async_stages:
        anyio.run(run)
    else:
        deque(pump_sync(exchange, lambda send: SyncSource(answer(send))), maxlen=0)
    return Outcome({choice: exchange.step(choice) for choice in exchange.choices}, exchange.error, exchange.envelope)


class _Reads(Output[None]):
    def __init__(self, reads: list[list[Event]]) -> None:
        self._reads = reads

    def write(self, events: list[Event], original: bytes) -> Sequence[None]:
        self._reads.append(events)
        return ()

    def end(self, events: list[Event]) -> Iterable[None]:
        return self.write(events, b"")
