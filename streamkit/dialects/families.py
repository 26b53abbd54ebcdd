"""The table of dialects: each family's spelling of the grammar. `docs/behaviour.md` shows what they look like."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from streamkit.arguments.cursor import NotMine
from streamkit.dialects import grammar, pairs, python_calls, rows
from streamkit.dialects.dialect import Dialect, Place
from streamkit.dialects.grammar import attribute_key, attribute_name, declared_before
from streamkit.dialects.json_calls import read_json_calls, read_keyed_calls
from streamkit.dialects.markup import Call, Markup
from streamkit.dialects.reader import FENCE
from streamkit.dialects.rows import Tags, bare, closing, function, invoke, keyed, listed, row, tagged
from streamkit.dialects.tags import M3, Parameters
from streamkit.jsontext import Json


def _spellings(*tokens: str) -> Tags:
    """Servers and templates write DeepSeek's tokens with ASCII bars and underscores too."""
    return tuple({t.replace("｜", bar).replace("▁", low): 0 for t in tokens for bar in "｜|" for low in "▁_"})


@lru_cache(maxsize=8)
def _hunyuan(suffix: str) -> Dialect:
    wrappers = (f"<tool_calls{suffix}>", f"<tool_call{suffix}>")
    return keyed("hunyuan", *wrappers, tag=f"arg_{{}}{suffix}", fillers=(f"<tool_sep{suffix}>",))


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
        return _BEAM(markup) if markup.peek("<rfl:", "<|call|>") else markup.json()
    markup.closers += _MUSE.closers
    addressed = markup.tools.resolve(markup.named or "")
    [call] = _MUSE.parse(markup)
    if markup.tools.resolve(call.name) != addressed:
        raise NotMine
    return call.arguments


def _plamo(*names: str) -> Tags:
    return tuple(f"<|plamo:{name}:plamo|>" for name in names)


