import pytest

from streamkit.dialects import DIALECTS
from streamkit.dialects.unknown import unknown_markup
from streamkit.request import Request
from tests.support import CALL, REQUEST

ASKING = REQUEST | {"messages": [{"role": "system", "content": "Plan in <thinking> tags, and end with <|done|>."}]}

RULES = {
    "a special token": ("<|run|>ls<|/run|><|run|>", ["<|run|>"]),
    "one with wide bars": ("<｜act▁begin｜>", ["<｜act▁begin｜>"]),
    "one with a namespace": ("<acme|tool_call>x</acme|tool_call>", ["<acme|tool_call>"]),
    "a tag that names a call": ("<acme_tool_use>x</acme_tool_use>", ["<acme_tool_use>"]),
    "a word in brackets that does": ("[FUNCTION_CALL] x", ["[FUNCTION_CALL]"]),
    "any tag before a declared tool": ('<do>get_time()</do> <act on="get_time"/>', ["<do>", "<act …>"]),
    "a tag for each tool": ("<get_weather><city>Lyon</city></get_weather>", ["<get_weather>"]),
    "any tag before a call in JSON": ('<do>\n{"tool": "tide", "input": {}}', ["<do>"]),
    "a word with signs before a call": ('@@run tide {"port": "Brest"} @@end ⟦do⟧get_time()', ["@@run", "⟦do⟧"]),
    "but not before prose": ('Ask @@ana or see [[Tides]] and «Lyon», **Call** get_time() {"a": 1}', []),
    "or HTML": ('<ul class="a"><li>get_time()</li><my-card>Hi</my-card></ul>', []),
    "or XML": ('<?xml version="1.0"?><tool><name>get_time</name><function id="1">f</function></tool>', []),
    "or JSON in XML": ('<data>{"name": "Ana", "age": 3}</data>', []),
    "or types": ("Use Map<string|number> or <a|b>, f <| x |> g and a[INDEX].", []),
    "or notes and links": ("[NOTE] See [TOOL_USE](a.md) and [1].", []),
    "or code": ("Write `<|run|>`, <code><|run|></code> or\n```\n<|run|>\n```", []),
    "or what is named in quotes": ('{"eos_token": "<|stop|>"}', []),
    "or a tag before endless white space": ("<do>" + "\n" * 300_000, []),
    "or code that has not ended": ("~~~xml\n<|run|>", []),
    "or what a dialect knows": (f"<think></think><|im_end|>{CALL}<|inner|>", []),
    "or what was asked for": ("<thinking>So.</thinking> Yes. <|done|>", []),
}


@pytest.mark.parametrize(("text", "markup"), RULES.values(), ids=list(RULES))
def test_unknown_markup(text, markup):
    assert unknown_markup(text, Request(ASKING), DIALECTS) == markup
