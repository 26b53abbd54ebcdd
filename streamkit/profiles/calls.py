"""Rewrites of a history's past calls and their results. Profiles and remedies share them."""

import hashlib
import json
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from streamkit.jsontext import Json, as_dict, as_list, as_str, dump, load_object
from streamkit.profiles.turns import joined
from streamkit.request import text_of

_NINE_CHARACTERS = re.compile(r"[A-Za-z0-9]{9}")
_read_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_NO_RESULT = "No result was recorded for this call. It is not known whether it ran."


class Round(NamedTuple):
    """A message, and the tool results that follow it at once."""

    opening: list[Json]
    """The message; or nothing, if the history begins with results."""
    results: list[Json]

    @property
    def calls(self) -> list[Json]:
        return [call for message in self.opening for call in calls_of(message)]

    def answered(self) -> list[int | None]:
        """For each result, the place of the call that it answers, or None if there is no call left for it."""
        call_ids = [as_str(call.get("id")) for call in self.calls]
        result_ids = [as_str(result.get("tool_call_id")) for result in self.results]
        if call_ids == result_ids:
            return list(range(len(call_ids)))
        waiting: defaultdict[str, deque[int]] = defaultdict(deque)
        for place, call_id in enumerate(call_ids):
            waiting[call_id].append(place)
        by_id = [waiting[call_id].popleft() if waiting[call_id] else None for call_id in result_ids]
        # Many templates pair by order, so a result whose id is missing or wrong may well be a call's.
        left_over = iter(sorted(place for places in waiting.values() for place in places))
        return [next(left_over, None) if place is None else place for place in by_id]


def rounds(messages: list[Json]) -> list[Round]:
    found = [Round([], [])]
    for message in messages:
        if message.get("role") == "tool":
            found[-1].results.append(message)
        else:
            found.append(Round([message], []))
    return found


def calls_of(message: Json) -> list[Json]:
    return [as_dict(call) for call in as_list(message.get("tool_calls"))]


def with_each_call(message: Json, change: Callable[[Json], Json]) -> Json:
    calls = calls_of(message)
    if not calls:
        return message
    return message | {"tool_calls": [change(call) for call in calls]}


def valid_arguments(messages: list[Json]) -> Iterator[Json]:
    """Broken arguments are wrapped and never completed, so the model still sees what it wrote."""

    def made_valid(call: Json) -> Json:
        function = as_dict(call.get("function"))
        written = function.get("arguments")
        if not isinstance(written, str) or load_object(written) is not None:
            return call
        return call | {"function": function | {"arguments": dump(_as_object(written))}}

    for message in messages:
        is_sound = "tool_calls" not in message or all(map(_has_plainly_valid_arguments, calls_of(message)))
        yield message if is_sound else with_each_call(message, made_valid)


def _has_plainly_valid_arguments(call: Json) -> bool:
    """Every past call of every request comes here, so this only checks the syntax, and builds no values."""
    try:
        _read_members(call["function"]["arguments"])
    except (LookupError, TypeError, ValueError, RecursionError, msgspec.DecodeError):
        return False
    return True


def _as_object(arguments: object) -> Json:
    if not isinstance(arguments, str):
        return as_dict(arguments)
    if not arguments.strip():
        return {}
    members = load_object(arguments)
    return {"INVALID_JSON": arguments} if members is None else members


def distinct_ids(messages: list[Json]) -> Iterator[Json]:
    return _renumbered(messages, is_allowed=bool)


def nine_character_ids(messages: list[Json]) -> Iterator[Json]:
    return _renumbered(messages, is_allowed=_NINE_CHARACTERS.fullmatch)


def _renumbered(messages: list[Json], is_allowed: Callable[[str], object]) -> Iterator[Json]:
    """A new id depends on the whole old one and on the calls before it, so a longer history keeps its prefix."""
    used: set[str] = set()

    def renumber(call: Json) -> Json:
        call_id = as_str(call.get("id"))
        while not is_allowed(call_id) or call_id in used:
            call_id = hashlib.sha256(f"{call_id}/{len(used)}".encode(errors="replace")).hexdigest()[:9]
        used.add(call_id)
        return call | {"id": call_id}

    for each in rounds(messages):
        opening = [with_each_call(message, renumber) for message in each.opening]
        yield from opening
        if not each.results:
            continue
        calls = Round(opening, []).calls
        for result, place in zip(each.results, each.answered(), strict=True):
            yield result if place is None else result | {"tool_call_id": calls[place]["id"]}


def no_result_without_a_call(messages: list[Json]) -> Iterator[Json]:
    """No call is made up for such a result. It becomes a user message, marked as a tool's words."""
    for each in rounds(messages):
        yield from each.opening
        if not each.results:
            continue
        strays = []
        for result, place in zip(each.results, each.answered(), strict=True):
            if place is None:
                strays.append({"role": "user", "content": result_as_text(result)})
            else:
                yield result
        yield from strays


def result_as_text(result: Json, opener: str = "<tool_response>") -> str | list[Json]:
    return joined([opener, result.get("content"), "</tool_response>"], "\n")


def no_call_without_a_result(messages: list[Json]) -> Iterator[Json]:
    """The call stays, since it may have run."""
    for each in rounds(messages):
        yield from each.opening + each.results
        calls = each.calls
        if len(calls) <= len(each.results):
            continue
        answered = set(each.answered())
        for place, call in enumerate(calls):
            if place not in answered:
                yield {"role": "tool", "tool_call_id": as_str(call.get("id")), "content": _NO_RESULT}


def no_past_call_without_a_result(messages: list[Json]) -> Iterator[Json]:
    """The last step is left alone: its results are still the caller's to add."""
    last = rounds(messages)[-1]
    last_step = last.opening + last.results
    yield from no_call_without_a_result(messages[: len(messages) - len(last_step)])
    yield from last_step


def calls_in_the_text(messages: list[Json]) -> Iterator[Json]:
    """As Hermes JSON. The field goes, or a template that does show calls would show each twice."""
    for message in messages:
        calls = calls_of(message)
        if not calls:
            yield message
            continue
        lines = [text_of(message).rstrip(), *map(_call_as_text, calls)]
        others = {key: value for key, value in message.items() if key != "tool_calls"}
        yield others | {"content": "\n".join(filter(None, lines))}


def _call_as_text(call: Json) -> str:
    function = as_dict(call.get("function"))
    fields = {"name": function.get("name"), "arguments": _as_object(function.get("arguments"))}
    return f"<tool_call>\n{json.dumps(fields, ensure_ascii=False)}\n</tool_call>"
