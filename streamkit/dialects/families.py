"""The table of dialects: each family's spelling of the grammar. `docs/behaviour.md` shows what they look like."""

import re
from functools import lru_cache, partial
from typing import Any

from streamkit.arguments.cursor import NotMine
from streamkit.dialects import grammar, pairs, python_calls
from streamkit.dialects.dialect import Dialect, Place, Unmarked
from streamkit.dialects.grammar import Grammar, ReadCalls, attribute_key, attribute_name, declared_before
from streamkit.dialects.json_calls import read_fenced_json_calls, read_json_calls, read_keyed_calls
from streamkit.dialects.literals import longest_first
from streamkit.dialects.markup import Call, Markup
from streamkit.dialects.reader import FENCE
from streamkit.dialects.tags import M3, Parameters
from streamkit.jsontext import Json

Tags = tuple[str, ...]


def _row(family: str, wrappers: Tags, closers: Tags = (), openers: Tags = (), **parts: Any) -> Dialect:
    """An opener that is no tag counts only after a wrapper."""
    markers = (*wrappers, *(opener for opener in openers if opener[0] in "<]"))
    parse = Grammar(wrappers=longest_first(wrappers), openers=openers, **parts)
    return Dialect(family, markers, parse, closers=closers)


def _bare(family: str, closers: Tags = (), starts: Tags = (), place: Place = Place.SENTENCE, **parts: Any) -> Dialect:
    return Unmarked(family, starts, Grammar(**parts), closers=closers, place=place)


def _listed(family: str, *wrappers: str, closers: Tags = (), calls: ReadCalls = read_fenced_json_calls) -> Dialect:
    return _row(family, wrappers, (*_closing(*wrappers), *closers), calls=calls)


def _tagged(family: str, wrappers: Tags, tags: Parameters, **parts: Any) -> Dialect:
    return _row(family, wrappers, tags.call_ends, body=tags, **parts)


def _closing(*tags: str) -> Tags:
    """The closers of those that are XML tags."""
    return tuple(
        re.sub(r"<(?=[^<]*\Z)", "</", tag).replace("=", " ").rstrip() + ">" * (tag[-1] != ">")
        for tag in tags
        if re.fullmatch(r"(?:.*\[)?<(?:\w|\W+[A-Z]{4}\W| )[^<]*(?<![|｜]>)", tag)
    )


def _spellings(*tokens: str) -> Tags:
    """Servers and templates write DeepSeek's tokens with ASCII bars and underscores too."""
    return tuple({t.replace("｜", bar).replace("▁", low): 0 for t in tokens for bar in "｜|" for low in "▁_"})


def _function_tags(*wrappers: str, framed: bool = True) -> Parameters:
    """`<function=tide><parameter=port>Brest</parameter></function>`"""
    closers = ("</parameter>", "</parameter >", "</ parameter>", "< /parameter>")
    ends, starts = ("</function>", *_closing(*wrappers)), ("<function=", *wrappers)
    return Parameters(("<parameter", "< parameter"), grammar.label_key, closers, ends, starts, ("parameter=",), framed)


def _function(family: str, *wrappers: str, framed: bool = True, openers: Tags = ("<function=",)) -> Dialect:
    return _tagged(family, wrappers, _function_tags(*wrappers, framed=framed), openers=openers, name=grammar.label)


def _invoke(family: str, prefixes: Tags, *wrappers: str, closers: Tags = (), tags: str = "invoke parameter") -> Dialect:
    """`<invoke name="tide"><parameter name="port">Brest</parameter></invoke>`, with a prefix in each tag."""
    invokes, openers = (tuple(f"{prefix}{tag} " for prefix in prefixes) for tag in tags.split())
    ends = (*_closing(*invokes, *wrappers), *closers)
    body = Parameters(openers, attribute_key, _closing(*openers), ends, invokes, cdata=family == "minicpm")
    return _tagged(family, wrappers, body, openers=invokes, name=attribute_name("name", ">", "/>"))


