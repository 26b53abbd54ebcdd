"""Rewrites a history so that a model's server accepts it. The same history always gives the same bytes."""

import hashlib
import re
from collections import deque
from collections.abc import Callable, Iterator

from streamkit.jsontext import Json, as_dict, as_list, as_str, dump, load_object
from streamkit.profiles.base import Profile
from streamkit.request import SYSTEM_ROLES, text_of

Rule = Callable[[list[Json], Profile], Iterator[Json]]

_NINE = re.compile(r"[A-Za-z0-9]{9}")


def acceptable(messages: list[Json], profile: Profile) -> list[Json]:
    for rule in (_valid_arguments, *(RULES[name] for name in profile.history_rules)):
        messages = list(rule(messages, profile))
    return messages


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
    if prompts := [text_of(message) for message in messages if message.get("role") in SYSTEM_ROLES]:
        yield {"role": "system", "content": "\n\n".join(prompts)}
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


RULES: dict[str, Rule] = {
    "one leading system message": _one_leading_system_message,
    "distinct ids": lambda messages, _: _renumbered(messages, bool),
    "nine-character ids": lambda messages, _: _renumbered(messages, _NINE.fullmatch),
    "no reasoning": _no_reasoning,
    "no empty answer": _no_empty_answer,
    "an answer after results": _an_answer_after_results,
    "reasoning with calls": _reasoning_with_calls,
    "signed calls": _signed_calls,
}
