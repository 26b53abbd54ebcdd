"""Takes vLLM's token ids out of a response whose client did not ask for them."""

import re
from collections.abc import MutableSequence
from typing import Annotated

import msgspec

# Inside a JSON string the key's closing quote would be escaped, so only a real field matches.
_FIELD = re.compile(rb'"(prompt_)?token_ids":\s*(\[[\d,\s]*+\])')
NO_IDS = b'"token_ids":null'

decode_ids = msgspec.json.Decoder(list[Annotated[int, msgspec.Meta(ge=0, lt=10**9)]]).decode


def without_ids(data: bytes, taken: MutableSequence[int] | None = None) -> bytes:
    """`data` as the server would have sent it unasked. The ids of the generated tokens are added to `taken`."""

    def null(field: re.Match[bytes]) -> bytes:
        if taken is not None and not field[1]:
            taken.extend(map(int, re.findall(rb"\d{1,9}", field[2])))
        return b'"prompt_token_ids":null' if field[1] else NO_IDS

    return _FIELD.sub(null, data)