def _key_tags(*wrappers: str, tag: str = "arg_{}") -> Parameters:
    """`<arg_key>port</arg_key><arg_value>Brest</arg_value>`"""
    key, value, kind = map(tag.format, ("key", "value", "type"))
    read_key = grammar.element_key(f"</{key}>", f"<{value}>", kind)
    return Parameters((f"<{key}>",), read_key, (f"</{value}>",), _closing(*wrappers), wrappers)


def _keyed(family: str, *wrappers: str, tag: str = "arg_{}", fillers: Tags = ()) -> Dialect:
    tags = _key_tags(*wrappers, tag=tag)
    return _tagged(family, wrappers, tags, fillers=(*fillers, *tags.closers, *_closing(*tags.openers)))


@lru_cache(maxsize=8)
def _hunyuan(suffix: str) -> Dialect:
    wrappers = (f"<tool_calls{suffix}>", f"<tool_call{suffix}>")
    return _keyed("hunyuan", *wrappers, tag=f"arg_{{}}{suffix}", fillers=(f"<tool_sep{suffix}>",))


def _read_hunyuan(markup: Markup) -> list[Call]:
    """Every tag ends in a suffix that belongs to the tokenizer."""
    dialect = _hunyuan(f":{markup.name()}")
    markup.expect(">", tight=True)
    markup.named, markup.markers, markup.closers = None, dialect.markers, dialect.closers
    return list(dialect.parse(markup))


def _read_inkling(markup: Markup) -> list[Call]:
    if markup.marker != _INKLING and not markup.accept(_INKLING):
        markup.name()
        markup.expect(_INKLING)
    return read_json_calls(markup)


def _read_phi(markup: Markup) -> list[Call]:
    markup.position -= len("[")
    return read_json_calls(markup)


def _deepseek_name(markup: Markup) -> str:
    """V3 writes `function` where V3.1 has the name, and the name after the separator."""
    name = markup.name()
    markup.accept(*_DEEPSEEK_SEPARATOR)
    return markup.name() if name == "function" and not markup.peek("{", "```") else name


def _message_body(markup: Markup) -> Json | str:
    """What follows Harmony's header: JSON, Beam's tags, or Muse's `invoke` element."""
    if not markup.peek("<atem:"):
        return (
            _BEAM(markup)
            if markup.peek("<rfl:") or "xml" in markup.text[markup.position - 16 : markup.position]
            else markup.json()
        )
    markup.closers += _MUSE.closers
    addressed = markup.tools.resolve(markup.named or "")
    [call] = _MUSE.parse(markup)
    if markup.tools.resolve(call.name) != addressed:
        raise NotMine
    return call.arguments


def _plamo(*names: str) -> Tags:
    return tuple(f"<|plamo:{name}:plamo|>" for name in names)


