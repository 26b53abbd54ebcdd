"""Python functions as tools."""

import inspect
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import Any, Generic, Protocol, TypedDict, Unpack, overload

from typing_extensions import ParamSpec, TypeVar

from streamkit.agent.parameters import SchemaParameters, TypedParameters
from streamkit.agent.threads import call_aside
from streamkit.client.sync import is_in_the_shared_loop
from streamkit.jsontext import Json

P = ParamSpec("P", default=...)
R = TypeVar("R", default=Any)

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class WrongLoop(RuntimeError):
    """A tool cannot work in this event loop. The model can do nothing about that, so the run's caller gets it."""


class Tool(Generic[P, R]):
    """A function with what the loop must know of it. It can still be called as before.

    Its docstring and annotations describe it to the model, unless a `description` or a JSON `schema` is given.
    """

    def __init__(
        self,
        function: Callable[P, R],
        *,
        name: str = "",
        description: str | None = None,
        schema: Json | None = None,
        read_only: bool = False,
        needs_approval: bool = False,
    ) -> None:
        self.function, self.read_only, self.needs_approval = function, read_only, needs_approval
        self.name: str = name or getattr(function, "__name__", "")
        """What the model calls it."""
        if not _NAME.fullmatch(self.name):
            raise ValueError(f"{self.name!r} cannot be a tool's name. Give one of letters, digits, _ and - as `name`.")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"The tool {self.name} is a generator. A tool returns its result.")
        try:
            self.parameters = TypedParameters(function) if schema is None else SchemaParameters(function, schema)
        except (TypeError, NameError, ValueError) as fault:
            raise TypeError(f"The parameters of the tool {self.name} cannot be described: {fault}") from fault
        if description is None:
            description = inspect.getdoc(function.func if isinstance(function, partial) else function)
        described = {"description": description} if description else {}
        self.definition: Json = {
            "type": "function",
            "function": {"name": self.name, **described, "parameters": self.parameters.schema},
        }
        """Its entry in a request's `tools`."""

    def __call__(self, /, *arguments: P.args, **keywords: P.kwargs) -> R:
        return self.function(*arguments, **keywords)


ToolLike = Callable[..., object]
Picker = Callable[[list[Json]], Iterable[ToolLike | str] | Awaitable[Iterable[ToolLike | str]]]


async def picked_names(tools: Sequence[Tool], pick: Picker | None, messages: list[Json]) -> list[str]:
    """The names of the tools to offer in a turn."""
    picked: Iterable[ToolLike | str] | Awaitable[Iterable[ToolLike | str]]
    if pick and is_in_the_shared_loop():  # it may block or query a database, and all sync callers share this loop
        picked = await call_aside(partial(pick, list(messages)), list)
    else:
        picked = tools if pick is None else pick(list(messages))
    names = []
    for wanted in await picked if inspect.isawaitable(picked) else picked:
        if not (found := [tool.name for tool in tools if wanted in (tool, tool.name, tool.function)]):
            raise ValueError(f"pick_tools gave {wanted!r}, which is not one of the agent's tools.")
        names += found
    return list(dict.fromkeys(names))


class _Mark(Protocol):
    def __call__(self, function: Callable[P, R], /) -> Tool[P, R]: ...


class _Marks(TypedDict, total=False):
    name: str
    description: str | None
    schema: Json | None
    read_only: bool
    needs_approval: bool


@overload
def tool(function: Callable[P, R], **marks: Unpack[_Marks]) -> Tool[P, R]: ...
@overload
def tool(function: None = None, **marks: Unpack[_Marks]) -> _Mark: ...
def tool(
    function: Callable[..., Any] | None = None,
    *,
    name: str = "",
    description: str | None = None,
    schema: Json | None = None,
    read_only: bool = False,
    needs_approval: bool = False,
) -> object:
    """Mark a function, as in `@tool(read_only=True)`. One with no marks is a tool as it stands."""
    mark = partial(
        Tool, name=name, description=description, schema=schema, read_only=read_only, needs_approval=needs_approval
    )
    return mark(function) if function else mark
