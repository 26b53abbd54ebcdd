"""In mid-stream, a server's chunks mostly differ only in their text. So only that needs decoding."""

import msgspec

from streamkit.events import Event, Reasoning, Text
from streamkit.wire.chat.token_ids import NO_IDS, decode_ids

_decode_text = msgspec.json.Decoder(str).decode


class ChunkTemplate:
    """The bytes around the text of a read that was one plain chunk."""

    __slots__ = ("_choice", "_head", "_kind", "_largest", "_tail", "_text")

    def __init__(self, head: bytes, tail: bytes, like: Text | Reasoning, largest: int) -> None:
        self._head, self._tail, self._largest = head + b'"', b'"' + tail, largest
        self._kind, self._choice = type(like), like.choice
        self._text = slice(len(head), -len(tail))

    def read(self, data: bytes) -> tuple[Event, bytes] | None:
        """The event, and the bytes that say it. None unless `data` is the same chunk with other text."""
        if data.startswith(self._head) and data.endswith(self._tail) and len(data) < self._largest:
            try:
                if text := _decode_text(data[self._text]):
                    return self._kind(text, choice=self._choice), data
            except ValueError:
                pass
        return None


class IdsTemplate:
    """A `ChunkTemplate` for chunks whose token ids are to be taken out."""

    __slots__ = ("_choice", "_end", "_head", "_ids", "_kind", "_largest", "_middle", "_tail")

    def __init__(self, head: bytes, tail: bytes, like: Text | Reasoning, largest: int, ids: list[int]) -> None:
        middle, _, self._end = tail.partition(NO_IDS)
        self._head, self._middle, self._tail = head, middle + NO_IDS.removesuffix(b"null"), tail
        self._kind, self._choice, self._largest, self._ids = type(like), like.choice, largest, ids

    def read(self, data: bytes) -> tuple[Event, bytes] | None:
        if data.startswith(self._head) and data.endswith(self._end) and len(data) < self._largest:
            written, _, ids = data[len(self._head) : -len(self._end)].rpartition(self._middle)
            try:
                if text := _decode_text(written):
                    self._ids += decode_ids(ids)
                    return self._kind(text, choice=self._choice), self._head + written + self._tail
            except ValueError:
                pass
        return None


def around_text(data: bytes, event: Event, reasoning_fields: tuple[str, ...]) -> tuple[bytes, bytes] | None:
    """What stands before and after an event's text in its chunk, if there is only one such place."""
    if not isinstance(event, Text | Reasoning):
        return None
    name, *mirrors = ("content",) if isinstance(event, Text) else reasoning_fields
    key = b'"%b":' % name.encode()
    head, found, tail = data.partition(key + msgspec.json.encode(event.text))
    return (head + key, tail) if found and not mirrors and data.count(key) == 1 else None
