"""Loosens the tools' schemas where a server's grammar cannot express them.

Only keywords are touched, never a member that is named like one. Arguments are still checked against the client's own
schema.
"""

import re
from collections.abc import Callable
from itertools import count
from typing import Any
from urllib.parse import unquote

from streamkit.fitting.remedy import Learnt
from streamkit.fitting.tool_choice import name_of
from streamkit.jsontext import Json, as_dict, as_list, as_str, dump
from streamkit.request import Request

_SCHEMAS_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_SCHEMAS_IN_PLACE = (
    *("items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames"),
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else"),
)
_SAYS_WHAT_IT_IS = ("type", "enum", "const", "$ref", "anyOf", "oneOf", "allOf", "properties", "items", "prefixItems")
# llama.cpp reads an empty schema as "any object", so "any value" has to be spelt out.
_ANY_VALUE = {"type": ["string", "number", "boolean", "object", "array", "null"]}
_BOUNDS = ("minLength", "maxLength", "minItems", "maxItems")
_SMALLEST_LARGE_BOUND = 2000
_BEYOND_XGRAMMAR = (
    *("multipleOf", "uniqueItems", "contains", "minContains", "maxContains"),
    *("patternProperties", "propertyNames", "format"),
)
# References to references can double a schema's size at each level.
_MOST_REFERENCES = 1000


def _with_functions(request: Request, change: Callable[[Json], Json]) -> Request:
    tools = [
        tool | {"function": change(tool["function"])} if name_of(tool) else tool
        for tool in as_list(request.body.get("tools"))
    ]
    return request.replace(tools=tools) if tools else request


def _with_parameters(request: Request, change: Callable[[Json], Json]) -> Request:
    def changed(function: Json) -> Json:
        parameters = as_dict(function.get("parameters"))
        return function | {"parameters": change(parameters)} if parameters else function

    return _with_functions(request, changed)


def _with_inner(schema: Json, change: Callable[[Any], Any]) -> Json:
    """The schema, with `change` applied to each schema that stands directly in it."""
    changed = dict(schema)
    for keyword, value in schema.items():
        if keyword in _SCHEMAS_BY_NAME and isinstance(value, dict):
            changed[keyword] = {name: change(inner) for name, inner in value.items()}
        elif keyword in _SCHEMAS_IN_PLACE and isinstance(value, list):
            changed[keyword] = [change(inner) for inner in value]
        elif keyword in _SCHEMAS_IN_PLACE and (isinstance(value, dict) or keyword == "items"):
            changed[keyword] = change(value)
    return changed


def _with_every_schema(request: Request, change: Callable[[Json], Json]) -> Request:
    def walk(schema: Any) -> Any:
        return change(_with_inner(schema, walk)) if isinstance(schema, dict) else schema

    return _with_parameters(request, walk)


def _moving_to_description(request: Request, is_refused: Callable[[str, Any], object]) -> Request:
    """The grammar no longer enforces such a keyword, but the model can still read it."""

    def change(schema: Json) -> Json:
        refused = {keyword: value for keyword, value in schema.items() if is_refused(keyword, value)}
        if not refused:
            return schema
        kept = {keyword: value for keyword, value in schema.items() if keyword not in refused}
        if "patternProperties" in refused:  # or the members that it allowed would be forbidden
            kept.pop("additionalProperties", None)
        notes = [f"({keyword}: {as_str(value) or dump(value)})" for keyword, value in refused.items()]
        return kept | {"description": " ".join([as_str(schema.get("description")), *notes]).lstrip()}

    return _with_every_schema(request, change)


def without_unanchored_patterns(request: Request) -> Request:
    def is_unanchored(keyword: str, value: object) -> bool:
        return keyword == "pattern" and not (as_str(value).startswith("^") and as_str(value).endswith("$"))

    return _moving_to_description(request, is_unanchored)


