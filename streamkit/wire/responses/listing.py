"""A page of a stored response's input items."""

from collections.abc import Mapping
from typing import Any

from streamkit.jsontext import Json
from streamkit.wire.responses.failures import item_not_found
from streamkit.wire.responses.ids import ItemPlace
from streamkit.wire.responses.reader import kind_of
from streamkit.wire.translation.requests import refusal

_LIMITS = {str(number): number for number in range(1, 101)}


def page_of(response_id: str, items: list[Any], query: Mapping[str, str]) -> Json:
    """`query` may have `order`, `limit` and `after`."""
    order, limit = query.get("order", "desc"), _LIMITS.get(query.get("limit", "20"))
    if order not in ("asc", "desc") or limit is None:
        raise refusal("`order` must be `asc` or `desc`, and `limit` a number from 1 to 100.")
    listed = _with_ids(response_id, items)
    if order == "desc":
        listed.reverse()
    if "after" in query:
        ids = [item["id"] for item in listed]
        if query["after"] not in ids:
            raise item_not_found(query["after"], param="after")
        listed = listed[ids.index(query["after"]) + 1 :]
    data = [_in_full(item) for item in listed[:limit]]
    first_id, last_id = (data[0]["id"], data[-1]["id"]) if data else (None, None)
    return {"object": "list", "data": data, "first_id": first_id, "last_id": last_id, "has_more": len(listed) > limit}


def _with_ids(response_id: str, items: list[Json]) -> list[Json]:
    """An id that came twice would make a client that pages go round for ever."""
    listed: dict[str, Json] = {}
    for index, item in enumerate(items):
        item_id = item.get("id")
        if not (item_id and isinstance(item_id, str)) or item_id in listed:
            prefix = "msg" if kind_of(item) == "message" else "item"
            item_id = ItemPlace(response_id, index, is_input=True).item_id(prefix)
        listed[item_id] = item | {"id": item_id}
    return list(listed.values())


def _in_full(item: Json) -> Json:
    item = {"status": "completed"} | item | {"type": kind_of(item)}
    if item["type"] != "message" or not isinstance(item["content"], str):
        return item
    part = {"type": "output_text", "annotations": []} if item["role"] == "assistant" else {"type": "input_text"}
    return item | {"content": [part | {"text": item["content"]}]}
