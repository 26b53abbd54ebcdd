"""From events back to the wire."""

import time

from streamkit.events import Event, Extra, Failure, Finish
from streamkit.exchange.intake import Untouched
from streamkit.jsontext import Json, dump_bytes
from streamkit.wire.encode import Encoder
from streamkit.wire.envelope import Envelope
from streamkit.wire.failures import error_body

HEARTBEAT_SECONDS = 5.0


class Writer:
    """Takes the events of each read, even when there are none, since silence is what calls for a heartbeat."""

    def __init__(self, envelope: Envelope, model: str) -> None:
        self._encoder = Encoder(envelope, model)
        self._last_write = time.monotonic()

    def chunks(self, events: list[Event]) -> list[Json]:
        chunks = self._encode(events)
        if chunks:
            self._last_write = time.monotonic()
        elif time.monotonic() - self._last_write >= HEARTBEAT_SECONDS:
            # A comment would not do: LangChain's timeout counts only chunks.
            return self.chunks([Extra()])
        return chunks

    def sse(self, events: list[Event]) -> bytes:
        payloads: list[bytes] = []
        start = 0
        for index, event in enumerate(events):
            if type(event) is Untouched:
                if index > start:
                    payloads += map(dump_bytes, self._encode(events[start:index]))
                self._encoder.note_passed(event.payload)
                payloads.append(event.payload)
                self._last_write, start = time.monotonic(), index + 1
        if start < len(events) or not events:
            payloads += map(dump_bytes, self.chunks(events[start:]))
            if events and isinstance(last := events[-1], Finish | Failure):
                payloads += [error_body(last.error), b"[DONE]"] if isinstance(last, Failure) else [b"[DONE]"]
        return b"data: %b\n\n" % b"\n\ndata: ".join(payloads) if payloads else b""

    def _encode(self, events: list[Event]) -> list[Json]:
        if events and isinstance(events[-1], Finish | Failure):
            return self._encoder.chunks(events) + self._encoder.last_chunks(events)
        return self._encoder.chunks(events)
