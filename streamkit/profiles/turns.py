"""History rules about whose turn it is: calls and results that do not pair up, and a user who speaks twice."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from streamkit.jsontext import Json, as_dict, as_list, as_str
from streamkit.profiles.base import Profile

_NO_RESULT = "No result was recorded for this call. It is not known whether it ran."


class _Round(NamedTuple):
    """A message, and the tool results that follow it at once."""

    opening: list[Json]
    """The message; or nothing, if the history begins with results."""
    results: list[Json]

    def unpaired(self) -> tuple[list[str], list[int]]:
        """The ids of the calls that have no result, and the places of the results that have no call."""
        calls = [as_str(as_dict(call).get("id")) for m in self.opening for call in as_list(m.get("tool_calls"))]
        ids = [as_str(result.get("tool_call_id")) for result in self.results]
        if calls == ids:
            return [], []
        places = {call_id: place for place, call_id in reversed(list(enumerate(ids)))}
        paired = [places.pop(call_id, None) for call_id in calls]
        calls = [call_id for call_id, place in zip(calls, paired, strict=True) if place is None]
        strays = sorted(set(range(len(ids))).difference(paired))
        # Many templates pair by order, so a result whose id is missing or wrong may well be a call's.
        return calls[len(strays) :], strays[len(calls) :]


def _rounds(messages: list[Json]) -> list[_Round]:
    rounds = [_Round([], [])]
    for message in messages:
        if message.get("role") == "tool":
            rounds[-1].results.append(message)
        else:
            rounds.append(_Round([message], []))
    return rounds


def no_result_without_a_call(messages: list[Json], _: Profile) -> Iterator[Json]:
    """No call is made up for such a result. It becomes a user message, marked as a tool's words."""
    for each in _rounds(messages):
        yield from each.opening
        if each.results:
            strays = dict.fromkeys(each.unpaired()[1])
            yield from (result for place, result in enumerate(each.results) if place not in strays)
            for place in strays:
                content = _joined(["<tool_response>", each.results[place].get("content"), "</tool_response>"], "\n")
                yield {"role": "user", "content": content}


def no_call_without_a_result(messages: list[Json], _: Profile) -> Iterator[Json]:
    """The call stays, since it may have run. The last step is left alone: its results are still the caller's to add."""
    *past, last = _rounds(messages)
    for each in past:
        yield from each.opening + each.results
        for call_id in each.unpaired()[0]:
            yield {"role": "tool", "tool_call_id": call_id, "content": _NO_RESULT}
    yield from last.opening + last.results


def no_two_user_messages(messages: list[Json], _: Profile) -> Iterator[Json]:
    """They are joined by an empty line, as Ollama and Mistral's tokenizer join them."""
    for is_user, group in groupby(messages, lambda message: message.get("role") == "user"):
        run = list(group)
        if is_user and len(run) > 1:
            yield run[0] | {"content": _joined([message.get("content") for message in run], "\n\n")}
        else:
            yield from run


def _joined(contents: list[object], separator: str) -> str | list[Json]:
    if not any(isinstance(content, list) for content in contents):
        return separator.join(map(as_str, contents))
    return [
        part
        for content in filter(None, contents)
        for part in (content if isinstance(content, list) else [{"type": "text", "text": content}])
    ]
