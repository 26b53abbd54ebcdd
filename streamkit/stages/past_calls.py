"""The calls that a request's history has answered."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from streamkit.events import ToolCall
from streamkit.jsontext import Json, as_dict, as_list, as_str, canonical, dump, load_object
from streamkit.request import text_of


class PastCall(NamedTuple):
    name: str
    arguments: str
    result: Json

    def is_like(self, call: ToolCall) -> bool:
        if self.name != call.name:
            return False
        arguments = load_object(self.arguments or "{}")
        with suppress(RecursionError):
            # `==` is the quick test, but it takes true for 1.
            return arguments == call.arguments and canonical(arguments) == canonical(call.arguments)
        return False


def results_in_this_turn(call: ToolCall, messages: list[Json]) -> list[str]:
    """What the same call has given since the user last spoke."""
    turn = _since_last(messages, role="user")
    return [text_of(past.result) for past in _answered(turn) if past.is_like(call)]


def was_just_answered(call: ToolCall, messages: list[Json]) -> bool:
    """Whether the model's latest step made the same call, and got a result."""
    return any(past.is_like(call) for past in _answered(_since_last(messages, role="assistant")))


def _since_last(messages: list[Json], role: str) -> list[Json]:
    for place in reversed(range(len(messages))):
        if messages[place].get("role") == role:
            return messages[place:]
    return messages


def _answered(messages: list[Json]) -> Iterator[PastCall]:
    functions: dict[str, Json] = {}
    for message in messages:
        for call in map(as_dict, as_list(message.get("tool_calls"))):
            functions[as_str(call.get("id"))] = as_dict(call.get("function"))
        function = functions.get(as_str(message.get("tool_call_id")))
        if function and message.get("role") == "tool":
            arguments = function.get("arguments")
            if isinstance(arguments, dict):  # Some clients send them so, and several servers accept it.
                arguments = dump(arguments)
            yield PastCall(as_str(function.get("name")), as_str(arguments), message)
