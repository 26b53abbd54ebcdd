"""Sends one request, and keeps both what the server sent and what streamkit made of it."""

from contextlib import suppress

import httpx
import msgspec

from streamkit.drivers.pumps import pump_sync
from streamkit.drivers.replay import Outcome, replay
from streamkit.drivers.sources import SyncSource
from streamkit.errors import StreamError
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.sends import Send
from streamkit.exchange.setup import Setup
from streamkit.jsontext import Json
from streamkit.limits import Limits
from streamkit.pipeline import Pipeline
from streamkit.request import Request
from streamkit.wire.recording import Recording


def record(client: httpx.Client, body: Json, pipeline: Pipeline) -> tuple[Recording, Outcome]:
    """Raises httpx's error if no response begins."""
    first = _fetch(client, body)
    answers: dict[str, list[str]] = {"chat/completions": [], "detokenize": []}

    def send(wanted: Send) -> SyncSource:
        if wanted.is_first:
            return SyncSource([first.body])
        answers[wanted.route].append("")
        answer = _fetch(client, wanted.request.body, wanted.path(f"{client.base_url}chat/completions")).body
        answers[wanted.route][-1] = answer.decode(errors="replace")
        return SyncSource([answer])

    if first.status == 200 and not first.connection_lost:
        # A first run finds the further requests that the replay will need.
        stages, limits = Pipeline(*pipeline.stages), Limits(restart_wait=0)
        setup = Setup(stages, limits, is_sent=True, trusts_raw_text=True, remedies=())
        with suppress(StreamError):
            list(pump_sync(Exchange(Request(body), setup), send))
    recording = msgspec.structs.replace(
        first, regenerations=tuple(answers["chat/completions"]), raw_texts=tuple(answers["detokenize"])
    )
    return recording, replay(recording, pipeline)


def _fetch(client: httpx.Client, body: Json, url: str = "chat/completions") -> Recording:
    data, is_lost = bytearray(), False
    with client.stream("POST", url, json=body) as response:
        try:
            for part in response.iter_bytes():
                data += part
                if len(data) > Limits().held_size:
                    break
        except httpx.TransportError:
            is_lost = True
    return Recording(body=bytes(data), status=response.status_code, request=body, connection_lost=is_lost)
