"""Calls that come more than once: a server leaves the markup of a call that it parsed, or the model loops."""

from collections import deque
from itertools import groupby
from operator import itemgetter

from streamkit.events import ToolCall
from streamkit.jsontext import canonical
from streamkit.request import Tools

_LOOP, _LONGEST_CYCLE = 10, 100


def without_duplicates(calls: list[ToolCall], tools: Tools) -> list[ToolCall]:
    """A native call stands in for its copies from the text, in the earlier place."""
    if len({call.recovered for call in calls}) < 2:
        return calls
    keys = [identity_of(call, tools) for call in calls]
    native: dict[str, deque[int]] = {}
    for place, call in enumerate(calls):
        if not call.recovered:
            native.setdefault(keys[place], deque()).append(place)
    order: dict[int, None] = {}
    for place, call in enumerate(calls):
        if not call.recovered or keys[place] not in native:
            order.setdefault(place)
        elif same := native[keys[place]]:
            order.setdefault(same.popleft())
    return [calls[place] for place in order]


def split_loops(calls: list[ToolCall], tools: Tools) -> tuple[list[ToolCall], list[ToolCall]]:
    """The calls to deliver, and the further copies of a call or cycle that comes ten or more times in a row."""
    if len(calls) < _LOOP:
        return calls, []
    numbers: dict[str, int] = {}
    keys = [numbers.setdefault(identity_of(call, tools), len(numbers)) for call in calls]
    copies: set[int] = set()
    for period in range(1, min(len(calls) // _LOOP, _LONGEST_CYCLE) + 1):
        places = [place for place in range(len(calls)) if place not in copies]
        repeats = [keys[earlier] == keys[later] for earlier, later in zip(places, places[period:], strict=False)]
        for is_repeat, group in groupby(zip(repeats, places[period:], strict=True), key=itemgetter(0)):
            if is_repeat and len(run := [place for _, place in group]) >= period * (_LOOP - 1):
                copies.update(run)
    return [c for place, c in enumerate(calls) if place not in copies], [calls[place] for place in sorted(copies)]


def identity_of(call: ToolCall, tools: Tools) -> str:
    try:
        return canonical([tools.resolve(call.name) or call.name, call.arguments])
    except RecursionError:  # RepairArguments names the limit
        return call.id
