"""Conversion by schema: a value that fails is converted when that loses nothing and makes it pass."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from streamkit.arguments.cursor import Cursor, NotMine, NotYet, TooDeep
from streamkit.arguments.lenient import LITERALS, Reader, load_once_keyed
from streamkit.arguments.schema import Schema
from streamkit.arguments.validation import Subschema, Validator
from streamkit.arguments.written import Written
from streamkit.digits import as_integer, dump_exact, load_exact
from streamkit.jsontext import Json, as_list, as_str

_WRAPPERS = ("arguments", "input", "parameters", "properties")
# Text that may be no item, or several.
_NOT_ONE_ITEM = re.compile(r"\A\s*+(?:[\[({]|(?:null|None)?\s*+\Z)|[,\n]")


def convert(arguments: Json, validator: Validator, raw: str = "", tool: str = "") -> Json:
    """The converted arguments, or `arguments` themselves if nothing was. `raw` is the text they were read from.

    Numbers keep their digits if they were read with `load_exact`, and the result is written with `dump_exact`.
    """
    rule = Subschema(validator)
    if rule.accepts(arguments):
        return arguments
    converter = _Converter(arguments, raw)
    for inner in _unwrapped(arguments, Schema(validator.schema), tool):
        converted = converter.inside(inner, rule)
        if rule.accepts(converted):
            return dict(converted)
    converted = converter.inside(arguments, rule)
    return arguments if converted is arguments else dict(converted)


def _unwrapped(arguments: Json, schema: Schema, tool: str) -> Iterator[Json]:
    """What a wrapper around the arguments holds, if nothing but labels would go with it."""
    labels: Json = {"name": [tool], "type": ["object", "function"]}
    unlabelled = {key for key, value in arguments.items() if value not in labels.get(key, ())}
    if unlabelled == {"properties", "required"}:  # The model has filled in a copy of the schema.
        unlabelled = {"properties"}
    for wrapper in _WRAPPERS:
        if unlabelled == {wrapper} and wrapper not in schema.keys:
            inner = arguments[wrapper]
            yield from (held for held in (inner, *_literal(as_str(inner))) if isinstance(held, dict))


class _Converter:
    """Walks the value and the schema together. It changes nothing in place, and tries each pair once."""

    def __init__(self, arguments: Json, raw: str) -> None:
        self._written = Written(raw, arguments)
        self._names_json_file = any(as_str(value).endswith(".json") for value in arguments.values())
        self._done: dict[tuple[int, str], tuple[Any, Any]] = {}
        """Each value and its result, by the value's id and the rule's place. Holding the value keeps its id taken."""

    def inside(self, value: Any, rule: Subschema) -> Any:
        """`value` with those of its members or items converted that then pass."""
        if not isinstance(value, dict | list):
            return value
        pair = (id(value), rule.pointer)
        if pair not in self._done:
            self._done[pair] = (value, value)  # This ends a reference that leads back to itself.
            self._done[pair] = (value, self._convert_parts(value, rule))
        return self._done[pair][1]

    def _convert_parts(self, value: Any, rule: Subschema) -> Any:
        value = self._members(value, rule) if isinstance(value, dict) else self._items(value, rule)
        for other in rule.also(value):
            value = self.inside(value, other)
        for keyword in ("anyOf", "oneOf"):
            value = self._for_some_branch(value, rule.branches(keyword))
        return value

    def _for_some_branch(self, value: Any, branches: list[Subschema]) -> Any:
        if any(branch.accepts(value) for branch in branches):
            return value
        for branch in branches:
            converted = self.inside(value, branch)
            if branch.accepts(converted):
                return converted
        return value

    def _members(self, members: Json, rule: Subschema) -> Json:
        converted = {}
        for key, value in members.items():
            below = rule.member(key)
            if below is None or below.accepts(value):
                converted[key] = value
            elif value is None and key not in as_list(rule.node.get("required")):
                continue  # Models write null for a member that they mean to leave out.
            else:
                converted[key] = self._fitted(value, below, is_member=True)
        is_same = len(converted) == len(members) and all(converted[key] is members[key] for key in members)
        return members if is_same else converted

    def _items(self, items: list[Any], rule: Subschema) -> list[Any]:
        converted = []
        for index, item in enumerate(items):
            below = rule.item(index)
            if below is None or below.accepts(item):
                converted.append(item)
            else:
                converted.append(self._fitted(item, below, is_member=False))
        is_same = all(new is old for new, old in zip(converted, items, strict=True))
        return items if is_same else converted

    def _fitted(self, value: Any, rule: Subschema, *, is_member: bool) -> Any:
        """The first reading of a failing value that passes."""
        # Under a rule with no type, a value of another type would pass only by dodging it, as "3" dodges a minimum.
        if rule.types:
            for reading in self._readings(value, rule, is_member=is_member):
                if rule.accepts(reading):
                    return reading
        return self.inside(value, rule)

    def _readings(self, value: Any, rule: Subschema, *, is_member: bool) -> Iterator[Any]:
        """What a value could mean, from the nearest reading to the furthest."""
        yield self.inside(value, rule)
        for literal in _literal(as_str(value)):
            if not isinstance(literal, float) or "number" in rule.types:
                yield self.inside(literal, rule)
            elif (whole := as_integer(literal)) is not None:  # Many readers refuse 20.00 for an integer.
                yield whole
        # An item becomes no JSON text and no list, since [1, 2] could be [[1], [2]] or [[1, 2]].
        if is_member or not isinstance(value, dict | list):
            yield from self._as_text(value)
        if is_member and _is_one_item(value):
            yield self.inside([value], rule)

    def _as_text(self, value: Any) -> Iterator[str]:
        """The value as it was written, if that is surely what the model meant as a string."""
        if isinstance(value, int | float):
            yield dump_exact(value)
        elif isinstance(value, dict | list) and (self._names_json_file or not _may_be_no_document(value)):
            yield self._written.text_of(value)


def _may_be_no_document(container: Json | list[Any]) -> bool:
    """Strings in a list may be words, lines or alternatives, and `{"type": "string"}` only echoes the schema."""
    if isinstance(container, list):
        return all(map(as_str, container))
    return not container or container.get("type") == "string"


def _is_one_item(value: object) -> bool:
    if isinstance(value, str):
        return not _NOT_ONE_ITEM.search(value)
    return value not in (None, [], {})


def _literal(text: str) -> Iterator[Any]:
    """The value that all of `text` spells, if there is one and it is no string."""
    try:
        if text in LITERALS:
            value = LITERALS[text]
        elif text.lstrip().startswith(("[", "{")):
            value = _container(text)
        else:
            value = load_exact(text)
    except (ValueError, RecursionError, NotMine, NotYet, TooDeep):
        return
    if not isinstance(value, str):
        yield value


def _container(text: str) -> Any:
    with suppress(ValueError):
        return load_once_keyed(text)
    cursor = Cursor(text)
    value = Reader(cursor).value()
    if not cursor.at_end():
        raise NotMine
    return value
