"""A lane for plain text: chunks that differ from the last only in their words, and that no stage would change.

Each stage says beforehand which text it would let pass. Such chunks leave at once, and the stages get their text
later, as one event, before they get anything else. That is only another cut of the same stream, so nothing shows it.
"""

from collections.abc import Sequence
from time import monotonic
from typing import Any

from streamkit.dialects.scanner import Watch
from streamkit.events import Event
from streamkit.exchange.outputs import Output
from streamkit.pipeline.stage import Passage
from streamkit.wire.chat.template import QUOTE, ChunkTemplate, IdsTemplate, decode_text

_NO_WATCH = Watch("", lambda *_: None, lambda *_: None)
_MOST_BYTES_FOR_A_CHARACTER = 16  # JSON's longest escape has 12, and the string's quotes need room too.


class Lane:
    """A proxy runs `read` for nearly every chunk, so that repeats the template's few lines to save a call."""

    __slots__ = (
        "_context_size", "_exact", "_frame_size", "_head", "_longest", "_rough", "_tail", "_template",
        "_text", "_write", "clock",
    )  # fmt: skip

    def __init__(self, template: ChunkTemplate, passage: Passage, output: Output[Any]) -> None:
        self.clock = output.clock_for_forwarding() if template.can_leave else None
        """With it, a chunk leaves as it came and only the time is noted. Without it, its event is written."""
        self._write = output.write
        self._template, self._head, self._tail = template, template.head, template.tail
        self._frame_size = len(template.head) + len(template.tail)
        self._text, self._rough, self._exact = passage.watch or _NO_WATCH
        self._context_size = len(self._text)
        most_in_an_event = (template.largest - self._frame_size) // _MOST_BYTES_FOR_A_CHARACTER
        self._longest = self._context_size + min(passage.size, most_in_an_event)

    def read(self, data: bytes) -> Sequence[Any] | None:
        """None for a read that must go the ordinary way. It is then unread."""
        written = data.removeprefix(self._head).removesuffix(self._tail)
        if len(written) + self._frame_size != len(data):
            return None
        try:
            piece = decode_text(written)
        except ValueError:
            return None
        text = self._text + piece
        if not piece or len(text) > self._longest or not written[0] == written[-1] == QUOTE:
            return None
        if self._rough(text, len(self._text) - 1) and self._exact(text, len(self._text)):
            return None
        self._text = text
        if self.clock is not None:
            self.clock.last_write = monotonic()
            return (data,)
        return self._write([self._template.event_for(piece)], data if self._template.can_leave else b"")

    def close(self) -> Event | None:
        """Take no more, and give all that has left through the lane, which the stages and the gate have yet to see."""
        self._longest = 0
        text = self._text[self._context_size :]
        return self._template.event_for(text) if text else None


class IdsLane(Lane):
    """For chunks with token ids that the client is not to see."""

    __slots__ = ()

    _template: IdsTemplate

    def read(self, data: bytes) -> Sequence[Any] | None:
        taken_apart = self._template.take_apart(data)
        if taken_apart is None:
            return None
        chunk, ids = taken_apart
        items = Lane.read(self, chunk)
        if items is not None:
            self._template.hide(ids)
        return items


def lane_for(template: ChunkTemplate, passage: Passage, output: Output[Any]) -> Lane:
    return (IdsLane if isinstance(template, IdsTemplate) else Lane)(template, passage, output)
