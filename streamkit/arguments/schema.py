"""What a JSON Schema says about one place in the arguments."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any, Self
from urllib.parse import unquote

from streamkit.arguments.cursor import Cursor, NotMine, NotYet
from streamkit.arguments.lenient import Reader
from streamkit.jsontext import Json, as_dict, as_list, as_str, dump

_TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_PYTHON_TYPES = {kind.__name__: name for kind, name in _TYPE_NAMES.items()}
_PYTHON_TYPES |= {"none": "null", "tuple": "array", "set": "array", "double": "number", "any": ""}
_TYPE_ARGUMENTS = re.compile(r"\[[^\[\]]*\]")


def json_type_names(written: object) -> list[str]:
    """Schemas that were made from Python's annotations say `float`, or `List[str] | None`. `Any` is an empty name."""
    names = []
    for each in as_list(written) or [written]:
        union, count = as_str(each)[:200].lower(), 1
        while count:
            union, count = _TYPE_ARGUMENTS.subn("", union)
        names += [_PYTHON_TYPES.get(name, name) for name in map(str.strip, union.split("|"))]
    return list(dict.fromkeys(names))


class Schema:
    """All the branches that may apply at one place. It guides reading; validation is jsonschema-rs's job."""

    def __init__(self, root: object, nodes: Iterable[object] | None = None) -> None:
        self._root = as_dict(root)
        self._nodes: list[Json] = []
        self._below: dict[str | int, Self] = {}
        waiting, seen = [root] if nodes is None else list(nodes), set()
        while waiting:
            if isinstance(node := waiting.pop(), dict) and id(node) not in seen:
                seen.add(id(node))
                self._nodes.append(node)
                waiting.append(self._resolve(as_str(node.get("$ref"))))
                waiting += (branch for key in ("anyOf", "oneOf", "allOf") for branch in as_list(node.get(key)))

    def _resolve(self, reference: str) -> object:
        if not reference.startswith("#"):
            return None
        node: object = self._root
        for step in unquote(reference).split("/")[1:]:
            node = as_dict(node).get(step.replace("~1", "/").replace("~0", "~"))
        return node

    def member(self, key: str) -> Self:
        if key not in self._below:
            nodes = (as_dict(n.get("properties")).get(key, n.get("additionalProperties")) for n in self._nodes)
            self._below[key] = type(self)(self._root, nodes)
        return self._below[key]

    def item(self, index: int) -> Self:
        leading = [as_list(node.get("prefixItems") or node.get("items")) for node in self._nodes]
        index = min(index, max(map(len, leading), default=0))
        if index not in self._below:
            pairs = zip(self._nodes, leading, strict=True)
            nodes = (first[index] if index < len(first) else node.get("items") for node, first in pairs)
            self._below[index] = type(self)(self._root, nodes)
        return self._below[index]

    def at(self, path: Iterable[str | int]) -> Self:
        schema = self
        for step in path:
            schema = schema.item(step) if isinstance(step, int) else schema.member(step)
        return schema

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(key for node in self._nodes for key in as_dict(node.get("properties")))

    @cached_property
    def required(self) -> frozenset[str]:
        return frozenset(as_str(key) for node in self._nodes for key in as_list(node.get("required")))

    @cached_property
    def types(self) -> frozenset[str]:
        """The types that some branch names. Empty when the schema does not say."""
        names: set[str] = set()
        for node in self._nodes:
            names.update(json_type_names(node.get("type")))
            allowed = [node["const"]] if "const" in node else as_list(node.get("enum"))
            names.update(_TYPE_NAMES.get(type(value), "") for value in allowed)
            names.add("null" if node.get("nullable") is True else "")
        return frozenset(names - {""})

    def allows(self, type_name: str) -> bool:
        return not self.types or type_name in self.types or (type_name == "integer" and "number" in self.types)

    def typed(self, text: str, max_depth: int = 128) -> Any:
        """The value of text that was written without a type: what it reads as if that is allowed, else itself.

        Where a string is allowed too, it is converted only if it would be written back as the same text.
        """
        if self.types == {"string"}:
            return text
        word = text.strip()
        if self.types - {"null"} == {"boolean"} and word in ("0", "1"):
            return word == "1"
        word = word.lower() if word.lower() in ("true", "false", "null") and self.types else word
        # The comma tells the reader that a number is complete.
        cursor = Cursor(f"{word}\n,", max_depth=max_depth)
        with suppress(NotMine, NotYet, ArithmeticError):
            value = Reader(cursor).value()
            if isinstance(value, float) and value.is_integer() and not self.allows("number"):
                value = int(exact) if (exact := Decimal(word)) == int(exact) else value  # a float has too few digits
            is_whole = cursor.position == len(word) and not word.startswith(("(", "#", "/"))
            if is_whole and not isinstance(value, str) and self.allows(_TYPE_NAMES.get(type(value), "number")):
                spellings = (dump(value), json.dumps(value, ensure_ascii=False), json.dumps(value))
                return value if text in spellings or not self.allows("string") else text
        return text
