"""Puts stored items in the place of what a request says of them."""

from typing import Any, NamedTuple

from streamkit.errors import StreamError
from streamkit.jsontext import Json, as_dict, as_str, dump_bytes
from streamkit.limits import MIB
from streamkit.storing.responses import StoredResponses
from streamkit.wire.responses.failures import item_not_found, previous_not_found
from streamkit.wire.responses.ids import ItemPlace, is_own_response, place_of
from streamkit.wire.responses.reader import input_items, kind_of

# A small request could otherwise name one large item a million times.
_LARGEST_REFERRED = 64 * MIB


class References(NamedTuple):
    """Those to streamkit's own responses. Any other is left in the request, since the server may know it."""

    previous_id: str | None
    places: dict[int, ItemPlace]
    """By the reference's index in the input."""

    @property
    def response_ids(self) -> set[str]:
        ids = {place.response_id for place in self.places.values()}
        return ids | {self.previous_id} if self.previous_id else ids


def references_in(body: Json) -> References:
    previous_id = as_str(body.get("previous_response_id"))
    places = {}
    for index, item in enumerate(input_items(body)):
        place = place_of(as_str(item.get("id"))) if kind_of(item) == "item_reference" else None
        if place:
            places[index] = place
    return References(previous_id if is_own_response(previous_id) else None, places)


def written_out(body: Json, references: References, responses: StoredResponses) -> Json:
    """The request as it would be with its whole history. Raises OpenAI's error for anything that is not there."""
    found = responses.get(references.response_ids)
    with_input = {place.response_id for place in references.places.values() if place.is_input}
    inputs = {name: responses.input_of(found[name]) for name in found.keys() & {*with_input, references.previous_id}}

    earlier: list[Any] = []
    if references.previous_id:
        previous_input = inputs.get(references.previous_id)
        if previous_input is None:
            raise previous_not_found(references.previous_id)
        earlier = previous_input + found[references.previous_id].response["output"]
        body = body | {"previous_response_id": None}

    items, size = list(input_items(body)), 0
    for index, place in references.places.items():
        listed = None
        if place.response_id in found:
            listed = inputs[place.response_id] if place.is_input else found[place.response_id].response["output"]
        if listed is None or place.index_in_list >= len(listed):
            raise item_not_found(items[index]["id"])
        items[index] = listed[place.index_in_list]
        size += len(dump_bytes(items[index]))
        if size > _LARGEST_REFERRED:
            cause = f"The items that the request refers to are larger than {_LARGEST_REFERRED // MIB} MiB."
            raise StreamError(cause, kind="limit", remedy="Refer to fewer.", status=400)
    is_malformed = not isinstance(body.get("input"), str | list | None)
    return body if is_malformed else body | {"input": earlier + _without_repeats(items, earlier)}


def _without_repeats(items: list[Any], earlier: list[Json]) -> list[Any]:
    """A client may name the previous response and send its output too. The model must not see each call twice."""
    known = {item["id"]: item for item in earlier if place_of(as_str(item.get("id")))}

    def is_repeat(item: Json) -> bool:
        original = known.get(as_str(item.get("id")))
        return original is not None and _says_no_more(item, original)

    return [item for item in items if not is_repeat(as_dict(item))]


def _says_no_more(copy: object, original: object) -> bool:
    """SDKs leave some fields of an item out, and add others as null."""
    if isinstance(copy, dict) and isinstance(original, dict):
        return all(value is None or _says_no_more(value, original.get(name)) for name, value in copy.items())
    if isinstance(copy, list) and isinstance(original, list):
        return len(copy) == len(original) and all(map(_says_no_more, copy, original))
    return copy == original
