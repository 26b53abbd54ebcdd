"""In mid-stream, a server's chunks mostly differ only in one string. So only that needs decoding."""

from collections.abc import Callable, MutableSequence
from typing import NamedTuple

import msgspec

from streamkit.events import Event, Extra
from streamkit.limits import Limits
from streamkit.wire.chat.token_ids import NO_IDS, decode_ids

Chunk = tuple[list[Event], bytes]
"""Events, and the framed chunk that says them and nothing else. It is empty if they must be written afresh."""

_decode_text = msgspec.json.Decoder(str).decode
_QUOTE = ord('"')


class Gap(NamedTuple):
    """The string that varies: a piece of the answer, of the reasoning or of a call's arguments."""

    field: str
    text: str
    """What stood there last."""
    event_for: Callable[[str], Event]
    can_leave: bool
    """Whether the chunk may go to the client as it is."""

    def around(self, data: bytes) -> tuple[bytes, bytes] | None:
        """What stands before and after it in its chunk, if there is only one such place."""
        key = b'"%b":' % self.field.encode()
        head, found, tail = data.partition(key + msgspec.json.encode(self.text))
        return (head + key, tail) if found and data.count(key) == 1 else None


class ChunkTemplate:
    """The bytes around the gap of a read that was one plain chunk."""

    __slots__ = ("_can_leave", "_event_for", "_frame_size", "_head", "_largest", "_tail")

    def __init__(self, head: bytes, tail: bytes, gap: Gap, limits: Limits) -> None:
        self._head, self._tail, self._frame_size = head, tail, len(head) + len(tail)
        self._event_for, self._can_leave, self._largest = gap.event_for, gap.can_leave, limits.event_size

    def read(self, data: bytes) -> Chunk | None:
        """None unless `data` is the same chunk with other text."""
        written = data.removeprefix(self._head).removesuffix(self._tail)  # quicker than `startswith` and a slice
        if not len(written) + self._frame_size == len(data) < self._largest:
            return None
        try:
            text = _decode_text(written)
        except ValueError:
            return None
        if text and written[0] == written[-1] == _QUOTE:  # a line break beside it would end the event
            return [self._event_for(text)], data if self._can_leave else b""
        return None


class IdsTemplate:
    """A `ChunkTemplate` for chunks with token ids. They are moved into `hidden`, or without it become an `Extra`."""

    __slots__ = ("_can_leave", "_end", "_event_for", "_frame_size", "_head", "_hidden", "_limits", "_middle", "_tail")

    def __init__(self, head: bytes, tail: bytes, gap: Gap, limits: Limits, hidden: MutableSequence[int] | None) -> None:
        """`tail` has no ids."""
        middle, _, self._end = tail.partition(NO_IDS)
        self._head, self._middle, self._tail = head, middle + NO_IDS.removesuffix(b"null"), tail
        self._frame_size = len(head) + len(self._end)
        self._event_for, self._can_leave, self._limits, self._hidden = gap.event_for, gap.can_leave, limits, hidden

    def read(self, data: bytes) -> Chunk | None:
        inside = data.removeprefix(self._head).removesuffix(self._end)
        if not len(inside) + self._frame_size == len(data) < self._limits.event_size:
            return None
        written, _, listed = inside.rpartition(self._middle)
        try:
            text, ids = _decode_text(written), decode_ids(listed)
        except ValueError:
            return None
        if not (text and ids) or len(self._hidden or ()) > self._limits.held_size:
            return None
        events = [event := self._event_for(text)]
        if self._hidden is None:
            events.append(Extra(choice_fields={"token_ids": ids}, choice=event.choice))
        else:
            self._hidden.extend(ids)
            data = self._head + written + self._tail
        return events, data if self._can_leave else b""
