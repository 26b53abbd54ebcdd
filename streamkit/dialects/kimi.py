"""Kimi K2 and K3.

<|tool_call_begin|>functions.tide:0<|tool_call_argument_begin|>{"port": "Brest"}<|tool_call_end|>
functions.tide:0{"port": "Brest"}                  with the special tokens stripped
<|open|>call tool="tide"<|sep|><|open|>argument key="port" type="string"<|sep|>Brest<|close|>argument<|sep|>…
"""

import re

from streamkit.arguments.cursor import NotMine
from streamkit.dialects.dialect import Call, Dialect, Place, Unmarked
from streamkit.dialects.invoke import read_attributes
from streamkit.dialects.markup import Markup
from streamkit.dialects.tags import Key, Parameters

_K2_CALL, _K2_ARGUMENTS = "<|tool_call_begin|>", "<|tool_call_argument_begin|>"
_K2_CLOSERS = ("<|tool_call_end|>", "<|tool_calls_section_end|>")
_K3_CALL, _K3_TAG_END = "<|open|>call ", "<|sep|>"
_DIGITS = re.compile(r"\d*")


def _read_k2(markup: Markup) -> list[Call]:
    markup.accept(_K2_CALL)
    markup.named = name = re.sub(r":\d+\Z", "", markup.name())
    markup.accept(_K2_ARGUMENTS)
    return [Call(name, markup.json())]


def _read_stripped_k2(markup: Markup) -> list[Call]:
    name = markup.declared_name()
    if not (markup.accept(":", tight=True) and markup.run(_DIGITS)):
        raise NotMine
    markup.marked = bool(markup.accept(_K2_ARGUMENTS))
    return [Call(name, markup.json())]


def _read_key(markup: Markup) -> Key:
    attributes = read_attributes(markup, _K3_TAG_END)
    if "key" not in attributes:
        raise NotMine
    return Key(attributes["key"], attributes["type"] == "string" if "type" in attributes else None)


_PARAMETERS = Parameters(
    openers=("<|open|>argument ",),
    read_key=_read_key,
    closers=("<|close|>argument<|sep|>",),
    call_ends=("<|close|>call<|sep|>", "<|close|>tools<|sep|>"),
    call_openers=(_K3_CALL,),
)


def _read_k3(markup: Markup) -> list[Call]:
    if markup.marker != _K3_CALL:
        markup.expect(_K3_CALL)
    if not (name := read_attributes(markup, _K3_TAG_END).get("tool")):
        raise NotMine
    markup.named = name
    return [Call(name, _PARAMETERS.read(markup))]


DIALECTS = (
    Dialect("kimi", ("<|tool_calls_section_begin|>", _K2_CALL), _read_k2, closers=_K2_CLOSERS),
    Dialect("kimi", ("<|open|>tools<|sep|>", _K3_CALL), _read_k3, closers=_PARAMETERS.call_ends),
    Unmarked("kimi", (), _read_stripped_k2, closers=_K2_CLOSERS, place=Place.SENTENCE),
)
