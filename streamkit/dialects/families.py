"""The table of dialects: each family's spelling of the grammar. `docs/text.md` shows what they look like."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from streamkit.dialects import names, pairs, python_calls, rows, special, tags
from streamkit.dialects.dialect import Dialect, Place
from streamkit.dialects.grammar import fenced
from streamkit.dialects.json_calls import read_json_calls, read_keyed_calls
from streamkit.dialects.markup import Markup
from streamkit.dialects.names import CHANNELS, declared_before
from streamkit.dialects.parameters import M3
from streamkit.dialects.reader import FENCE
from streamkit.dialects.rows import Tokens, bare, body_of, closing, function, invoke, keyed, listed, row, tagged


def _deepseek(*tokens: str) -> Tokens:
    """Servers and templates write DeepSeek's tokens with ASCII bars and underscores too."""
    spellings = (token.replace("｜", bar).replace("▁", gap) for token, bar, gap in product(tokens, "｜|", "▁_"))
    return tuple(dict.fromkeys(spellings))


def _plamo(*words: str) -> Tokens:
    return tuple(f"<|plamo:{word}:plamo|>" for word in words)


# Small models make these up when they are asked for Hermes' form.
_HERMES_INVENTIONS = ("<function>", "<function-call>", "<tools>", "<tool>", "<tool_use>", "<toolcall>", "<tool-call>")

# The last prefix is that of DeepSeek V4.1 with its token stripped.
_DSML = ("<｜DSML｜", "<｜DSML｜ ", "<｜｜DSML｜｜", "<|DSML|", "<|DSML| ", "<||DSML||", "< ")
_DSML_WRAPPERS = tuple(
    f"{prefix}{tag}>" for prefix, tag in product(_DSML, ("function_calls", "tool_calls", "toolcalls", "tool", "calls"))
)
_PLAIN_WRAPPERS = ("<function_calls>", "<tool_calls>", "<tool_call>", "<minimax:tool_call>")

_DEEPSEEK_WRAPPERS = _deepseek("<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>")
_DEEPSEEK_SEPARATOR = _deepseek("<｜tool▁sep｜>")
_DEEPSEEK_ENDS = _deepseek("<｜tool▁call▁end｜>", "<｜tool▁calls▁end｜>")

_KIMI_ENDS = ("<|tool_call_end|>", "<|tool_calls_section_end|>")
_KIMI: dict[str, Any] = {"name": names.kimi, "fillers": ("<|tool_call_argument_begin|>",)}
_KIMI_K3 = tags.Tags(
    openers=("<|open|>argument ",),
    read_key=tags.kimi_key,
    closers=("<|close|>argument<|sep|>",),
    call_openers=("<|open|>call ",),
    call_ends=("<|close|>call<|sep|>", "<|close|>tools<|sep|>"),
)

_MISTRAL: dict[str, Any] = {"name": names.mistral, "fillers": ("[ARGS]",), "body": special.read_mistral_body}

_HARMONY: dict[str, Any] = {
    "closers": ("<|call|>", "<|end|>"),
    "name": names.harmony,
    "fillers": ("<|channel|>", *CHANNELS, "<|constrain|>", "json", "code", "xml", "<|message|>"),
    "body": special.read_harmony_body,
}
_STRIPPED_HARMONY = tuple(
    f"{role}{channel} to=".lstrip() for role, channel in product(("assistant", ""), (*CHANNELS, ""))
)

