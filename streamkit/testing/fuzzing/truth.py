"""What the model means to say: prose, and calls drawn from tool schemas."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamkit.jsontext import Json
from streamkit.testing.fuzzing.chooser import Chooser

_WORDS = ("the", "tide", "turns", "at", "six", "Lyon", "42", "café", "好的", "😀", "well,")
# Each of these looks like the start of something, and is only prose.
_LOOKALIKES = (
    *("a < b", "<b>bold</b>", "<tool", "<|", "[1]", "[TOOL", "{x}", '{"a": 1}', "f(x=1)", "`code`", "~", "it's"),
    *("call", "call: me", "recall:x", "functools", "get_weather", "analysis", "think", '"quoted"', "\\", "\u2028x"),
)
_SPACES = (" ", " ", " ", " ", "\n", "\n\n", "  ", "\r\n")
_PIECES = (
    *("a", "Lyon", "x y", " ", "12", "true", "é", "😀", ",", ":", ", b: ", "=", '"', "'", "\\", "\\n", "\n", "\t"),
    *("{", "}", "[", "]", "(", ")", "<", ">", "/>", "`", "```", "&amp;", "//", "#", "C:\\new", "\u2028"),
    *("</tool_call> a", "<tool_call|> a", "</parameter> a", "</function> a", "<|im_end|>", "</think>", "[TOOL_CALLS]"),
    *("<b>x</b>", "<tool_call> a", "<|im_start|>user", "<tool_response>", "\r\n", "  ", "3.10", "Q:\nsee a.md"),
)
_NUMBERS = (1.5, -0.25, 1e-07, 12345.678)

_STRING, _INTEGER = {"type": "string"}, {"type": "integer"}


def _object(required: str = "", **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": required.split()}


TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": schema}}
    for name, schema in {
        "get_weather": _object("city", city=_STRING, days=_INTEGER),
        "get_time": _object(),
        "write_file": _object("path content", path=_STRING, content=_STRING, append={"type": "boolean"}),
        "search-docs": _object("query", query=_STRING, score={"type": "number"}, year={"type": ["integer", "null"]}),
        "add_event": _object(
            "title",
            title=_STRING,
            tags={"type": "array", "items": _STRING},
            guests={"type": "array", "items": _object("name", name=_STRING, seats=_INTEGER)},
            place=_object("town", town=_STRING),
        ),
    }.items()
]


class MeantCall(NamedTuple):
    name: str
    arguments: Json


@dataclass(frozen=True)
class Author:
    chooser: Chooser
    tools: Sequence[Json] = tuple(TOOLS)
    words: Sequence[str] = ()
    draw_arguments: Callable[[Json], Json] | None = None
    """For schemas that use more of JSON Schema than the built-in ones."""
    skip: Collection[str] = ()
    """Laws and kinds of fault that a case which builds on another must not draw."""

    def prose(self, *, plain: bool = False) -> str:
        """One or more sentences. They begin and end with a word."""
        chooser, vocabulary = self.chooser, (*_WORDS, *self.words, *(() if plain else _LOOKALIKES))
        middle = chooser.some(lambda: chooser.pick(vocabulary) + chooser.pick(_SPACES), 6)
        return f"{chooser.pick(('So', 'Well', 'Here'))} {''.join(middle)}{chooser.pick(('it is.', 'we go!', 'right?'))}"

    def maybe_prose(self) -> str:
        return self.prose() if self.chooser.flip() else ""

    def calls(self, most: int = 3) -> list[MeantCall]:
        return self.chooser.some(self.call, most, least=1)

    def call(self) -> MeantCall:
        function = self.chooser.pick(self.tools)["function"]
        return MeantCall(
            function["name"], (self.draw_arguments or self._value)(function.get("parameters") or _object())
        )

    def schema_of(self, call: MeantCall) -> Json:
        return next(t["function"].get("parameters") or {} for t in self.tools if t["function"]["name"] == call.name)

    def _value(self, schema: Json) -> Any:
        chooser = self.chooser
        match chooser.pick(schema["type"]) if isinstance(schema["type"], list) else schema["type"]:
            case "object":
                members = schema["properties"].items()
                return {
                    key: self._value(inner) for key, inner in members if key in schema["required"] or chooser.flip()
                }
            case "array":
                return chooser.some(lambda: self._value(schema["items"]), 3)
            case "string":
                pieces = (*_PIECES, *self.words) if chooser.flip() else _PIECES[:3]
                return "".join(chooser.some(lambda: chooser.pick(pieces), 4))
            case "integer":
                return chooser.below(2000) * chooser.pick((1, -1))
            case "number":
                return chooser.pick(_NUMBERS)
            case "boolean":
                return chooser.flip()
        return None
