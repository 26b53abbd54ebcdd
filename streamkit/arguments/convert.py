"""Conversion by schema: a value that fails is converted when that loses nothing and makes it pass."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

from streamkit.arguments.cursor import Cursor, NotMine, NotYet, TooDeep
from streamkit.arguments.lenient import LITERALS, Reader, load_once_keyed
from streamkit.arguments.schema import Schema
from streamkit.arguments.validation import Subschema, Validator
from streamkit.arguments.written import Written
from streamkit.jsontext import Json, as_list, as_str, dump, load

_WRAPPERS = ("arguments", "input", "parameters", "properties")
# Text that may be no item, or several.
_NOT_ONE_ITEM = re.compile(r"\A\s*(?:[\[({]|(?:null|None)?\s*\Z)|[,\n]")


def convert(arguments: Json, validator: Validator, raw: str = "", tool: str = "") -> Json:
    """`arguments` themselves if nothing was converted. `raw` is the text that they were read from."""
    rule = Subschema(validator)
    if rule.accepts(arguments):
        return arguments
    converter = _Converter(arguments, raw)
    for inner in _unwrapped(arguments, Schema(validator.schema), tool):
        if rule.accepts(converted := converter.inside(inner, rule)):
            return dict(converted)
    converted = converter.inside(arguments, rule)
    return arguments if converted is arguments else dict(converted)


def _unwrapped(arguments: Json, schema: Schema, tool: str) -> Iterator[Json]:
    """What a wrapper holds, if nothing but labels would go with it."""
    labels: Json = {"name": [tool], "type": ["object", "function"]}
    for wrapper in arguments.keys() & set(_WRAPPERS) - schema.keys:
        others = {key for key, value in arguments.items() if value not in labels.get(key, ())} - {wrapper}
        if not others or (wrapper == "properties" and others == {"required"}):
            inner = arguments[wrapper]
            yield from (held for held in (inner, *_literal(as_str(inner))) if isinstance(held, dict))


class _Converter:
    """Walks the value and the schema together. It changes nothing in place, and tries each pair once."""

    def __init__(self, arguments: Json, raw: str) -> None:
        self._written = Written(raw, arguments)
        self._names_json_file = any(as_str(value).endswith(".json") for value in arguments.values())
        self._done: dict[tuple[int, str], tuple[Any, Any]] = {}

    def inside(self, value: Any, rule: Subschema) -> Any:
        """`value` with those of its members or items converted that then pass."""
        if not isinstance(value, dict | list):
            return value
        if (pair := (id(value), rule.pointer)) not in self._done:
            self._done[pair] = (value, value)  # keeps the id taken, and ends a reference that leads to itself
            self._done[pair] = (value, self._convert_parts(value, rule))
        return self._done[pair][1]

    def _convert_parts(self, value: Any, rule: Subschema) -> Any:
        value = self._members(value, rule) if isinstance(value, dict) else self._items(value, rule)
        for other in rule.also(value):
            value = self.inside(value, other)
        for branches in (rule.branches("anyOf"), rule.branches("oneOf")):
            if not any(branch.accepts(value) for branch in branches):
                tries = ((branch, self.inside(value, branch)) for branch in branches)
                value = next((tried for branch, tried in tries if branch.accepts(tried)), value)
        return value

    def _members(self, members: Json, rule: Subschema) -> Json:
        converted = {}
        for key, value in members.items():
            if (below := rule.member(key)) is None or below.accepts(value):
                converted[key] = value
            elif value is not None or key in as_list(rule.node.get("required")):
                converted[key] = self._fitted(value, below, is_member=True)
        is_same = len(converted) == len(members) and all(converted[key] is members[key] for key in members)
        return members if is_same else converted

    def _items(self, items: list[Any], rule: Subschema) -> list[Any]:
        converted = [
            item if (below := rule.item(index)) is None or below.accepts(item) else self._fitted(item, below)
            for index, item in enumerate(items)
        ]
        return items if all(new is old for new, old in zip(converted, items, strict=True)) else converted

    def _fitted(self, value: Any, rule: Subschema, *, is_member: bool = False) -> Any:
        """The first reading of a failing value that passes."""
        if not rule.names_a_type:
            return self.inside(value, rule)
        for reading in (value, *_literal(as_str(value))):
            if rule.accepts(converted := self.inside(reading, rule)):
                return converted
        # An item becomes no list, since [1, 2] could be [[1], [2]] or [[1, 2]], and no JSON text.
        may_be_text = is_member or not isinstance(value, dict | list)
        if may_be_text and (text := self._as_text(value)) is not None and rule.accepts(text):
            return text
        if is_member and _is_one_item(value) and rule.accepts(listed := self.inside([value], rule)):
            return listed
        return self.inside(value, rule)

    def _as_text(self, value: Any) -> str | None:
        if isinstance(value, float):
            return self._written.fraction(value)
        if not isinstance(value, dict | list):
            return dump(value) if isinstance(value, int) else None
        # Strings in a list may be words, lines or alternatives, and {"type": "string"} only echoes the schema.
        in_doubt = all(map(as_str, value)) if isinstance(value, list) else not value or value.get("type") == "string"
        return None if in_doubt and not self._names_json_file else self._written.container(value)


def _is_one_item(value: object) -> bool:
    return not _NOT_ONE_ITEM.search(value) if isinstance(value, str) else value not in (None, [], {})


def _literal(text: str) -> Iterator[Any]:
    """The value that all of `text` spells, unless that is a string or would lose digits."""
    with suppress(ValueError, ArithmeticError, RecursionError, NotMine, NotYet, TooDeep):
        if text in LITERALS:
            yield LITERALS[text]
        elif text.lstrip().startswith(("[", "{")):
            yield _container(text)
        elif isinstance(read := load(text), float):
            if Decimal(text) == Decimal(repr(read)):
                yield int(Decimal(text)) if read.is_integer() else read
        elif not isinstance(read, str):
            yield read


def _container(text: str) -> Any:
    with suppress(ValueError):
        return load_once_keyed(text)
    value = Reader(cursor := Cursor(text)).value()
    if not cursor.at_end():
        raise NotMine
    return value