_DSML = (
    "<｜DSML｜",
    "<｜DSML｜ ",
    "<｜｜DSML｜｜",
    "<|DSML|",
    "<|DSML| ",
    "<||DSML||",
    "< ",
)  # the last is V4.1's, stripped
_INVOKE_WRAPPERS = (
    *(
        f"{prefix}{name}>"
        for prefix in _DSML
        for name in ("function_calls", "tool_calls", "toolcalls", "tool", "calls")
    ),
    *("<function_calls>", "<tool_calls>", "<tool_call>", "<minimax:tool_call>", f"{M3}<tool_call>"),
)
_DEEPSEEK_SEPARATOR = _spellings("<｜tool▁sep｜>")
_DEEPSEEK_ENDS = _spellings("<｜tool▁call▁end｜>", "<｜tool▁calls▁end｜>")
_KIMI_ENDS, _KIMI_ARGUMENTS = ("<|tool_call_end|>", "<|tool_calls_section_end|>"), ("<|tool_call_argument_begin|>",)
_KIMI_K3 = Parameters(
    ("<|open|>argument ",),
    partial(attribute_key, attribute="key", tag_end="<|sep|>"),
    ("<|close|>argument<|sep|>",),
    ("<|close|>call<|sep|>", "<|close|>tools<|sep|>"),
    ("<|open|>call ",),
)
_INKLING = "<|content_invoke_tool_json|>"
_MUSE = _invoke("muse", ("<atem:",), "<atem:function_calls>")
_BEAM = Parameters(
    ("<rfl:parameter ",), attribute_key, ("</rfl:parameter>",), ("<|call|>",), ("<|start|>",), framed=True
)
_CHANNELS = ("commentary", "analysis", "final")
_HARMONY: dict[str, Any] = {
    "closers": ("<|call|>", "<|end|>"),
    "name": grammar.recipient,
    "fillers": ("<|channel|>", *_CHANNELS, "<|constrain|>", "json", "code", "xml", "<|message|>"),
    "body": _message_body,
}
_RECIPIENTS = tuple(f"{role}{channel} to=".lstrip() for role in ("assistant", "") for channel in (*_CHANNELS, ""))
_MISTRAL: dict[str, Any] = {"name": grammar.mistral_name, "fillers": ("[ARGS]",), "body": grammar.mistral_body}
_HERMES_INVENTIONS = ("<function>", "<function-call>", "<tools>", "<tool>", "<tool_use>", "<toolcall>", "<tool-call>")

