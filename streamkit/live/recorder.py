"""Sends one request, and keeps both what the server sent and what streamkit made of it."""

from collections.abc import Iterator

import httpx
import msgspec

from streamkit.drivers.pumps import pump_sync
from streamkit.drivers.replay import Outcome, replay
from streamkit.drivers.sources import SyncSource
from streamkit.exchange.core import Exchange
from streamkit.jsontext import Json
from streamkit.limits import Limits
from streamkit.pipeline import Pipeline
from streamkit.request import Request
from streamkit.wire.recording import Recording


def record(client: httpx.Client, body: Json, pipeline: Pipeline) -> tuple[Recording, Outcome]:
    """Raises httpx's error if no response begins."""
    first = _fetch(client, body)
    answers: list[str] = []

    def ask(body: Json) -> SyncSource:
        def parts() -> Iterator[bytes]:
            answers.append((answer := _fetch(client, body).body).decode(errors="replace"))
            yield answer

        return SyncSource(parts())

    if first.status == 200 and not first.connection_lost:
        # A first run finds the regenerations that the replay will need.
        exchange = Exchange(Request(body), Pipeline(*pipeline.stages), Limits())
        list(pump_sync(exchange, SyncSource([first.body]), ask))
    recording = msgspec.structs.replace(first, regenerations=tuple(answers))
    return recording, replay(recording, pipeline)


def _fetch(client: httpx.Client, body: Json) -> Recording:
    data, is_lost = bytearray(), False
    with client.stream("POST", "chat/completions", json=body) as response:
        try:
            for part in response.iter_bytes():
                data += part
                if len(data) > Limits().held_size:
                    break
        except httpx.TransportError:
            is_lost = True
    return Recording(body=bytes(data), status=response.status_code, request=body, connection_lost=is_lost)
