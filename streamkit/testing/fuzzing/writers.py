"""Calls as each family of models writes them, and which values each form can carry without ambiguity."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

from streamkit.testing.fuzzing.truth import Call

FENCE = "```"


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


@dataclass(frozen=True)
class Form:
    name: str
    body: Callable[[Call], str]
    _: KW_ONLY
    opener: str = ""
    """Before the calls. `closer` follows them, and may be lost without harm."""
    closer: str = ""
    between: str = ""
    cannot_hold: str = ""
    """A pattern for the strings that have no certain spelling in this form."""
    has_marker: bool = True

    def write(self, calls: list[Call]) -> str:
        return self.opener + self.between.join(map(self.body, calls)) + self.closer

    def can_write(self, calls: list[Call]) -> bool:
        values = [value for call in calls for value in call.arguments.values()]
        return not (self.cannot_hold and any(re.search(self.cannot_hold, text, re.S) for text in _strings(values)))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


def _named(call: Call, key: str = "arguments") -> str:
    return as_json({"name": call.name, key: call.arguments})


def _pairs(value: Any, quote: str) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_pairs(inner, quote)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(_pairs(inner, quote) for inner in value) + "]"
    return f"{quote}{value}{quote}" if isinstance(value, str) else as_json(value)


def _gemma(template: str, quote: str) -> Callable[[Call], str]:
    return lambda call: template % (call.name + _pairs(call.arguments, quote))


def _with_json(template: str) -> Callable[[Call], str]:
    return lambda call: template % (call.name, as_json(call.arguments))


def _with_tags(template: str, parameter: str) -> Callable[[Call], str]:
    def tag(key: str, value: Any) -> str:
        is_text = isinstance(value, str)
        kind = "string" if is_text else "json"
        return parameter.format(
            key=key, value=value if is_text else as_json(value), is_text=as_json(is_text), kind=kind
        )

    return lambda call: template % (call.name, "".join(tag(*pair) for pair in call.arguments.items()))


def _elements(value: Any) -> str:
    if isinstance(value, dict | list):
        pairs = value.items() if isinstance(value, dict) else (("item", inner) for inner in value)
        return "".join(f"<{key}>{_elements(inner)}</{key}>" for key, inner in pairs)
    return value if isinstance(value, str) else as_json(value)


def _python(call: Call) -> str:
    return f"{call.name}({', '.join(f'{key}={value!r}' for key, value in call.arguments.items())})"


_GEMMA_QUOTE = '<|"|>'
_BARE = r"""\A\Z|\A[\s"']|\s\Z|[{}\[\],<]"""
_EDGE = r"\A\n|\n\Z"
_DSML = _with_tags(
    '<｜DSML｜invoke name="%s">\n%s</｜DSML｜invoke>\n',
    '<｜DSML｜parameter name="{key}" string="{is_text}">{value}</｜DSML｜parameter>\n',
)
_HARMONY = "<|start|>assistant<|channel|>commentary to=functions.%s <|constrain|>json<|message|>%s"

FORMS = (
    Form("hermes", _named, opener="<tool_call>\n", between="\n</tool_call>\n<tool_call>\n", closer="\n</tool_call>"),
    Form("hermes array", _named, opener="<tool_call>[", between=", ", closer="]</tool_call>"),
    Form("gemma", _gemma("<|tool_call>call:%s", _GEMMA_QUOTE), between="<tool_call|>", closer="<tool_call|>"),
    Form("gemma stripped", _gemma("call:%s", ""), cannot_hold=_BARE),
    Form("functiongemma", _gemma("<start_function_call>call:%s<end_function_call>", "<escape>")),
    Form("gemini", _gemma("<call:default_api:%s/>", ""), cannot_hold=_BARE),
    Form("tool_code", lambda c: f"print(default_api.{_python(c)})\n", opener=f"{FENCE}tool_code\n", closer=FENCE),
    Form(
        "qwen",
        _with_tags("<tool_call>\n<function=%s>\n%s</function>", "<parameter={key}>\n{value}\n</parameter>\n"),
        between="\n</tool_call>\n",
        closer="\n</tool_call>",
    ),
    Form("mistral array", _named, opener="[TOOL_CALLS][", between=", ", closer="]"),
    Form("mistral with ids", _with_json("[TOOL_CALLS]%s[CALL_ID]a1B2c3D4e[ARGS]%s")),
    Form("mistral", _with_json("[TOOL_CALLS]%s[ARGS]%s")),
    Form("llama", lambda call: _named(call, "parameters"), opener="<|python_tag|>", between="; ", closer="<|eom_id|>"),
    Form("llama tag", _with_json("<function=%s>%s"), between="</function>", closer="</function>"),
    Form("llama 4", _python, opener="<|python_start|>[", between=", ", closer="]<|python_end|>"),
    Form(
        "deepseek",
        _with_json(f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>%s\n{FENCE}json\n%s\n{FENCE}<｜tool▁call▁end｜>"),
        opener="<｜tool▁calls▁begin｜>",
        closer="<｜tool▁calls▁end｜>",
    ),
    Form("deepseek 3.1", _with_json("<｜tool▁call▁begin｜>%s<｜tool▁sep｜>%s<｜tool▁call▁end｜>")),
    Form("dsml", _DSML, opener="<｜DSML｜function_calls>\n", closer="</｜DSML｜function_calls>", cannot_hold=_EDGE),
    Form(
        "minimax",
        _with_tags('<invoke name="%s">\n%s</invoke>', '<parameter name="{key}">{value}</parameter>\n'),
        opener="<minimax:tool_call>",
        closer="</minimax:tool_call>",
        cannot_hold=_EDGE,
    ),
    Form(
        "minimax elements",
        lambda call: f'<invoke name="{call.name}">{_elements(call.arguments)}</invoke>',
        opener="<tool_call>",
        closer="</tool_call>",
        cannot_hold=_EDGE,
    ),
    Form(
        "glm",
        _with_tags("<tool_call>%s%s</tool_call>", "<arg_key>{key}</arg_key><arg_value>{value}</arg_value>"),
        cannot_hold=_EDGE,
    ),
    Form(
        "kimi",
        _with_json("<|tool_call_begin|>functions.%s:0<|tool_call_argument_begin|>%s<|tool_call_end|>"),
        opener="<|tool_calls_section_begin|>",
        closer="<|tool_calls_section_end|>",
    ),
    Form(
        "kimi 3",
        _with_tags(
            '<|open|>call tool="%s" index="1"<|sep|>%s<|close|>call<|sep|>',
            '<|open|>argument key="{key}" type="{kind}"<|sep|>{value}<|close|>argument<|sep|>',
        ),
        opener="<|open|>tools<|sep|>",
        closer="<|close|>tools<|sep|>",
        cannot_hold=_EDGE,
    ),
    Form("harmony", _with_json(_HARMONY), between="<|call|>", closer="<|call|>"),
    Form("granite", _named, opener="<|tool_call|>[", between=",", closer="]"),
    Form("phi", _named, opener="functools[", between=", ", closer="]"),
    Form("lmstudio", lambda call: f"[TOOL_REQUEST]{_named(call)}[END_TOOL_REQUEST]"),
    Form("bare JSON", _named, between="\n", has_marker=False),
    Form("bare array", _named, opener="[", between=", ", closer="]", has_marker=False),
    Form("pythonic", _python, opener="[", between=", ", closer="]", has_marker=False),
    Form("mistral stripped", _with_json("%s%s"), has_marker=False),
    Form("mistral stripped with ids", _with_json("%sa1B2c3D4e%s"), has_marker=False),
    Form("kimi stripped", _with_json("functions.%s:0%s"), has_marker=False),
    Form("harmony stripped", _with_json("assistantcommentary to=functions.%s json%s"), has_marker=False),
)
