"""Calls as each family of models writes them, and which values each form can carry without ambiguity."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

from streamkit.testing.fuzzing.truth import MeantCall

FENCE = "```"


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


@dataclass(frozen=True)
class Form:
    """One way to write calls as text."""

    name: str
    body: Callable[[MeantCall], str]
    _: KW_ONLY
    opener: str = ""
    """What stands before the calls."""
    closer: str = ""
    """What follows them. It may be lost without harm."""
    between: str = ""
    cannot_hold: str = ""
    """A pattern for the strings that have no certain spelling in this form."""
    has_bare_keys: bool = False
    """Whether keys have no quotes, so that only a word is certain as one."""
    has_marker: bool = True

    def write(self, calls: list[MeantCall]) -> str:
        return self.opener + self.between.join(map(self.body, calls)) + self.closer

    def can_write(self, calls: list[MeantCall]) -> bool:
        values = [inner for call in calls for value in call.arguments.values() for inner in _with_all_inside(value)]
        keys = [key for value in values if isinstance(value, dict) for key in value]
        if self.has_bare_keys and not all(key.isidentifier() for key in keys):
            return False
        if not self.cannot_hold:
            return True
        return not any(re.search(self.cannot_hold, value, re.DOTALL) for value in values if isinstance(value, str))


def _with_all_inside(value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _with_all_inside(inner)


def _named(call: MeantCall, key: str = "arguments") -> str:
    return as_json({"name": call.name, key: call.arguments})


def _pairs(value: Any, quote: str, null: str) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_pairs(inner, quote, null)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(_pairs(inner, quote, null) for inner in value) + "]"
    if isinstance(value, str):
        return f"{quote}{value}{quote}"
    return null if value is None else as_json(value)


def _gemma(template: str, quote: str, null: str = "null") -> Callable[[MeantCall], str]:
    return lambda call: template % (call.name + _pairs(call.arguments, quote, null))


def _with_json(template: str) -> Callable[[MeantCall], str]:
    return lambda call: template % (call.name, as_json(call.arguments))


def _with_tags(template: str, parameter: str) -> Callable[[MeantCall], str]:
    def tag(key: str, value: Any) -> str:
        is_text = isinstance(value, str)
        kind = "string" if is_text else "json"
        return parameter.format(
            key=key, value=value if is_text else as_json(value), is_text=as_json(is_text), kind=kind
        )

    return lambda call: template % (call.name, "".join(tag(*pair) for pair in call.arguments.items()))


def _with_keys(wrapper: str, tag: str, after_name: str = "") -> Callable[[MeantCall], str]:
    key, value = tag % "key", tag % "value"
    return _with_tags(f"<{wrapper}>%s{after_name}%s</{wrapper}>", f"<{key}>{{key}}</{key}><{value}>{{value}}</{value}>")


def _invoke(prefix: str) -> Callable[[MeantCall], str]:
    parameter = f'<{prefix}parameter name="{{key}}">{{value}}</{prefix}parameter>'
    return _with_tags(f'<{prefix}invoke name="%s">%s</{prefix}invoke>', parameter)


def _plamo(text: str) -> str:
    return text.replace("«", "<|plamo:").replace("»", ":plamo|>")


def _elements(value: Any) -> str:
    if isinstance(value, dict | list):
        pairs = value.items() if isinstance(value, dict) else (("item", inner) for inner in value)
        return "".join(f"<{key}>{_elements(inner)}</{key}>" for key, inner in pairs)
    return value if isinstance(value, str) else as_json(value)


def _inkling(call: MeantCall) -> str:
    return f"{call.name}<|content_invoke_tool_json|>{_named(call, 'args')}<|end_message|>"


def _python(call: MeantCall) -> str:
    return f"{call.name}({', '.join(f'{key}={value!r}' for key, value in call.arguments.items())})"


_GEMMA_QUOTE = '<|"|>'
_BARE = r"""\A\Z|\A[\s"']|\s\Z|[{}\[\],<]"""
_FRAMED = "<parameter={key}>\n{value}\n</parameter>\n"
_DSML = _with_tags(
    '<｜DSML｜invoke name="%s">\n%s</｜DSML｜invoke>\n',
    '<｜DSML｜parameter name="{key}" string="{is_text}">{value}</｜DSML｜parameter>\n',
)
_HARMONY = "<|start|>assistant<|channel|>commentary to=functions.%s <|constrain|>json<|message|>%s"

FORMS = (
    Form("hermes", _named, opener="<tool_call>\n", between="\n</tool_call>\n<tool_call>\n", closer="\n</tool_call>"),
    Form("hermes array", _named, opener="<tool_call>[", between=", ", closer="]</tool_call>"),
    Form(
        "gemma",
        _gemma("<|tool_call>call:%s", _GEMMA_QUOTE),
        between="<tool_call|>",
        closer="<tool_call|>",
        has_bare_keys=True,
    ),
    Form("gemma stripped", _gemma("call:%s", ""), cannot_hold=_BARE, has_bare_keys=True),
    Form("functiongemma", _gemma("<start_function_call>call:%s<end_function_call>", "<escape>"), has_bare_keys=True),
    Form("gemini", _gemma("<call:default_api:%s/>", ""), cannot_hold=_BARE, has_bare_keys=True),
    Form("tool_code", lambda c: f"print(default_api.{_python(c)})\n", opener=f"{FENCE}tool_code\n", closer=FENCE),
    Form(
        "qwen",
        _with_tags("<tool_call>\n<function=%s>\n%s</function>", _FRAMED),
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
    Form("dsml", _DSML, opener="<｜DSML｜function_calls>\n", closer="</｜DSML｜function_calls>"),
    Form(
        "minimax",
        _with_tags('<invoke name="%s">\n%s</invoke>', '<parameter name="{key}">{value}</parameter>\n'),
        opener="<minimax:tool_call>",
        closer="</minimax:tool_call>",
    ),
    Form(
        "minimax elements",
        lambda call: f'<invoke name="{call.name}">{_elements(call.arguments)}</invoke>',
        opener="<tool_call>",
        closer="</tool_call>",
    ),
    Form("glm", _with_keys("tool_call", "arg_%s")),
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
    ),
    Form("harmony", _with_json(_HARMONY), between="<|call|>", closer="<|call|>"),
    Form("granite", _named, opener="<|tool_call|>[", between=",", closer="]"),
    Form("phi", _named, opener="functools[", between=", ", closer="]"),
    Form("lmstudio", lambda call: f"[TOOL_REQUEST]{_named(call)}[END_TOOL_REQUEST]"),
    # These families only spell one of the forms above in their own way.
    Form("longcat", lambda call: f"<longcat_tool_call>{_named(call)}</longcat_tool_call>"),
    Form("nemotron", _named, opener="<TOOLCALL>[", between=", ", closer="]</TOOLCALL>"),
    Form("gigachat", lambda call: f"<|function_call|>{_named(call)}"),
    Form("internlm", lambda call: f"<|action_start|><|plugin|>{_named(call, 'parameters')}<|action_end|>"),
    Form("inkling", lambda call: f"<|message_model|>{_inkling(call)}"),
    Form(
        "solar",
        _with_json("<|tool_call:begin|>k3v9x0q2mb<|tool_call:name|>%s<|tool_call:args|>%s<|tool_call:end|>"),
        opener="<|tool_calls|>",
        closer="<|calls|>",
    ),
    Form(
        "deepseek with objects",
        lambda call: f" <｜tool▁call▁begin｜> {_named(call, 'parameters')} <｜tool▁call▁end｜> ",
        opener="<｜tool▁calls▁begin｜> ",
        closer=" <｜tool▁calls▁end｜>",
    ),
    Form("llama 4 with JSON", lambda call: _named(call, "parameters"), opener="<|python_start|><|python_end|>"),
    Form("gemma with None", _gemma("<|tool_call>call:%s<tool_call|>", _GEMMA_QUOTE, null="None"), has_bare_keys=True),
    Form(
        "cohere",
        _with_json('{"tool_call_id":"0","tool_name":"%s","parameters":%s}'),
        opener="<|START_ACTION|>[",
        between=",",
        closer="]<|END_ACTION|>",
    ),
    Form("apertus", _with_json('{"%s":%s}'), opener="<|tools_prefix|>[", between=",", closer="]<|tools_suffix|>"),
    Form("lfm", _python, opener="<|tool_call_start|>[", between=", ", closer="]<|tool_call_end|>"),
    Form("olmo", _python, opener="<function_calls>", between="\n", closer="</function_calls>"),
    Form(
        "k2 horizon", _with_keys("ifm|tool_call", "ifm|arg_%s"), opener="<ifm|tool_calls>", closer="</ifm|tool_calls>"
    ),
    Form(
        "hunyuan",
        _with_keys("tool_call:opensource", "arg_%s:opensource", after_name="<tool_sep:opensource>"),
        opener="<tool_calls:opensource>",
        closer="</tool_calls:opensource>",
    ),
    Form("iquest", _with_keys("iquest_tool_call", "arg_%s")),
    Form("xing", _with_keys("tool_call", "param_%s")),
    Form("zaya", _with_tags("<zyphra_tool_call>\n<function=%s>\n%s</function>\n</zyphra_tool_call>", _FRAMED)),
    Form("minicpm", _with_tags('<function name="%s">%s</function>', '<param name="{key}">{value}</param>')),
    Form("muse", _invoke("atem:"), opener="<atem:function_calls>", closer="</atem:function_calls>"),
    Form("dots", _invoke(""), opener="<dots_function_call>", closer="</dots_function_call>"),
    Form("ernie", _invoke(""), opener="<ernie:tool_call>", closer="</ernie:tool_call>"),
    Form("gcml", _invoke("｜GCML｜"), opener="<｜GCML｜tool_calls>", closer="</｜GCML｜tool_calls>"),
    Form(
        "step",
        lambda call: f"<｜tool_call_begin｜>function<｜tool_sep｜>{_invoke('steptml:')(call)}<｜tool_call_end｜>",
        opener="<｜tool_calls_begin｜>",
        closer="<｜tool_calls_end｜>",
    ),
    Form(
        "beam",
        _with_tags(
            "<|start|>assistant to=%s<|channel|>analysis <|constrain|>xml<|message|>%s<|call|>",
            '<rfl:parameter name="{key}">\n{value}\n</rfl:parameter>',
        ),
    ),
    Form(
        "plamo",
        _with_json(
            _plamo("«begin_tool_request»«begin_tool_name»%s«end_tool_name»«begin_tool_arguments»")
            + _plamo("<|plamo:constrain|>json<|plamo:msg|>%s«end_tool_arguments»«end_tool_request»")
        ),
        opener=_plamo("«begin_tool_requests»"),
        closer=_plamo("«end_tool_requests»"),
    ),
    # These have no marker.
    Form("bare JSON", _named, between="\n", has_marker=False),
    Form("bare array", _named, opener="[", between=", ", closer="]", has_marker=False),
    Form("pythonic", _python, opener="[", between=", ", closer="]", has_marker=False),
    Form("mistral stripped", _with_json("%s%s"), has_marker=False),
    Form("mistral stripped with ids", _with_json("%sa1B2c3D4e%s"), has_marker=False),
    Form("inkling, name first", _inkling, between="<|message_model|>", has_marker=False),
    Form("kimi stripped", _with_json("functions.%s:0%s"), has_marker=False),
    Form("harmony stripped", _with_json("assistantcommentary to=functions.%s json%s"), has_marker=False),
)
