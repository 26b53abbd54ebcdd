"""Rewrites a history so that a model's server accepts it. The same history always gives the same bytes."""

import hashlib
import json
import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from streamkit.events import Notice
from streamkit.jsontext import Json, as_dict, as_list, as_str, dump, load_object
from streamkit.profiles import turns
from streamkit.profiles.base import Profile
from streamkit.request import SYSTEM_ROLES, text_of

_NINE = re.compile(r"[A-Za-z0-9]{9}")


class Rule(NamedTuple):
    """One way to rewrite a history, and the words for its notice."""

    apply: Callable[[list[Json], Profile], Iterator[Json]]
    change: str


def mended(messages: list[Json], profile: Profile) -> tuple[list[Json], list[Notice]]:
    """The history to send, and a notice for each rule that changed it. With no notice it is the list that came."""
    notices = []
    for rule in (_FOR_EVERY_MODEL, *(RULES[name] for name in profile.history_rules)):
        if (rewritten := list(rule.apply(messages, profile))) != messages:
            messages = rewritten
            notices.append(Notice("history", f"The history was changed to suit the model: {rule.change}."))
    return messages, notices


def _calls(message: Json) -> list[Json]:
    return [as_dict(call) for call in as_list(message.get("tool_calls"))]


def _with_calls(message: Json, change: Callable[[Json], Json]) -> Json:
    return message | {"tool_calls": list(map(change, calls))} if (calls := _calls(message)) else message


def _valid_arguments(messages: list[Json], _: Profile) -> Iterator[Json]:
    """Ollama and llama.cpp refuse broken arguments on every later turn, and vLLM silently empties them."""

    def valid(call: Json) -> Json:
        written = as_dict(call.get("function")).get("arguments")
        if not isinstance(written, str) or load_object(written) is not None:
            return call
        return call | {"function": call["function"] | {"arguments": dump({"INVALID_JSON": written} if written else {})}}

    return (_with_calls(message, valid) for message in messages)


def _one_leading_system_message(messages: list[Json], _: Profile) -> Iterator[Json]:
    prompts = [message for message in messages if message.get("role") in SYSTEM_ROLES]
    if [prompt["role"] for prompt in prompts] == ["system"]:  # its parts and other fields stay
        yield from prompts
    elif prompts:
        yield {"role": "system", "content": "\n\n".join(map(text_of, prompts))}
    yield from (message for message in messages if message.get("role") not in SYSTEM_ROLES)


def _renumbered(messages: list[Json], fits: Callable[[str], object]) -> Iterator[Json]:
    used: set[str] = set()
    awaiting: dict[str, deque[str]] = {}

    def renumber(call: Json) -> Json:
        old = new = as_str(call.get("id"))
        while not fits(new) or new in used:
            new = hashlib.sha256(f"{new}/{len(used)}".encode(errors="replace")).hexdigest()[:9]
        used.add(new)
        awaiting.setdefault(old, deque()).append(new)
        return call | {"id": new}

    for message in messages:
        if message.get("role") == "assistant":
            awaiting.clear()
        ids = awaiting.get(as_str(message.get("tool_call_id"))) if message.get("role") == "tool" else None
        yield message | {"tool_call_id": ids.popleft()} if ids else _with_calls(message, renumber)


def _no_reasoning(messages: list[Json], _: Profile) -> Iterator[Json]:
    """Nor anything else that another model's server has left in the history."""
    foreign = ("reasoning", "reasoning_content", "reasoning_details", "thinking_blocks", "extra_content")

    def without(fields: Json) -> Json:
        return {key: value for key, value in fields.items() if key not in foreign}

    return (_with_calls(without(message), without) for message in messages)


def _no_empty_answer(messages: list[Json], _: Profile) -> Iterator[Json]:
    return (m for m in messages if m.get("role") != "assistant" or _calls(m) or text_of(m).strip())


def _an_answer_after_results(messages: list[Json], _: Profile) -> Iterator[Json]:
    role = None
    for message in messages:
        if role == "tool" and message.get("role") == "user":
            yield {"role": "assistant", "content": "Noted."}
        role = message.get("role")
        yield message


def _reasoning_with_calls(messages: list[Json], _: Profile) -> Iterator[Json]:
    for message in messages:
        is_owed = _calls(message) and not message.get("reasoning_content")
        yield message | {"reasoning_content": as_str(message.get("reasoning")) or " "} if is_owed else message


def _signed_calls(messages: list[Json], profile: Profile) -> Iterator[Json]:
    signature = {"extra_content": {"google": {"thought_signature": profile.stand_in_signature}}}
    for message in messages:
        calls = _calls(message)
        is_owed = calls and not calls[0].get("extra_content")
        yield message | {"tool_calls": [calls[0] | signature, *calls[1:]]} if is_owed else message


def _calls_in_the_text(messages: list[Json], _: Profile) -> Iterator[Json]:
    """As Hermes JSON. The field goes, or a template that does show calls would show each twice."""

    def written(call: Json) -> str:
        function = as_dict(call.get("function"))
        arguments = function.get("arguments")
        fields = {"name": function.get("name"), "arguments": load_object(as_str(arguments)) or as_dict(arguments)}
        return f"<tool_call>\n{json.dumps(fields, ensure_ascii=False)}\n</tool_call>"

    for message in messages:
        if calls := _calls(message):
            text = "\n".join(filter(None, [text_of(message).rstrip(), *map(written, calls)]))
            message = {key: value for key, value in message.items() if key != "tool_calls"} | {"content": text}
        yield message


_FOR_EVERY_MODEL = Rule(_valid_arguments, "arguments that were not a JSON object were put into one")

RULES = {
    "one leading system message": Rule(_one_leading_system_message, "its system messages became one, at the start"),
    "distinct ids": Rule(lambda messages, _: _renumbered(messages, bool), "missing or repeated call ids were replaced"),
    "nine-character ids": Rule(
        lambda messages, _: _renumbered(messages, _NINE.fullmatch), "calls got distinct ids of nine characters"
    ),
    "no reasoning": Rule(_no_reasoning, "past reasoning was left out"),
    "no empty answer": Rule(_no_empty_answer, "empty answers were left out"),
    "an answer after results": Rule(_an_answer_after_results, "a short answer was put between results and a question"),
    "reasoning with calls": Rule(_reasoning_with_calls, "steps with calls got the reasoning field that they lacked"),
    "signed calls": Rule(_signed_calls, "calls with no thought signature got a stand-in"),
    "calls in the text": Rule(_calls_in_the_text, "past calls were written into the text"),
    "no result without a call": Rule(turns.no_result_without_a_call, "results with no call became user messages"),
    "no call without a result": Rule(turns.no_call_without_a_result, "calls with no result were marked as such"),
    "no two user messages": Rule(turns.no_two_user_messages, "user messages in a row were joined"),
}
