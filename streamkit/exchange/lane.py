"""A lane for plain text: chunks that differ from the last only in their words, and that no stage would change.

Each stage says beforehand which text it would let pass. Such chunks leave at once, and the stages get their text
later, as one event, before they get anything else. That is only another cut of the same stream, so nothing shows it.
"""

from collections.abc import Callable, Sequence
from typing import Any

from streamkit.dialects.scanner import Watch
from streamkit.events import Event
from streamkit.pipeline.stage import Passage
from streamkit.wire.chat.template import QUOTE, ChunkTemplate, IdsTemplate, decode_text

Deliver = Callable[[list[Event], bytes], Sequence[Any]]
"""Takes events that may leave, and their chunk's own bytes if no stage has changed them."""
Forward = Callable[[bytes], Sequence[Any]]
"""Takes a chunk that leaves as it came, where the result needs no events."""

_NO_WATCH = Watch("", lambda *_: None, lambda *_: None)


class Lane:
    """It is as short as it is because a proxy runs `read` for nearly every chunk, and on cold caches."""

    __slots__ = (
        "_context_size", "_deliver", "_exact", "_forward", "_frame_size", "_head", "_longest", "_rough", "_tail",
        "_template", "_text",
    )  # fmt: skip

    def __init__(self, template: ChunkTemplate, passage: Passage, deliver: Deliver, forward: Forward | None) -> None:
        self._template, self._head, self._tail = template, template.head, template.tail
        self._frame_size = len(template.head) + len(template.tail)
        self._deliver, self._forward = deliver, forward if template.can_leave else None
        self._text, self._rough, self._exact = passage.watch or _NO_WATCH
        self._context_size = len(self._text)
        # JSON takes up to 12 bytes for a character, so no chunk in the lane can be over the limit for events.
        self._longest = self._context_size + min(passage.size, (template.largest - self._frame_size) // 13)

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
        if self._forward:
            return self._forward(data)
        return self._deliver([self._template.event_for(piece)], data if self._template.can_leave else b"")

    def passed(self) -> Event | None:
        """All that has left through the lane, which the stages have yet to see."""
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


def lane_for(template: ChunkTemplate, passage: Passage, deliver: Deliver, forward: Forward | None) -> Lane:
    return (IdsLane if isinstance(template, IdsTemplate) else Lane)(template, passage, deliver, forward)
