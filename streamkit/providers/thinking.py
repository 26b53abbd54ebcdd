"""Claude's thinking blocks, which it wants back unchanged, in their places, and after the very same conversation.

A message keeps them in `thinking_blocks`, with two notes of ours where they are needed. Both are taken off again before
a block is sent.
"""

from collections.abc import Iterator

from streamkit.jsontext import Json, as_list
from streamkit.request import text_of

_PLACE = "place"
"""How many characters of text, and how many calls, came before the block."""
_ANEW = "begins_anew"
"""The block was written after all earlier ones had been refused, so they stay out."""


def for_history(block: Json, characters: int, calls: int, *, anew: bool) -> Json:
    """The block with its notes."""
    return block | ({_PLACE: [characters, calls]} if characters or calls else {}) | ({_ANEW: True} if anew else {})


def is_refused(message: str) -> bool:
    """Whether an error says that the system prompt, tools or messages before a block have changed since."""
    return "bound to a different conversation" in message


def still_bound(history: list[Json], *, refused: bool) -> list[Json]:
    """The history without the blocks that Claude has refused, now or at an earlier step."""
    anew = (n for n, message in enumerate(history) if any(_ANEW in block for block in _thoughts(message)))
    start = len(history) if refused else max(anew, default=0)
    return [message | {"thinking_blocks": []} for message in history[:start]] + history[start:]


def interleaved(message: Json, calls: list[Json]) -> Iterator[Json]:
    """The blocks of a message that has thoughts, in the order in which they were written."""
    text, characters_sent, calls_sent = text_of(message), 0, 0
    for thought in _thoughts(message):
        characters, call_count = thought.get(_PLACE, (0, 0))
        yield from _said(text[characters_sent:characters]) + calls[calls_sent:call_count]
        yield {key: value for key, value in thought.items() if key not in (_PLACE, _ANEW)}
        characters_sent, calls_sent = characters, call_count
    yield from _said(text[characters_sent:]) + calls[calls_sent:]


def _thoughts(message: Json) -> list[Json]:
    return as_list(message.get("thinking_blocks"))


def _said(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text.strip() else []
