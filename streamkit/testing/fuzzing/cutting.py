"""Cuts a response as tokenizers and networks do."""

from collections.abc import Iterator
from itertools import accumulate

from streamkit.jsontext import Json
from streamkit.testing.fuzzing.chooser import Chooser

_WORDS = ("content", "reasoning", "reasoning_content")
_MOST_PIECES = 200


def _pieces(text: str, chooser: Chooser) -> Iterator[str]:
    longest = max(chooser.pick((len(text), 1, 4, 12, 12, 40, 40)), len(text) // _MOST_PIECES)
    start = 0
    while start < len(text):
        end = start + longest
        if 1 < longest < len(text):
            end -= chooser.below(longest)
        yield text[start:end]
        start = end


def cut_delta(delta: Json, chooser: Chooser) -> Iterator[Json]:
    """As a tokenizer might. A delta of any other shape is kept as it is."""
    match {key: value for key, value in delta.items() if value}:
        case {**fields} if len(fields) == 1 and (key := next(iter(fields))) in _WORDS and isinstance(fields[key], str):
            yield from ({key: piece} for piece in _pieces(fields[key], chooser))
        case {"tool_calls": [{"index": index, "function": {"arguments": str(text)} as function} as call], **rest} if (
            text and not rest
        ):
            first, *others = _pieces(text, chooser)
            yield {"tool_calls": [call | {"function": function | {"arguments": first}}]}
            yield from ({"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in others)
        case _:
            yield delta


def reframed(parts: list[bytes], chooser: Chooser) -> tuple[bytes, tuple[int, ...]]:
    """The body in one of the spellings that SSE allows, and the offsets at which reads end."""
    match chooser.below(8):
        case 5:
            parts = [part.replace(b"\n", chooser.pick((b"\r\n", b"\r"))) for part in parts]
        case 6:
            filler = chooser.pick((b": keep-alive\n\n", b"a line that is no field\n"))
            parts = [*parts[:1], *(piece for part in parts[1:] for piece in (filler, part))]
        case 7:
            parts = [b"\xef\xbb\xbf", *(part.replace(b"data: ", b"data:", 1) for part in parts)]
    body = b"".join(parts)
    if chooser.below(4) == 3:
        return body, tuple(sorted(chooser.some(lambda: chooser.below(len(body) + 1), 12)))
    return body, tuple(accumulate(map(len, parts)))
