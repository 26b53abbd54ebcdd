"""Takes vLLM's token ids out of a response whose client did not ask for them."""

import re
from collections.abc import MutableSequence
from typing import Annotated

import msgspec

# Inside a JSON string the key's closing quote would be escaped, so only a real field matches.
_FIELD = re.compile(rb'"(prompt_)?token_ids":\s*(\[[\d,\s]*+\])')
_PROMPT_IDS = b'"prompt_token_ids":['
NO_IDS = b'"token_ids":null'

decode_ids = msgspec.json.Decoder(list[Annotated[int, msgspec.Meta(ge=0, lt=10**9)]]).decode


def without_ids(data: bytes, taken: MutableSequence[int] | None = None) -> bytes:
    """`data` as the server would have sent it unasked. The ids of the generated tokens are added to `taken`."""

    def null(field: re.Match[bytes]) -> bytes:
        if taken is not None and not field[1]:
            taken.extend(map(int, re.findall(rb"\d{1,9}", field[2])))
        return b'"prompt_token_ids":null' if field[1] else NO_IDS

    return _FIELD.sub(null, data)


class PromptIdsFilter:
    """Empties the list of the prompt's ids as it arrives. It may have a megabyte, which framing would copy often.

    This only saves time, so it looks at the response's first line alone, and `without_ids` does the rest.
    """

    def __init__(self) -> None:
        self._is_inside = self._is_done = False

    def filtered(self, data: bytes) -> bytes:
        if self._is_done:
            return data
        start = 0
        if not self._is_inside:
            found, line_end = data.find(_PROMPT_IDS), data.find(b"\n")
            if found < 0 or 0 <= line_end < found:
                self._is_done = line_end >= 0
                return data
            start, self._is_inside = found + len(_PROMPT_IDS), True
        end = data.find(b"]", start)
        self._is_done = end >= 0
        return data[:start] + data[end:] if self._is_done else data[:start]
