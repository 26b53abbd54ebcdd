"""The history rules that a profile may name. The same history always gives the same bytes."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from streamkit.events import Notice
from streamkit.jsontext import Json, as_str
from streamkit.profiles import calls, turns
from streamkit.profiles.base import Profile

REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details", "thinking_blocks", "extra_content")
"""Where servers leave a model's reasoning, or its signature, in a message or a call."""


class Rule(NamedTuple):
    """One way to rewrite a history, and the words for its notice."""

    apply: Callable[[list[Json], Profile], Iterable[Json]]
    change: str


def mended(messages: list[Json], profile: Profile) -> tuple[list[Json], list[Notice]]:
    """The history to send, and a notice for each rule that changed it. With no notice it is the list that came."""
    notices = []
    for rule in (_FOR_EVERY_MODEL, *(RULES[name] for name in profile.history_rules)):
        rewritten = list(rule.apply(messages, profile))
        if rewritten != messages:
            messages = rewritten
            message = f"The history was changed to suit the model: {rule.change}. No action is needed."
            notices.append(Notice("history", message))
    return messages, notices


def no_reasoning(messages: list[Json]) -> Iterator[Json]:
    def without(fields: Json) -> Json:
        if fields.keys().isdisjoint(REASONING_FIELDS):
            return fields
        return {key: value for key, value in fields.items() if key not in REASONING_FIELDS}

    return (calls.with_each_call(without(message), without) for message in messages)


def _reasoning_with_calls(messages: list[Json]) -> Iterator[Json]:
    for message in messages:
        if message.get("tool_calls") and not message.get("reasoning_content"):
            yield message | {"reasoning_content": as_str(message.get("reasoning")) or " "}
        else:
            yield message


def _signed_calls(messages: list[Json], profile: Profile) -> Iterator[Json]:
    signature = {"extra_content": {"google": {"thought_signature": profile.stand_in_signature}}}
    for message in messages:
        made = calls.calls_of(message)
        if made and not _is_signed(message, made[0]):
            yield message | {"tool_calls": [made[0] | signature, *made[1:]]}
        else:
            yield message


def _is_signed(message: Json, call: Json) -> bool:
    """Gateways carry the real signature in places of their own, and a stand-in must not override it."""
    by_google = call.get("extra_content")
    by_openrouter = message.get("reasoning_details")
    by_litellm = call.get("provider_specific_fields") or "__thought__" in as_str(call.get("id"))
    return bool(by_google or by_openrouter or by_litellm)


def _rule(rewrite: Callable[[list[Json]], Iterable[Json]], change: str) -> Rule:
    """A rule that needs nothing from the profile."""
    return Rule(lambda messages, _: rewrite(messages), change)


# Ollama and llama.cpp refuse broken arguments on every later turn, and vLLM silently empties them.
_FOR_EVERY_MODEL = _rule(calls.valid_arguments, "arguments that were not a JSON object were put into one")

RULES = {
    "one leading system message": _rule(
        turns.one_leading_system_message, "the first system messages became one, and later ones marked user text"
    ),
    "no two user messages": _rule(turns.no_two_user_messages, "user messages in a row were joined"),
    "no empty answer": _rule(turns.no_empty_answer, "empty answers were left out"),
    "an answer after results": _rule(
        turns.an_answer_after_results, "a short answer was put between results and a question"
    ),
    "distinct ids": _rule(calls.distinct_ids, "missing or repeated call ids were replaced"),
    "nine-character ids": _rule(calls.nine_character_ids, "calls got distinct ids of nine characters"),
    "calls in the text": _rule(calls.calls_in_the_text, "past calls were written into the text"),
    "no result without a call": _rule(calls.no_result_without_a_call, "results with no call became user messages"),
    "no call without a result": _rule(calls.no_past_call_without_a_result, "calls with no result were marked as such"),
    "no reasoning": _rule(no_reasoning, "past reasoning was left out"),
    "reasoning with calls": _rule(_reasoning_with_calls, "steps with calls got the reasoning field that they lacked"),
    "signed calls": Rule(_signed_calls, "calls with no thought signature got a stand-in"),
}