def without_large_bounds(request: Request) -> Request:
    def is_large(keyword: str, value: object) -> bool:
        return keyword in _BOUNDS and isinstance(value, int | float) and value >= _SMALLEST_LARGE_BOUND

    return _moving_to_description(request, is_large)


def without_bounds(request: Request) -> Request:
    """Small ones fail too where they multiply, as in a list of at most 100 strings of at most 500 characters."""
    return _moving_to_description(request, lambda keyword, _: keyword in _BOUNDS)


def without_patterns(request: Request) -> Request:
    return _moving_to_description(request, lambda keyword, _: keyword == "pattern")


def without_format(request: Request, name: str) -> Request:
    return _moving_to_description(request, lambda keyword, value: keyword == "format" and value == name)


def without_keywords(request: Request, names: str) -> Request:
    refused = set(re.findall(r"[\w$]+", names))
    return _moving_to_description(request, lambda keyword, _: keyword in refused)


def without_what_xgrammar_lacks(request: Request) -> Request:
    return _moving_to_description(request, lambda keyword, _: keyword in _BEYOND_XGRAMMAR)


def with_types_spelt_out(request: Request) -> Request:
    def spelt_out(schema: Any) -> Any:
        if isinstance(schema, bool):  # `false` has no grammar either, and is left to the check of the arguments
            return dict(_ANY_VALUE)
        if not isinstance(schema, dict) or not schema:
            return schema
        schema = without_not(schema)
        return schema | _ANY_VALUE if schema.keys().isdisjoint(_SAYS_WHAT_IT_IS) else schema

    def without_not(schema: Json) -> Json:
        return _with_inner({keyword: value for keyword, value in schema.items() if keyword != "not"}, spelt_out)

    return _with_parameters(request, without_not)


def without_lists_of_types(request: Request) -> Request:
    def change(schema: Json) -> Json:
        if not isinstance(schema.get("type"), list):
            return schema
        others = {keyword: value for keyword, value in schema.items() if keyword != "type"}
        return {"anyOf": [{"type": name} for name in schema["type"]]} | others

    return _with_every_schema(request, change)


def with_references_written_out(request: Request) -> Request:
    return _with_parameters(request, _written_out)


def _written_out(root: Json) -> Json:
    """A reference that recurs, or that points outside the schema, allows anything. Nothing is fetched."""
    written = count()

    def write(schema: Any, inside: tuple[str, ...]) -> Any:
        if not isinstance(schema, dict):
            return schema
        own = {keyword: value for keyword, value in schema.items() if keyword not in ("$ref", "$defs", "definitions")}
        own = _with_inner(own, lambda inner: write(inner, inside))
        reference = schema.get("$ref")
        if not isinstance(reference, str):
            return own
        target = None
        if reference not in inside and next(written) < _MOST_REFERENCES:
            target = _resolved(root, reference)
        if not isinstance(target, dict):
            return _ANY_VALUE | own
        return write(target, (*inside, reference)) | own

    result: Json = write(root, ("#",))
    has_references = '"$ref":' in dump(root)
    return result if has_references else root


def _resolved(root: Json, reference: str) -> object:
    if not reference.startswith("#/"):
        return None
    target: object = root
    for step in unquote(reference[2:]).split("/"):
        members = {str(place): item for place, item in enumerate(as_list(target))} or as_dict(target)
        target = members.get(step.replace("~1", "/").replace("~0", "~"))
    return target


def _strict_names(request: Request) -> tuple[str, ...]:
    tools = filter(name_of, as_list(request.body.get("tools")))
    return tuple(name_of(tool) for tool in tools if tool["function"].get("strict"))


def strict_tools(_: str, sent: Request) -> Learnt:
    """The server does not say which is at fault. Their names are kept so that other sets of tools stay strict."""
    return {"names": _strict_names(sent)}


def without_strict(request: Request, names: tuple[str, ...]) -> Request:
    if not names or _strict_names(request) != names:
        return request
    return _with_functions(request, lambda function: {key: value for key, value in function.items() if key != "strict"})
