"""From events back to the wire."""

import time
from itertools import groupby

from streamkit.errors import Failure
from streamkit.events import Event, Extra, Finish, Text
from streamkit.exchange.intake import Untouched
from streamkit.jsontext import Json, dump_bytes
from streamkit.wire.chat.encode import Encoder
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.failures import error_body
from streamkit.wire.framing import DONE, framed

HEARTBEAT_SECONDS = 5.0

_DONE = framed(DONE)


class Writer:
    """Takes the events of each read, even when there are none, since silence is what calls for a heartbeat."""

    def __init__(self, envelope: Envelope, model: str) -> None:
        self._encoder = Encoder(envelope, model)
        self._last_write = time.monotonic()

    def note_write(self) -> None:
        self._last_write = time.monotonic()

    def chunks(self, events: list[Event]) -> list[Json]:
        chunks = self._encode(events)
        if chunks:
            self.note_write()
        elif time.monotonic() - self._last_write >= HEARTBEAT_SECONDS:
            # A comment would not do: LangChain's timeout counts only chunks.
            return self.chunks([Extra()])
        return chunks

    def sse(self, events: list[Event]) -> bytes:
        if len(events) == 1 and type(only := events[0]) is Text:  # what a stage has held for a moment
            self.note_write()
            return self._encoder.text_event(only)
        parts: list[bytes] = []
        for is_untouched, group in groupby(events, lambda event: type(event) is Untouched):
            run = list(group)
            parts += map(self._pass, run) if is_untouched else map(_event, self.chunks(run))
        if not events:
            parts += map(_event, self.chunks([]))
        elif isinstance(last := events[-1], Finish | Failure):
            parts += [framed(error_body(last.error)), _DONE] if isinstance(last, Failure) else [_DONE]
        return b"".join(parts)

    def _pass(self, event: Event) -> bytes:
        assert isinstance(event, Untouched)
        self._encoder.note_passed(event.data)
        self.note_write()
        return event.data

    def _encode(self, events: list[Event]) -> list[Json]:
        if events and isinstance(events[-1], Finish | Failure):
            return self._encoder.chunks(events) + self._encoder.last_chunks(events)
        return self._encoder.chunks(events)


def _event(chunk: Json) -> bytes:
    return framed(dump_bytes(chunk))
