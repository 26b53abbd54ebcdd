"""Keeps a conversation inside the model's context."""

from collections.abc import Awaitable, Callable

from streamkit.client.summaries import transcript
from streamkit.jsontext import Json, as_str
from streamkit.request import SYSTEM_ROLES
from streamkit.spending.estimates import tokens_in

_FULL, _KEPT = 0.75, 0.25
_SUMMARY_HEAD = "A summary of the conversation so far:\n"


def capped(text: str, most: int) -> str:
    """Both ends stay, since the outcome of a command or a log is often its last line."""
    if len(text) <= most:
        return text
    note = f"[{len(text) - most:,} of {len(text):,} characters are left out here]"
    return f"{text[: most - most // 4]}\n{note}\n{text[len(text) - most // 4 :]}"


def with_context(messages: list[Json], context: str) -> list[Json]:
    """In the system prompt, what changes with each turn would spoil the provider's cache of all that follows."""
    *earlier, last = messages
    if last["role"] != "user":
        raise ValueError("`context` travels with the turn's user message, so that must be the last.")
    note, content = f"<context>\n{context}\n</context>", last["content"]
    if isinstance(content, str):
        return [*earlier, last | {"content": f"{note}\n\n{content}"}]
    return [*earlier, last | {"content": [note, *(content if isinstance(content, list | tuple) else [content])]}]


def where_to_cut(messages: list[Json], other_tokens: int, context_size: int) -> int:
    """How many of the first messages should give way to a summary: none, unless the context is nearly full."""
    sizes = [tokens_in(message) for message in messages]
    if other_tokens + sum(sizes) <= _FULL * context_size:
        return 0
    # Never before a result, which must stay with its call.
    cuts, left = [], sum(sizes)
    for place, message in enumerate(messages):
        if message["role"] != "tool":
            cuts.append(place)
            if left <= _KEPT * context_size:
                break
        left -= sizes[place]
    return cuts[-1] if cuts and _news(messages, cuts[-1]) else 0


async def compacted(
    messages: list[Json], cut: int, piece_size: int, summarise: Callable[[str], Awaitable[str]]
) -> list[Json]:
    """The last summary is extended, and never written anew from the start."""
    summary = next((m["content"].removeprefix(_SUMMARY_HEAD) for m in messages[:cut] if _is_summary(m)), "")
    news = transcript(_news(messages, cut))
    for start in range(0, len(news), piece_size):
        summary = await summarise(
            f"The summary so far:\n{summary}\n\nNew messages:\n{news[start : start + piece_size]}"
        )
    rules = [message for message in messages[:cut] if message["role"] in SYSTEM_ROLES]
    opening = [{"role": "user", "content": _SUMMARY_HEAD + summary}, {"role": "assistant", "content": "Noted."}]
    return [*rules, *opening, *_question(messages, cut), *messages[cut:]]


def _is_summary(message: Json) -> bool:
    return as_str(message.get("content")).startswith(_SUMMARY_HEAD)


def _question(messages: list[Json], cut: int) -> list[Json]:
    """When a cut falls inside a turn, its question stays in its own words."""
    asked = [message for message in messages[: cut + 1] if message["role"] == "user"]
    return asked[-1:] if messages[cut]["role"] != "user" else []


def _news(messages: list[Json], cut: int) -> list[Json]:
    start = next((place + 2 for place, message in enumerate(messages[:cut]) if _is_summary(message)), 0)
    kept = _question(messages, cut)
    return [m for m in messages[start:cut] if m["role"] not in SYSTEM_ROLES and not any(m is k for k in kept)]
