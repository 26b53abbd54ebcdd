"""Typed Python functions as tools."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any, get_args, get_type_hints

import anyio
import msgspec

from streamkit.client.types import as_text, schema_of, value_of
from streamkit.events import ToolCall
from streamkit.jsontext import Json

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Tool:
    """A function with what the loop must know of it. Its docstring describes it to the model."""

    def __init__(
        self, function: Callable[..., Any], *, name: str = "", read_only: bool = False, needs_approval: bool = False
    ) -> None:
        self.function, self.read_only, self.needs_approval = function, read_only, needs_approval
        self.name = name or getattr(function, "__name__", "")
        if not _NAME.fullmatch(self.name):
            raise ValueError(f"{self.name!r} cannot be a tool's name. Give one of letters, digits, _ and - as `name`.")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"The tool {self.name} is a generator. A tool returns its result.")
        try:
            self._parameters = _parameters_of(function)
            schema = schema_of(self._parameters)
        except (TypeError, NameError) as fault:
            raise TypeError(f"The parameters of the tool {self.name} cannot be described: {fault}") from fault
        del schema["title"]
        described = function.func if isinstance(function, partial) else function
        description = {"description": text} if (text := inspect.getdoc(described)) else {}
        self.definition: Json = {
            "type": "function",
            "function": {"name": self.name, **description, "parameters": schema},
        }

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    def _validated(self, call: ToolCall) -> dict[str, Any]:
        """Raises `ValueError`."""
        if call.broken:
            raise ValueError("they are not a JSON object")
        return msgspec.structs.asdict(value_of(self._parameters, call.arguments_json))

    async def _run(self, arguments: dict[str, Any]) -> str:
        if inspect.iscoroutinefunction(self.function):
            result = self.function(**arguments)
        else:
            result = await anyio.to_thread.run_sync(partial(self.function, **arguments))
        return as_text(await result if inspect.isawaitable(result) else result)


def tool(
    function: Callable[..., Any] | None = None, *, name: str = "", read_only: bool = False, needs_approval: bool = False
) -> Any:
    """Mark a function, as in `@tool(read_only=True)`. One with no marks is a tool as it stands."""
    mark = partial(Tool, name=name, read_only=read_only, needs_approval=needs_approval)
    return mark(function) if function else mark


def _parameters_of(function: Callable[..., Any]) -> type[msgspec.Struct]:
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
    return msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)


def _default(value: Any) -> Any:
    return value if isinstance(value, str | int | float | None) else msgspec.field(default_factory=lambda: value)
