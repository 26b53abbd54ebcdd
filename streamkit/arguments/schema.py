"""What a JSON Schema says about one place in the arguments."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Self
from urllib.parse import unquote

from streamkit.jsontext import Json, as_dict, as_list, as_str

# A bool is an int too, so it comes first.
_JSON_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_PYTHON_NAMES = {kind.__name__: name for kind, name in _JSON_TYPES.items()}
_PYTHON_NAMES |= {"none": "null", "tuple": "array", "set": "array", "double": "number", "any": ""}
_TYPE_ARGUMENTS = re.compile(r"\[[^\[\]]*\]")
_LONGEST_TYPE = 200


def type_name_of(value: object) -> str:
    """JSON Schema's name for the type of `value`."""
    for kind, name in _JSON_TYPES.items():
        if isinstance(value, kind):
            return name
    return ""


def json_type_names(written: object) -> list[str]:
    """Schemas that were made from Python's annotations say `float`, or `List[str] | None`. `Any` is an empty name."""
    names = []
    for each in as_list(written) or [written]:
        union = as_str(each)[:_LONGEST_TYPE].lower()
        while _TYPE_ARGUMENTS.search(union):
            union = _TYPE_ARGUMENTS.sub("", union)
        for name in map(str.strip, union.split("|")):
            names.append(_PYTHON_NAMES.get(name, name))
    return list(dict.fromkeys(names))


def steps_of(reference: str) -> list[str]:
    """The keys that lead from a schema's root to the place that `#/$defs/port` names."""
    return [step.replace("~1", "/").replace("~0", "~") for step in unquote(reference).split("/")[1:]]


class Schema:
    """All the branches that may apply at one place. It guides reading, and `validation.py` judges the result."""

    def __init__(self, root: object, nodes: Iterable[object] | None = None) -> None:
        self.root = as_dict(root)
        self._nodes = self._with_branches([root] if nodes is None else list(nodes))
        self._below: dict[str | int, Self] = {}

    def _with_branches(self, waiting: list[object]) -> list[Json]:
        """These nodes and all that they refer to or are made of, each once."""
        found: dict[int, Json] = {}
        while waiting:
            node = waiting.pop()
            if not isinstance(node, dict) or id(node) in found:
                continue
            found[id(node)] = node
            waiting.append(self._resolve(as_str(node.get("$ref"))))
            for keyword in ("anyOf", "oneOf", "allOf"):
                waiting += as_list(node.get(keyword))
        return list(found.values())

    def _resolve(self, reference: str) -> object:
        if not reference.startswith("#"):
            return None
        node: object = self.root
        for step in steps_of(reference):
            node = as_dict(node).get(step)
        return node

    def member(self, key: str) -> Self:
        """The schema of an object's member."""
        if key not in self._below:
            nodes = [as_dict(node.get("properties")).get(key, node.get("additionalProperties")) for node in self._nodes]
            self._below[key] = type(self)(self.root, nodes)
        return self._below[key]

    def item(self, index: int) -> Self:
        """The schema of an array's item."""
        # All the items after those that have a schema of their own share one.
        index = min(index, max((len(_leading_items(node)) for node in self._nodes), default=0))
        if index not in self._below:
            self._below[index] = type(self)(self.root, [_item_of(node, index) for node in self._nodes])
        return self._below[index]

    def at(self, path: Iterable[str | int]) -> Self:
        """The schema at the end of a path of keys and indexes."""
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
        """The types that some branch names. It is empty when the schema does not say."""
        names: set[str] = set()
        for node in self._nodes:
            names.update(json_type_names(node.get("type")))
            listed = [node["const"]] if "const" in node else as_list(node.get("enum"))
            names.update(map(type_name_of, listed))
            if node.get("nullable") is True:
                names.add("null")
        return frozenset(names - {""})

    def allows(self, type_name: str) -> bool:
        if not self.types or type_name in self.types:
            return True
        return type_name == "integer" and "number" in self.types


def _leading_items(node: Json) -> list[object]:
    """The schemas of a tuple's items. Older drafts list them under `items`."""
    return as_list(node.get("prefixItems") or node.get("items"))


def _item_of(node: Json, index: int) -> object:
    leading = _leading_items(node)
    return leading[index] if index < len(leading) else node.get("items")
