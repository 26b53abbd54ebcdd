"""Calls that come twice because a server has left the markup of a call that it also parsed."""

from collections import deque

from streamkit.events import ToolCall
from streamkit.jsontext import canonical
from streamkit.request import Tools


def without_duplicates(calls: list[ToolCall], tools: Tools) -> list[ToolCall]:
    """A native call stands in for its copies from the text, in the earlier place."""
    if len({call.recovered for call in calls}) < 2:
        return calls
    keys = [identity_of(call, tools) for call in calls]
    native: dict[str, deque[int]] = {}
    for place, call in enumerate(calls):
        if not call.recovered:
            native.setdefault(keys[place], deque()).append(place)
    order: dict[int, None] = {}  # A dict is a set that keeps its order.
    for place, call in enumerate(calls):
        if not call.recovered or keys[place] not in native:
            order.setdefault(place)
        elif native[keys[place]]:
            order.setdefault(native[keys[place]].popleft())
    return [calls[place] for place in order]


def identity_of(call: ToolCall, tools: Tools) -> str:
    """A key that calls share if they name the same tool with the same values."""
    try:
        return canonical([tools.resolve(call.name) or call.name, call.arguments])
    except RecursionError:  # RepairArguments names the limit.
        return call.id
