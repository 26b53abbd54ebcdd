"""In mid-stream, a server's chunks mostly differ only in their text. So only that needs decoding."""

import msgspec

from streamkit.events import Event, Text

_decode_text = msgspec.json.Decoder(str).decode


class ChunkTemplate:
    """The bytes around the text of a read that was one plain chunk, with the text's quotes."""

    __slots__ = ("_choice", "_head", "_largest", "_tail", "_text")

    def __init__(self, head: bytes, tail: bytes, choice: int, largest: int) -> None:
        self._head, self._tail, self._choice, self._largest = head, tail, choice, largest
        self._text = slice(len(head) - 1, 1 - len(tail))

    def read(self, data: bytes) -> Text | None:
        """None unless `data` is the same chunk with other text."""
        if data.startswith(self._head) and data.endswith(self._tail) and len(data) < self._largest:
            try:
                if text := _decode_text(data[self._text]):
                    return Text(text, choice=self._choice)
            except ValueError:
                pass
        return None


def template_of(data: bytes, event: Event, largest: int) -> ChunkTemplate | None:
    if type(event) is not Text or data.count(b'"content"') != 1:
        return None
    head, found, tail = data.partition(b'"content":' + msgspec.json.encode(event.text))
    return ChunkTemplate(head + b'"content":"', b'"' + tail, event.choice, largest) if found else None
