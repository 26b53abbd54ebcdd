"""The ids of streamkit's own responses. An item's id holds that of its response, so a store needs no index of items."""

import re
import secrets
from typing import NamedTuple

# No vendor's id has these two letters after its prefix, since they are no hexadecimal digits.
_RESPONSE = re.compile(r"resp_(sk[0-9a-f]{24})")
_ITEM = re.compile(r"[a-z]+_(sk[0-9a-f]{24})([io])([0-9]{1,9})")


class ItemPlace(NamedTuple):
    response_id: str
    index_in_list: int
    is_input: bool = False

    def item_id(self, prefix: str) -> str:
        side = "i" if self.is_input else "o"
        return f"{prefix}_{self.response_id.removeprefix('resp_')}{side}{self.index_in_list}"


def new_response_id() -> str:
    return f"resp_sk{secrets.token_hex(12)}"


def is_own_response(response_id: str) -> bool:
    return bool(_RESPONSE.fullmatch(response_id))


def place_of(item_id: str) -> ItemPlace | None:
    """None for an id that streamkit did not make."""
    found = _ITEM.fullmatch(item_id)
    return ItemPlace(f"resp_{found[1]}", int(found[3]), found[2] == "i") if found else None
