"""A tool's parameters: their JSON Schema, and a call's arguments as the function takes them."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any, get_args, get_type_hints

import jsonschema_rs
import msgspec

from streamkit.arguments.schema import Schema
from streamkit.client.types import schema_of, value_of
from streamkit.events import ToolCall
from streamkit.jsontext import Json


class TypedParameters:
    """Those that a function's annotations describe."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._kind = msgspec.defstruct("Arguments", _fields_of(function), kw_only=True, forbid_unknown_fields=True)
        self.schema = schema_of(self._kind)
        del self.schema["title"]

    def read(self, call: ToolCall) -> dict[str, Any]:
        return msgspec.structs.asdict(value_of(self._kind, call.arguments_json))


class SchemaParameters:
    """Those that a given schema describes. The function gets plain JSON values."""

    def __init__(self, function: Callable[..., object], schema: Json) -> None:
        if not isinstance(schema, dict) or schema.get("type") != "object":
            raise TypeError('the schema must be a dict with "type": "object".')
        self.schema, self._validator = schema, jsonschema_rs.validator_for(schema, offline=True)
        self._declared = (root := Schema(schema)).keys | root.required
        signature = inspect.signature(function)
        signature.bind(**dict.fromkeys(self._declared))
        kinds = {name: parameter.kind for name, parameter in signature.parameters.items()}
        self._takes_any = inspect.Parameter.VAR_KEYWORD in kinds.values()
        self._own = {name for name, kind in kinds.items() if kind is not inspect.Parameter.VAR_KEYWORD}
        self._own.update(function.keywords if isinstance(function, partial) else ())

    def read(self, call: ToolCall) -> dict[str, Any]:
        if error := next(self._validator.iter_errors(call.arguments), None):
            place = ".".join(map(str, error.instance_path))
            raise ValueError(f"{error.message} - at `{place}`" if place else error.message)
        # Most schemas allow further keys, but a parameter that the schema leaves out is not the model's to set.
        for key in call.arguments:
            if key not in self._declared and (key in self._own or not self._takes_any):
                raise ValueError(f"there is no parameter `{key}`")
        return deepcopy(call.arguments)  # the function may change them


def _fields_of(function: Callable[..., object]) -> list[Any]:
    bound = function.keywords if isinstance(function, partial) else {}
    plain = function.func if isinstance(function, partial) else function
    hints = get_type_hints(plain if inspect.isroutine(plain) else type(plain).__call__, include_extras=True)
    fields: list[Any] = []
    for name, parameter in inspect.signature(function).parameters.items():
        if name in bound:  # the program's own choice, which the model must not overrule
            continue
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY) or name not in hints:
            raise TypeError(f"`{name}` must be a named parameter with a type annotation.")
        if any(type(mark).__name__ == "FieldInfo" for mark in (parameter.default, *get_args(hints[name]))):
            raise TypeError(f"`{name}` has a pydantic Field, which would not be checked. Use msgspec.Meta, or a model.")
        has_default = parameter.default is not parameter.empty
        fields.append((name, hints[name], _default(parameter.default)) if has_default else (name, hints[name]))
    return fields


def _default(value: Any) -> Any:
    return value if isinstance(value, str | int | float | None) else msgspec.field(default_factory=lambda: value)
