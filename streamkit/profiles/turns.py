"""Rewrites of whose turn it is in a history. Profiles and remedies share them."""

from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile

from streamkit.jsontext import Json, as_dict, as_list, as_str
from streamkit.request import SYSTEM_ROLES, text_of

_NEUTRAL_ANSWER = "Noted."
_NEUTRAL_OPENING = "(The conversation begins.)"


def joined(contents: Sequence[object], separator: str) -> str | list[Json]:
    """The contents of several messages as one. It is a list of parts only if one of them is."""
    contents = [content for content in contents if content]
    if not any(isinstance(content, list) for content in contents):
        return separator.join(map(as_str, contents))
    parts: list[Json] = []
    for content in contents:
        parts += content if isinstance(content, list) else [{"type": "text", "text": content}]
    return parts


def _as_one(run: list[Json]) -> Json:
    """They are joined by an empty line, as Ollama and Mistral's tokenizer join them."""
    if len(run) == 1:
        return run[0]
    message = run[0] | {"content": joined([each.get("content") for each in run], "\n\n")}
    calls = [call for each in run for call in as_list(each.get("tool_calls"))]
    return message | {"tool_calls": calls} if calls else message


def _is_instruction(message: Json) -> bool:
    return message.get("role") in SYSTEM_ROLES


def one_leading_system_message(messages: list[Json]) -> Iterator[Json]:
    """A later one becomes marked user text in its place. To move it to the start would lose the prefix cache."""
    leading = list(takewhile(_is_instruction, messages))
    if leading:
        yield _as_one(leading) | {"role": "system"}
    rest = messages[len(leading) :]
    if not any(map(_is_instruction, rest)):
        yield from rest
        return
    speakers = (*SYSTEM_ROLES, "user")
    for _, group in groupby(_results_first(rest), lambda message: message.get("role") in speakers):
        run = list(group)
        if any(map(_is_instruction, run)):  # as one message, since some templates refuse two from the user in a row
            yield _as_one([_as_user_text(message) for message in run])
        else:
            yield from run


def _results_first(messages: list[Json]) -> Iterator[Json]:
    """An instruction among a step's results waits until they end, or it would part them from their calls."""
    waiting: list[Json] = []
    for message in messages:
        if _is_instruction(message):
            waiting.append(message)
            continue
        if message.get("role") != "tool":
            yield from waiting
            waiting = []
        yield message
    yield from waiting


def _as_user_text(message: Json) -> Json:
    if not _is_instruction(message):
        return message
    return {"role": "user", "content": joined(["<system>", message.get("content"), "</system>"], "\n")}


def no_system_message(messages: list[Json]) -> list[Json]:
    """Its text goes before the first user message's."""
    messages = list(one_leading_system_message(messages))
    if not messages or not _is_instruction(messages[0]):
        return messages
    opening, rest = [{"role": "user", "content": messages[0].get("content")}], messages[1:]
    if rest and rest[0].get("role") == "user":
        opening.append(rest.pop(0))
    return [_as_one(opening), *rest]


def no_two_user_messages(messages: list[Json]) -> Iterator[Json]:
    return _joining(messages, ("user",))


def alternating(messages: list[Json]) -> list[Json]:
    """After the system message the user speaks first, and nobody speaks twice in a row."""
    messages = list(_joining(list(one_leading_system_message(messages)), ("user", "assistant")))
    first = 1 if messages and _is_instruction(messages[0]) else 0
    if first < len(messages) and messages[first].get("role") == "assistant":
        messages.insert(first, {"role": "user", "content": _NEUTRAL_OPENING})
    return messages


def _joining(messages: list[Json], roles: tuple[str, ...]) -> Iterator[Json]:
    for role, run in groupby(messages, lambda message: message.get("role")):
        if role in roles:
            yield _as_one(list(run))
        else:
            yield from run


def no_empty_answer(messages: list[Json]) -> list[Json]:
    """A last one stays, since it is the start of the answer that is asked for."""
    return [message for message in messages[:-1] if not _is_empty_answer(message)] + messages[-1:]


def _is_empty_answer(message: Json) -> bool:
    if message.get("role") != "assistant":
        return False
    if any(message.get(field) for field in ("tool_calls", "function_call", "audio", "refusal")):
        return False
    has_only_text = all(as_dict(part).get("type") == "text" for part in as_list(message.get("content")))
    return has_only_text and not text_of(message).strip()


def an_answer_after_results(messages: list[Json]) -> Iterator[Json]:
    previous_role = None
    for message in messages:
        if previous_role == "tool" and message.get("role") == "user":
            yield {"role": "assistant", "content": _NEUTRAL_ANSWER}
        previous_role = message.get("role")
        yield message
