"""What JSON text shows and its values do not: spelling, layout and escapes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from streamkit.digits import dump_exact
from streamkit.jsontext import Json, dump, load

_FRACTION = re.compile(r"(?<![\w.])-?(?:0|[1-9]\d*+)(?:\.\d++(?:[eE][+-]?\d++)?|[eE][+-]?\d++)", re.ASCII)
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_STRING_OR_FRACTION = re.compile(rf"{_STRING}|{_FRACTION.pattern}", re.ASCII)
_STRING_OR_BRACKET = re.compile(rf"{_STRING}|[][{{}}]")
_RARE_CONTROL = re.compile(r"(?<!\\)(?:\\\\)*+\\[bf]")


class Written:
    """The text that `value` was read from, where 1.10 still differs from 1.1."""

    def __init__(self, text: str, value: object) -> None:
        self._text, self._value = text, value

    def fraction(self, number: float) -> str | None:
        """How `number` was spelled, if in just one way."""
        spellings = self._spellings.get(number, ())
        return next(iter(spellings)) if len(spellings) == 1 else None

    def text_of(self, container: Json | list[Any]) -> str:
        """The text of one of the value's objects or arrays, with its layout where that is known."""
        text = self._text[slice(*self._spans.get(id(container), (0, 0)))]
        with suppress(ValueError):
            if load(text) == container:
                return text
        return self.respell(dump_exact(container, comma=", ", colon=": "))

    def respell(self, text: str) -> str:
        """JSON `text` with each fraction as it was written: a float may not hold all its digits."""
        if all(spellings == {repr(number)} for number, spellings in self._spellings.items()):
            return text
        return _STRING_OR_FRACTION.sub(lambda t: (t[0][0] != '"' and self.fraction(float(t[0]))) or t[0], text)

    @cached_property
    def _spellings(self) -> dict[float, set[str]]:
        spellings: dict[float, set[str]] = {}
        for literal in set(_FRACTION.findall(self._text)):
            spellings.setdefault(float(literal), set()).add(literal)
        return spellings

    @cached_property
    def _spans(self) -> dict[int, tuple[int, int]]:
        spans, unclosed, containers = {}, [], _containers(self._value)
        for token in _STRING_OR_BRACKET.finditer(self._text):
            if token[0] in "[{":
                unclosed.append((id(next(containers, None)), token.start()))
            elif token[0] in "]}" and unclosed:
                identity, start = unclosed.pop()
                spans[identity] = (start, token.end())
        return spans


def respelled(arguments: Json, text: str) -> str:
    """`arguments` as JSON, with each fraction as it stands in `text`."""
    exact = dump_exact(arguments)
    return Written(text, arguments).respell(exact) if exact == dump(arguments) else exact


def has_rare_control(text: str) -> bool:
    """Whether JSON `text` escapes a backspace or form feed, as an unescaped `\\bword` or `\\frac` does by chance."""
    return ("\\b" in text or "\\f" in text) and bool(_RARE_CONTROL.search(text))


def _containers(value: object) -> Iterator[object]:
    """In the order in which they open."""
    waiting = [value]
    while waiting:
        if isinstance(item := waiting.pop(), dict | list):
            yield item
            waiting += reversed(item.values() if isinstance(item, dict) else item)