# The last is V4.1's with its token stripped.
_DSML = ("<｜DSML｜", "<｜DSML｜ ", "<｜｜DSML｜｜", "<|DSML|", "<|DSML| ", "<||DSML||", "< ")
_PLAIN_WRAPPERS = ("<function_calls>", "<tool_calls>", "<tool_call>", "<minimax:tool_call>")
_INVOKE_WRAPPERS = (
    *(f"{tag}{name}>" for tag in _DSML for name in ("function_calls", "tool_calls", "toolcalls", "tool", "calls")),
    *(*_PLAIN_WRAPPERS, f"{M3}<tool_call>"),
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
_MUSE = invoke("muse", ("<atem:",), "<atem:function_calls>")
_BEAM = Parameters(
    ("<rfl:parameter ",), attribute_key, ("</rfl:parameter>",), ("<|call|>",), ("<|start|>",), framed=True
)
_HARMONY: dict[str, Any] = {
    "closers": ("<|call|>", "<|end|>"),
    "name": grammar.recipient,
    "fillers": ("<|channel|>", *grammar.CHANNELS, "<|constrain|>", "json", "code", "xml", "<|message|>"),
    "body": _message_body,
}
_RECIPIENTS = tuple(
    f"{role}{channel} to=".lstrip() for role in ("assistant", "") for channel in (*grammar.CHANNELS, "")
)
_MISTRAL: dict[str, Any] = {"name": grammar.mistral_name, "fillers": ("[ARGS]",), "body": grammar.mistral_body}
_HERMES_INVENTIONS = ("<function>", "<function-call>", "<tools>", "<tool>", "<tool_use>", "<toolcall>", "<tool-call>")

# fmt: off
DIALECTS: tuple[Dialect, ...] = (
    # JSON that holds the name
    listed("hermes", "<tool_call>", "<tool_calls>"),
    row("hermes", _HERMES_INVENTIONS, closing(*_HERMES_INVENTIONS), calls=read_json_calls, tentative=True),
    listed("llama", "<|python_tag|>", closers=("<|eom_id|>", "<|eot_id|>")),
    listed("granite", "<|tool_call|>", "<function_call>"),
    listed("phi", "<|tool_call|>", closers=("<|/tool_call|>",)),
    listed("phi", "functools[", calls=_read_phi),
    listed("lmstudio", "[TOOL_REQUEST]", closers=("[END_TOOL_REQUEST]",)),
    listed("mistral", "[TOOL_CALLS]", closers=("</s>",)),
    listed("longcat", "<longcat_tool_call>"),
    listed("nemotron", "<TOOLCALL>"),
    listed("dots", "<dots_function_call>"),
    listed("k2-horizon", "<ifm|tool_calls>", "<ifm|tool_call>"),
    listed("internlm", "<|action_start|>", "<|plugin|>", closers=("<|action_end|>",)),
    listed("cohere", "<|START_ACTION|>", closers=("<|END_ACTION|>",)),
    listed("gigachat", "<|function_call|>", "function call<|role_sep|>"),
    listed("apertus", "<|tools_prefix|>", closers=("<|tools_suffix|>",), calls=read_keyed_calls),
    Dialect("inkling", ("<|message_model|>", _INKLING), _read_inkling, closers=("<|end_message|>",)),
    bare("json", ("</tool_call>",), ("{", "["), calls=read_json_calls),
    FENCE,
    # A name, then Gemma's pairs
    row("gemma", ("<|tool_call>", "<start_function_call>", "<call>"), pairs.CLOSERS, name=grammar.gemma_name,
         body=pairs.read_arguments),
    listed("gemma", "<|tool_call>", closers=pairs.CLOSERS),
    row("gemma", ("call:",), pairs.CLOSERS, name=grammar.stripped_gemma_name, body=pairs.read_arguments),
    bare("gemma", pairs.CLOSERS, name=declared_before("{"), body=pairs.read_arguments),
    row("gemini", ("<call:", "<default_api:", "<function:"), ("</default_api:call>", "</call>"),
         body=pairs.read_tag_arguments),
    # A name, then tags
    row("llama", ("<function=",), ("</function>",), fillers=(">",)),
    function("qwen", "<tool_call>", openers=("<function=", "function=", '{"name":')),
    function("qwen", "<seed:tool_call>", framed=False),
    row("qwen", ("<tool_call>",), ("</function>", "</tool_call>"), ("<parameter=",), name=grammar.label,
         body=rows.function_tags("<tool_call>"), tentative=True),
    function("zaya", "<zyphra_tool_call>"),
    invoke("invoke", ("<", *_DSML, f"{M3}<"), *_INVOKE_WRAPPERS),
    replace(invoke("invoke", ("<",), "<tool_call>", tags="function parameter"), markers=("<tool_call>",)),
    tagged("invoke", _PLAIN_WRAPPERS, rows.function_tags("<invoke ", *_PLAIN_WRAPPERS), openers=("<invoke ",),
            name=attribute_name("name", ">")),
    invoke("dots", ("<",), "<dots_function_call>"),
    invoke("ernie", ("<",), "<ernie:tool_call>"),
    invoke("gigachat", ("<｜GCML｜",), "<｜GCML｜tool_calls>", "<｜GCML｜function_calls>"),
    invoke("step", ("<steptml:",), "<｜tool_calls_begin｜>", "<｜tool_call_begin｜>function<｜tool_sep｜>",
            closers=("<｜tool_call_end｜>", "<｜tool_calls_end｜>")),
    invoke("minicpm", ("<",), tags="function param"),
    _MUSE,
    tagged("kimi", ("<|open|>tools<|sep|>",), _KIMI_K3, openers=_KIMI_K3.call_openers,
            name=attribute_name("tool", "<|sep|>")),
    keyed("glm", "<tool_call>"),
    bare("glm", ("</tool_call>",), place=Place.LINE, name=declared_before("<arg_key>", tight=False),
          body=rows.key_tags("<tool_call>")),
    keyed("k2-horizon", "<ifm|tool_calls>", "<ifm|tool_call>", tag="ifm|arg_{}"),
    keyed("iquest", "<iquest_tool_call>"),
    keyed("xing", "<tool_call>", tag="param_{}"),
    _hunyuan(""),
    Dialect("hunyuan", ("<tool_calls:", "<tool_call:"), _read_hunyuan),
    # A name, then JSON
    row("mistral", ("[TOOL_CALLS]",), ("</s>",), **_MISTRAL),
    bare("mistral", **_MISTRAL),
    row("kimi", ("<|tool_calls_section_begin|>", "<|tool_call_begin|>"), _KIMI_ENDS, name=grammar.kimi_name,
         fillers=_KIMI_ARGUMENTS),
    bare("kimi", _KIMI_ENDS, name=grammar.kimi_name, fillers=_KIMI_ARGUMENTS),
    row("deepseek", _spellings("<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>"), _DEEPSEEK_ENDS, name=_deepseek_name,
         body=partial(grammar.fenced, Markup.json)),
    bare("deepseek", _DEEPSEEK_ENDS, name=declared_before(*_DEEPSEEK_SEPARATOR), fillers=_DEEPSEEK_SEPARATOR),
    row("plamo", _plamo("begin_tool_requests", "begin_tool_request", "begin_tool_name"),
         _plamo("end_tool_arguments", "end_tool_request", "end_tool_requests"),
         fillers=(*_plamo("end_tool_name", "begin_tool_arguments"), "<|plamo:constrain|>", "json", "<|plamo:msg|>")),
    row("harmony", ("<|start|>assistant", "<|start|> assistant", "<|channel|>"), **_HARMONY),
    bare("harmony", starts=_RECIPIENTS, **_HARMONY),
    # Python
    listed("pythonic", "<|python_start|>", "<|python_tag|>", "<tool_call>", closers=("<|python_end|>",),
          calls=python_calls.read_call_or_list),
    listed("lfm", "<|tool_call_start|>", closers=("<|tool_call_end|>",), calls=python_calls.read_call_or_list),
    listed("olmo", "<function_calls>", calls=python_calls.read_statements),
    Dialect("tool_code", ("```tool_code",), python_calls.read_fence, closers=("```",)),
    bare("pythonic", starts=("[",), place=Place.LINE, calls=python_calls.read_list),
)
"""Those that `ExtractToolCalls` knows by default. Where several share a marker, they are tried in this order."""
# fmt: on
