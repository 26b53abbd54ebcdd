"""Finds the text that an object or array was read from, since its layout is lost in the value."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from streamkit.digits import dump_exact
from streamkit.jsontext import Json, load

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"|[][{}]')


class Written:
    """A value, with the JSON text that it was read from."""

    def __init__(self, text: str, value: object) -> None:
        self._text, self._value = text, value

    def text_of(self, container: Json | list[Any]) -> str:
        """The text of one of the value's objects or arrays, with its layout where that is known."""
        start, end = self._spans.get(id(container), (0, 0))
        text = self._text[start:end]
        with suppress(ValueError):
            if load(text) == container:  # It differs if the text was repaired, or the value changed since.
                return text
        return dump_exact(container, comma=", ", colon=": ")

    @cached_property
    def _spans(self) -> dict[int, tuple[int, int]]:
        """Where each container stands in the text, by its id. Both have them in the same order."""
        containers = _containers(self._value)
        spans = {}
        unclosed: list[tuple[int, int]] = []
        for token in _STRING_OR_BRACKET.finditer(self._text):
            if token[0] in ("[", "{"):
                unclosed.append((id(next(containers, None)), token.start()))
            elif token[0] in ("]", "}") and unclosed:
                identity, start = unclosed.pop()
                spans[identity] = (start, token.end())
        return spans


def _containers(value: object) -> Iterator[object]:
    """The objects and arrays of `value`, in the order in which they open."""
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            yield item
            waiting += reversed(item.values())
        elif isinstance(item, list):
            yield item
            waiting += reversed(item)