# fmt: off
DIALECTS: tuple[Dialect, ...] = (
    # JSON that holds the name
    _listed("hermes", "<tool_call>", "<tool_calls>"),
    _row("hermes", _HERMES_INVENTIONS, _closing(*_HERMES_INVENTIONS), calls=read_json_calls, tentative=True),
    _listed("llama", "<|python_tag|>", closers=("<|eom_id|>", "<|eot_id|>")),
    _listed("granite", "<|tool_call|>", "<function_call>"),
    _listed("phi", "<|tool_call|>", closers=("<|/tool_call|>",)),
    _listed("phi", "functools[", calls=_read_phi),
    _listed("lmstudio", "[TOOL_REQUEST]", closers=("[END_TOOL_REQUEST]",)),
    _listed("mistral", "[TOOL_CALLS]", closers=("</s>",)),
    _listed("longcat", "<longcat_tool_call>"),
    _listed("nemotron", "<TOOLCALL>"),
    _listed("dots", "<dots_function_call>"),
    _listed("k2-horizon", "<ifm|tool_calls>", "<ifm|tool_call>"),
    _listed("internlm", "<|action_start|>", "<|plugin|>", closers=("<|action_end|>",)),
    _listed("cohere", "<|START_ACTION|>", closers=("<|END_ACTION|>",)),
    _listed("gigachat", "<|function_call|>", "function call<|role_sep|>"),
    _listed("apertus", "<|tools_prefix|>", closers=("<|tools_suffix|>",), calls=read_keyed_calls),
    Dialect("inkling", ("<|message_model|>", _INKLING), _read_inkling, closers=("<|end_message|>",)),
    _bare("json", ("</tool_call>",), ("{", "["), calls=read_json_calls),
    FENCE,
    # A name, then Gemma's pairs
    _row("gemma", ("<|tool_call>", "<start_function_call>", "<call>"), pairs.CLOSERS, name=grammar.gemma_name,
         body=pairs.read_arguments),
    _row("gemma", ("call:",), pairs.CLOSERS, name=grammar.stripped_gemma_name, body=pairs.read_arguments),
    _bare("gemma", pairs.CLOSERS, name=declared_before("{"), body=pairs.read_arguments),
    _row("gemini", ("<call:", "<default_api:", "<function:"), ("</default_api:call>", "</call>"),
         body=pairs.read_tag_arguments),
    # A name, then tags
    _row("llama", ("<function=",), ("</function>",), fillers=(">",)),
    _function("qwen", "<tool_call>", openers=("<function=", "function=", '{"name":')),
    _function("qwen", "<seed:tool_call>", framed=False),
    _row("qwen", ("<tool_call>",), ("</function>", "</tool_call>"), ("<parameter=",), name=grammar.label,
         body=_function_tags("<tool_call>"), tentative=True),
    _function("zaya", "<zyphra_tool_call>"),
    _invoke("invoke", ("<", *_DSML, f"{M3}<"), *_INVOKE_WRAPPERS),
    _invoke("dots", ("<",), "<dots_function_call>"),
    _invoke("ernie", ("<",), "<ernie:tool_call>"),
    _invoke("gigachat", ("<｜GCML｜",), "<｜GCML｜tool_calls>", "<｜GCML｜function_calls>"),
    _invoke("step", ("<steptml:",), "<｜tool_calls_begin｜>", "<｜tool_call_begin｜>function<｜tool_sep｜>",
            closers=("<｜tool_call_end｜>", "<｜tool_calls_end｜>")),
    _invoke("minicpm", ("<",), tags="function param"),
    _MUSE,
    _tagged("kimi", ("<|open|>tools<|sep|>",), _KIMI_K3, openers=_KIMI_K3.call_openers,
            name=attribute_name("tool", "<|sep|>")),
    _keyed("glm", "<tool_call>"),
    _bare("glm", ("</tool_call>",), place=Place.LINE, name=declared_before("<arg_key>", tight=False),
          body=_key_tags("<tool_call>")),
    _keyed("k2-horizon", "<ifm|tool_calls>", "<ifm|tool_call>", tag="ifm|arg_{}"),
    _keyed("iquest", "<iquest_tool_call>"),
    _keyed("xing", "<tool_call>", tag="param_{}"),
    _hunyuan(""),
    Dialect("hunyuan", ("<tool_calls:", "<tool_call:"), _read_hunyuan),
    # A name, then JSON
    _row("mistral", ("[TOOL_CALLS]",), ("</s>",), **_MISTRAL),
    _bare("mistral", **_MISTRAL),
    _row("kimi", ("<|tool_calls_section_begin|>", "<|tool_call_begin|>"), _KIMI_ENDS, name=grammar.kimi_name,
         fillers=_KIMI_ARGUMENTS),
    _bare("kimi", _KIMI_ENDS, name=grammar.kimi_name, fillers=_KIMI_ARGUMENTS),
    _row("deepseek", _spellings("<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>"), _DEEPSEEK_ENDS, name=_deepseek_name,
         body=grammar.fenced_json),
    _bare("deepseek", _DEEPSEEK_ENDS, name=declared_before(*_DEEPSEEK_SEPARATOR), fillers=_DEEPSEEK_SEPARATOR),
    _row("plamo", _plamo("begin_tool_requests", "begin_tool_request", "begin_tool_name"),
         _plamo("end_tool_arguments", "end_tool_request", "end_tool_requests"),
         fillers=(*_plamo("end_tool_name", "begin_tool_arguments"), "<|plamo:constrain|>", "json", "<|plamo:msg|>")),
    _row("harmony", ("<|start|>assistant", "<|start|> assistant", "<|channel|>"), **_HARMONY),
    _bare("harmony", starts=_RECIPIENTS, **_HARMONY),
    # Python
    _listed("pythonic", "<|python_start|>", "<|python_tag|>", closers=("<|python_end|>",),
          calls=python_calls.read_call_or_list),
    _listed("lfm", "<|tool_call_start|>", closers=("<|tool_call_end|>",), calls=python_calls.read_call_or_list),
    _listed("olmo", "<function_calls>", calls=python_calls.read_statements),
    Dialect("tool_code", ("```tool_code",), python_calls.read_fence, closers=("```",)),
    _bare("pythonic", starts=("[",), place=Place.LINE, calls=python_calls.read_list),
)
"""Those that `ExtractToolCalls` knows by default. Where several share a marker, they are tried in this order."""
# fmt: on
