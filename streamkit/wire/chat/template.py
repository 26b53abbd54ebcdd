"""In mid-stream, a server's chunks mostly differ only in one string. So only that needs decoding."""

from collections.abc import Callable, MutableSequence
from typing import NamedTuple

import msgspec

from streamkit.events import Event, Extra
from streamkit.limits import Limits
from streamkit.wire.chat.token_ids import NO_IDS, decode_ids

Chunk = tuple[list[Event], bytes]
"""Events, and the framed chunk that says them and nothing else. It is empty if they must be written afresh."""

decode_text = msgspec.json.Decoder(str).decode
QUOTE = ord('"')
_LINE_FEED = ord("\n")
_IDS_KEY = NO_IDS.removesuffix(b"null")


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

    __slots__ = ("_frame_size", "can_leave", "event_for", "head", "largest", "tail")

    def __init__(self, head: bytes, tail: bytes, gap: Gap, limits: Limits) -> None:
        self.head, self.tail, self._frame_size = head, tail, len(head) + len(tail)
        self.event_for, self.can_leave, self.largest = gap.event_for, gap.can_leave, limits.event_size

    def read(self, data: bytes) -> Chunk | None:
        """None unless `data` is the same chunk with other text."""
        written = data.removeprefix(self.head).removesuffix(self.tail)  # quicker than `startswith` and a slice
        if not len(written) + self._frame_size == len(data) < self.largest:
            return None
        try:
            text = decode_text(written)
        except ValueError:
            return None
        if text and written[0] == written[-1] == QUOTE:  # a line break beside it would end the event
            return [self.event_for(text)], data if self.can_leave else b""
        return None


class IdsTemplate(ChunkTemplate):
    """For chunks with token ids. They are moved into `hidden`, or without it become an `Extra`."""

    __slots__ = ("_end", "_end_without_ids", "_hidden", "_most_hidden")

    def __init__(self, head: bytes, tail: bytes, gap: Gap, limits: Limits, hidden: MutableSequence[int] | None) -> None:
        """`tail` has no ids."""
        super().__init__(head, tail, gap, limits)
        self._end = tail.partition(NO_IDS)[2]
        self._end_without_ids = NO_IDS + self._end
        self._hidden, self._most_hidden = hidden, limits.held_size

    def read(self, data: bytes) -> Chunk | None:
        taken_apart = self.take_apart(data)
        if taken_apart is None:
            return None
        bare, ids = taken_apart
        chunk = ChunkTemplate.read(self, bare)
        if chunk is None:
            return None
        if self._hidden is not None:
            self._hidden.extend(ids)
            return chunk
        events = chunk[0]
        events.append(Extra(choice_fields={"token_ids": ids}, choice=events[0].choice))
        return events, data if self.can_leave else b""

    def take_apart(self, data: bytes) -> tuple[bytes, list[int]] | None:
        """The chunk as it would be without its ids, and those."""
        start, _, rest = data.rpartition(_IDS_KEY)
        listed = rest.removesuffix(self._end)
        if len(listed) + len(self._end) != len(rest) or len(data) >= self.largest or _LINE_FEED in listed:
            return None
        try:
            ids = decode_ids(listed)
        except ValueError:
            return None
        if not ids or len(self._hidden or ()) > self._most_hidden:
            return None
        return start + self._end_without_ids, ids

    def hide(self, ids: list[int]) -> None:
        assert self._hidden is not None
        self._hidden.extend(ids)
