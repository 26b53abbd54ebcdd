"""One key's responses, and the histories that they were made from.

A history is stored as a chain of segments, each with the items that it adds to the one before. A segment is named by
a digest of the whole history up to its end. So a request shares what earlier ones have stored, whether it names its
parent or sends everything again, and a conversation takes space linear in its length.
"""

import hmac
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from streamkit.jsontext import Json, dump_bytes
from streamkit.storing.records import Change, Records, store_failed

_VERSION = 1
# A segment lists this many of those before it, so that a chain is read in few round trips.
_ANCESTORS_LISTED = 32
# Segments also end at fixed places. Otherwise a client that ends each request with a passing note, which the next
# request lacks, would share nothing.
_MOST_ITEMS_IN_A_SEGMENT = 8


class Stored(NamedTuple):
    response: Json
    last_segment: str | None
    """Of its input. None if it had none."""


class _Segment(NamedTuple):
    name: str
    items: list[Any]


class StoredResponses:
    def __init__(self, records: Records, key: bytes) -> None:
        """Every record's name depends on the key. So no other key finds it, and the key itself is not stored."""
        self._records, self._key = records, key

    def get(self, response_ids: Iterable[str]) -> dict[str, Stored]:
        """Those that exist."""
        ids = {self._name_of(response_id): response_id for response_id in response_ids}
        found = {ids[name]: _unpacked(data) for name, data in self._records.read(list(ids)).items()}
        return {response_id: Stored(held["response"], held["last_segment"]) for response_id, held in found.items()}

    def input_of(self, stored: Stored) -> list[Any] | None:
        """None if any part of it is gone. A shorter history is never given."""
        if stored.last_segment is None:
            return []
        chain = self._chain(stored.last_segment, {})
        return None if chain is None else [item for segment in reversed(chain) for item in segment.items]

    def save(self, response: Json, items: list[Any], used_ids: Iterable[str] = ()) -> None:
        """`items` is its whole input, and `used_ids` are the responses that the request referred to."""
        prefixes = list(self._names_of_prefixes(items))
        shared, chain = self._longest_stored(prefixes)
        ancestors = [segment.name for segment in chain]
        change = Change(renewed=[*ancestors, *map(self._name_of, used_ids)])
        for start, end in _new_segments(shared, len(items)):
            name, ancestors = prefixes[end - 1], ancestors[:_ANCESTORS_LISTED]
            change.written[name] = _packed(ancestors=ancestors, items=items[start:end])
            if ancestors:
                change.holds.append((ancestors[0], name))
            ancestors = [name, *ancestors]
        name, last_segment = self._name_of(response["id"]), prefixes[-1] if prefixes else None
        change.written[name] = _packed(response=response, last_segment=last_segment)
        if last_segment:
            change.holds.append((last_segment, name))
        self._records.write(change)

    def delete(self, response_id: str) -> bool:
        """Its input goes too, as far as no other response needs it. False if there is no such response."""
        stored = self.get([response_id]).get(response_id)
        holder = self._name_of(response_id)
        if stored is None or not self._records.release(holder, holder):
            return False
        for segment in self._segments(stored.last_segment, {}):
            if segment is None or not self._records.release(segment.name, holder):
                break
            holder = segment.name
        return True

    def _name_of(self, response_id: str) -> str:
        return "response:" + hmac.digest(self._key, response_id.encode(), "sha256").hex()

    def _names_of_prefixes(self, items: list[Any]) -> Iterator[str]:
        digest = b""
        for item in items:
            digest = hmac.digest(self._key, digest + dump_bytes(item), "sha256")
            yield "segment:" + digest.hex()

    def _longest_stored(self, prefixes: list[str]) -> tuple[int, list[_Segment]]:
        """How many items are stored already, and their segments. Where one is gone, the history begins afresh."""
        found = self._records.read(prefixes)
        length = max((length for length, name in enumerate(prefixes, 1) if name in found), default=0)
        chain = self._chain(prefixes[length - 1], found) if length else None
        return (length, chain) if chain else (0, [])

    def _chain(self, last: str, at_hand: Mapping[str, bytes]) -> list[_Segment] | None:
        chain = []
        for segment in self._segments(last, at_hand):
            if segment is None:
                return None
            chain.append(segment)
        return chain

    def _segments(self, last: str | None, at_hand: Mapping[str, bytes]) -> Iterator[_Segment | None]:
        """From the last to the first. They end with None where one is gone."""
        coming = [last] if last else []
        while coming:
            name = coming[0]
            if name not in at_hand:
                at_hand = self._records.read(coming)
            if name not in at_hand:
                yield None
                return
            held = _unpacked(at_hand[name])
            yield _Segment(name, held["items"])
            coming = held["ancestors"]


def _new_segments(shared: int, length: int) -> Iterator[tuple[int, int]]:
    """Where each begins and ends, for the items that are not stored yet."""
    start = shared
    while start < length:
        next_fixed_place = start - start % _MOST_ITEMS_IN_A_SEGMENT + _MOST_ITEMS_IN_A_SEGMENT
        end = min(next_fixed_place, length)
        yield start, end
        start = end


def _packed(**fields: object) -> bytes:
    return zlib.compress(dump_bytes({"version": _VERSION, **fields}), level=1)


def _unpacked(data: bytes) -> Json:
    try:
        held: Json = json.loads(zlib.decompress(data))
    except (zlib.error, ValueError) as fault:
        raise store_failed("a record is damaged", "Send the whole history, with `store` set to false.") from fault
    if held["version"] > _VERSION:
        raise store_failed("a later streamkit has written a record", "Upgrade this one too, and retry.")
    return held
