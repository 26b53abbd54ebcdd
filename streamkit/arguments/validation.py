"""Validators, each built when a value first needs it and then shared by all requests."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import jsonschema_rs

from streamkit.arguments.schema import Schema, json_type_names, steps_of
from streamkit.jsontext import Json, as_dict, as_list, as_str, dump, load


class Validator:
    """A compiled schema. It says only yes or no: listing the errors under a recursive union takes exponential time."""

    def __init__(self, schema: Any) -> None:
        self.schema = schema
        self._whole = jsonschema_rs.validator_for(schema, offline=True)

    def is_valid(self, value: object, pointer: str = "#") -> bool:
        """Whether `value` fits the schema, or the part of it at `pointer`."""
        with suppress(ValueError):
            return self._check(value, pointer)
        # The library takes no subclass of float, so a `SpeltNumber` has to become a plain one.
        with suppress(ValueError, TypeError, RecursionError):
            return self._check(load(dump(value)), pointer)
        # It cannot judge half a surrogate pair, or nesting past its own limit.
        return True

    def _check(self, value: object, pointer: str) -> bool:
        part = self._whole if pointer == "#" else self._parts.get(pointer)
        return part is None or part.is_valid(value)

    @cached_property
    def _parts(self) -> jsonschema_rs.ValidatorMap:
        return jsonschema_rs.validator_map_for(self.schema, offline=True)


class Subschema:
    """One subschema, which values can be tried against."""

    def __init__(self, validator: Validator, node: object = None, pointer: str = "#") -> None:
        self.node: Json = as_dict(validator.schema if pointer == "#" else node)
        self.pointer, self._validator = pointer, validator

    def accepts(self, value: object) -> bool:
        """Whether `value` fits."""
        return self._validator.is_valid(value, self.pointer)

    @property
    def types(self) -> frozenset[str]:
        """The types that it names, in any of its branches."""
        return Schema(self._validator.schema, [self.node]).types

    def branches(self, keyword: str) -> list["Subschema"]:
        """The subschemas that `keyword` lists."""
        return [self._below(keyword, index) for index in range(len(as_list(self.node.get(keyword))))]

    def also(self, value: object) -> Iterator["Subschema"]:
        """The other subschemas that `value` must fit in this same place."""
        reference = as_str(self.node.get("$ref"))
        if reference == "#" or reference.startswith("#/"):
            yield Subschema(self._validator)._below(*steps_of(reference))
        yield from self.branches("allOf")
        if "if" in self.node:
            keyword = "then" if self._below("if").accepts(value) else "else"
            if keyword in self.node:
                yield self._below(keyword)

    def member(self, key: str) -> "Subschema | None":
        """The rule for an object's member, if there is one."""
        if key in as_dict(self.node.get("properties")):
            return self._below("properties", key)
        for pattern in as_dict(self.node.get("patternProperties")):
            if fits(key, {"pattern": pattern}):
                return self._below("patternProperties", pattern)
        return self._below("additionalProperties") if "additionalProperties" in self.node else None

    def item(self, index: int) -> "Subschema | None":
        """The rule for an array's item, if there is one."""
        for keyword in ("prefixItems", "items"):
            if index < len(as_list(self.node.get(keyword))):
                return self._below(keyword, index)
        return self._below("items") if isinstance(self.node.get("items"), dict) else None

    def _below(self, *steps: str | int) -> "Subschema":
        node: Any = self.node
        pointer = self.pointer
        for step in map(str, steps):
            if isinstance(node, list) and step.isdecimal() and int(step) < len(node):
                node = node[int(step)]
            else:
                node = as_dict(node).get(step)
            pointer += "/" + step.replace("~", "~0").replace("/", "~1")
        return Subschema(self._validator, node, pointer)


def validator_for(schema: object) -> Validator | None:
    """The schema's validator, or None when it is invalid or refers outside itself. Nothing is ever fetched."""
    try:
        return _compile(dump(schema))
    except (ValueError, TypeError, RecursionError):
        return None


def fits(value: object, schema: object) -> bool:
    """Whether `value` fits `schema`. An unusable schema refuses nothing."""
    validator = validator_for(schema)
    return validator is None or validator.is_valid(value)


@lru_cache(maxsize=256)
def _compile(schema: str) -> Validator | None:
    with suppress(ValueError):
        return Validator(load(schema))
    with suppress(ValueError):
        return Validator(_with_json_names(load(schema)))
    return None


def _with_json_names(node: Any) -> Any:
    """Schemas that were made from Python's annotations may say `float` or `dict`."""
    if isinstance(node, list):
        return [_with_json_names(item) for item in node]
    if not isinstance(node, dict):
        return node
    plain = {key: value if key in ("const", "enum") else _with_json_names(value) for key, value in node.items()}
    if isinstance(node.get("type"), str | list):
        plain["type"] = json_type_names(node["type"])
        if "" in plain["type"]:  # Python's `Any` allows every type.
            del plain["type"]
    return plain