# fmt: off
DIALECTS: tuple[Dialect, ...] = (
    # JSON that holds the name
    listed("hermes", "<tool_call>", "<tool_calls>"),
    row("hermes", _HERMES_INVENTIONS, closing(*_HERMES_INVENTIONS), calls=read_json_calls, tentative=True),
    listed("llama", "<|python_tag|>", closers=("<|eom_id|>", "<|eot_id|>")),
    listed("llama", "<|python_start|>", "<|python_end|>"),
    listed("granite", "<|tool_call|>", "<function_call>"),
    listed("phi", "<|tool_call|>", closers=("<|/tool_call|>",)),
    listed("phi", "functools[", calls=special.read_phi),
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
    Dialect("inkling", ("<|message_model|>", special.INKLING_CALL), special.read_inkling, closers=("<|end_message|>",)),
    bare("inkling", ("<|end_message|>",), calls=special.read_first_inkling),
    bare("json", ("</tool_call>",), starts=("{", "["), calls=read_json_calls),
    FENCE,

    # A name, then Gemma's pairs
    row("gemma", ("<|tool_call>", "<start_function_call>", "<call>"), pairs.CLOSERS,
        name=names.gemma, body=pairs.read_arguments),
    listed("gemma", "<|tool_call>", closers=pairs.CLOSERS),
    row("gemma", ("call:",), pairs.CLOSERS, name=names.stripped_gemma, body=pairs.read_arguments),
    bare("gemma", pairs.CLOSERS, name=declared_before("{"), body=pairs.read_arguments),
    row("gemini", ("<call:", "<default_api:", "<function:"), ("</default_api:call>", "</call>"),
        body=pairs.read_tag_arguments),

    # A name, then tags
    row("llama", ("<function=",), ("</function>",), fillers=(">",)),
    function("qwen", "<tool_call>", openers=("<function=", "function=", '{"name":')),
    function("qwen", "<seed:tool_call>", framed=False),
    row("qwen", ("<tool_call>",), ("</function>", "</tool_call>"), openers=("<parameter=",),
        name=tags.label, body=body_of(rows.function_tags("<tool_call>")), tentative=True),
    function("zaya", "<zyphra_tool_call>"),
    invoke("invoke", ("<", *_DSML, f"{M3}<"), *_DSML_WRAPPERS, *_PLAIN_WRAPPERS, f"{M3}<tool_call>"),
    replace(invoke("invoke", ("<",), "<tool_call>", call="function"), markers=("<tool_call>",)),
    tagged("invoke", _PLAIN_WRAPPERS, rows.function_tags("<invoke ", *_PLAIN_WRAPPERS),
           openers=("<invoke ",), name=tags.attribute_name("name", ">")),
    invoke("dots", ("<",), "<dots_function_call>"),
    invoke("ernie", ("<",), "<ernie:tool_call>"),
    invoke("gigachat", ("<｜GCML｜",), "<｜GCML｜tool_calls>", "<｜GCML｜function_calls>"),
    invoke("step", ("<steptml:",), "<｜tool_calls_begin｜>", "<｜tool_call_begin｜>function<｜tool_sep｜>",
           closers=("<｜tool_call_end｜>", "<｜tool_calls_end｜>")),
    invoke("minicpm", ("<",), call="function", parameter="param", cdata=True),
    special.MUSE,
    tagged("kimi", ("<|open|>tools<|sep|>",), _KIMI_K3,
           openers=_KIMI_K3.call_openers, name=tags.attribute_name("tool", "<|sep|>")),
    keyed("glm", "<tool_call>"),
    bare("glm", ("</tool_call>",), place=Place.LINE,
         name=declared_before("<arg_key>", tight=False), body=body_of(rows.key_tags("<tool_call>"))),
    keyed("k2-horizon", "<ifm|tool_calls>", "<ifm|tool_call>", tag="ifm|arg_{}"),
    keyed("iquest", "<iquest_tool_call>"),
    keyed("xing", "<tool_call>", tag="param_{}"),
    special.hunyuan(""),
    Dialect("hunyuan", ("<tool_calls:", "<tool_call:"), special.read_hunyuan),

    # A name, then JSON
    row("mistral", ("[TOOL_CALLS]",), ("</s>",), **_MISTRAL),
    bare("mistral", **_MISTRAL),
    row("kimi", ("<|tool_calls_section_begin|>", "<|tool_call_begin|>"), _KIMI_ENDS, **_KIMI),
    bare("kimi", _KIMI_ENDS, **_KIMI),
    row("deepseek", _DEEPSEEK_WRAPPERS, _DEEPSEEK_ENDS,
        name=partial(names.deepseek, _DEEPSEEK_SEPARATOR), body=partial(fenced, Markup.json)),
    listed("deepseek", *_DEEPSEEK_WRAPPERS, closers=_DEEPSEEK_ENDS),
    bare("deepseek", _DEEPSEEK_ENDS, name=declared_before(*_DEEPSEEK_SEPARATOR), fillers=_DEEPSEEK_SEPARATOR),
    row("solar", ("<|tool_calls|>", "<|tool_call:begin|>"), ("<|tool_call:end|>", "<|calls|>"),
        name=names.solar, fillers=("<|tool_call:args|>",)),
    row("plamo", _plamo("begin_tool_requests", "begin_tool_request", "begin_tool_name"),
        _plamo("end_tool_arguments", "end_tool_request", "end_tool_requests"),
        fillers=(*_plamo("end_tool_name", "begin_tool_arguments"), "<|plamo:constrain|>", "json", "<|plamo:msg|>")),
    row("harmony", ("<|start|>assistant", "<|start|> assistant", "<|channel|>"), **_HARMONY),
    bare("harmony", starts=_STRIPPED_HARMONY, **_HARMONY),

    # Python
    listed("pythonic", "<|python_start|>", "<|python_tag|>", "<tool_call>",
           closers=("<|python_end|>",), calls=python_calls.read_call_or_list),
    listed("lfm", "<|tool_call_start|>", closers=("<|tool_call_end|>",), calls=python_calls.read_call_or_list),
    listed("olmo", "<function_calls>", calls=python_calls.read_statements),
    Dialect("tool_code", ("```tool_code",), python_calls.read_fence, closers=("```",)),
    bare("pythonic", starts=("[",), place=Place.LINE, calls=python_calls.read_list),
)
"""Those that `ExtractToolCalls` knows by default. Where several share a marker, they are tried in this order."""
# fmt: on
