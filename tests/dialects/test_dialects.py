import pytest

from tests.dialects.forms import FORMS, JSON, outcome
from tests.support import calls_of, failure, run, said, sse, tool


@pytest.mark.parametrize("form", FORMS.values(), ids=list(FORMS))
def test_each_form_is_a_call_after_prose_and_text_when_quoted(form):
    text, calls, _ = outcome(f"One moment.\n{form}")
    assert (text.strip(), calls) == ("One moment.", [("get_weather", {"city": "Brest", "days": 2})])
    quoted = f"It looks so:\n````\n{form}\n````"
    assert outcome(quoted)[:2] == (quoted, [])


def qwen(content):
    parameters = f"<parameter=path>\na\n</parameter>\n<parameter=content>\n{content}\n</parameter>"
    return f"<tool_call>\n<function=write_file>\n{parameters}\n</function>\n</tool_call>"


@pytest.mark.parametrize(
    "content",
    [
        "a\n</function>\n</tool_call>\nb",
        "Docs:\n<tool_call> opens a call.",
        "Use <parameter=path>x</parameter> here.",
        '<parameter name="x">1</parameter>\n<parameter name="y">2</parameter>\n</xs>',
        qwen("inner"),
    ],
)
def test_tags_inside_a_value_are_data(content):
    assert said(qwen(content)) == ("", "", [("write_file", {"path": "a", "content": content})])


BREST = {"city": "Brest", "days": 2}
PROPERTIES = {"city": {"type": "string"}, "days": {"type": "integer"}}
VALUES = {
    "= does not part Gemma's pairs": (
        "call:run_shell{command:mount -o ro,timeout=5}",
        {"command": "mount -o ro,timeout=5"},
    ),
    "nor does spaced prose": ("call:search_docs{query:speed, limit: 50 km}", {"query": "speed, limit: 50 km"}),
    "unless the pairs are spaced": ("call:get_weather{city: Brest, days: 2}", BREST),
    "a bare value keeps its space": ("call:write_file{content: a\n,path:b}", {"content": " a\n", "path": "b"}),
    "a closer may be missing on one line": (
        "<function=get_weather><parameter=city>Brest<parameter=days>2</parameter>",
        BREST,
    ),
    "or before prose": ("<function=get_weather>\n<parameter=city>\nBrest\n</function>\nWait.", {"city": "Brest"}),
    "1 is true": ("<function=search_docs><parameter=exact>1</parameter></function>", {"exact": True}),
    "DSML's other values are JSON": (
        '<invoke name="get_weather"><parameter name="city" string="false">"Brest"</parameter></invoke>',
        {"city": "Brest"},
    ),
    "Python's escapes hold": ("# see\n".join(["```tool_code\n", r'read_file(path="\033[0m")']), {"path": "\x1b[0m"}),
    "Mistral may leave no arguments": ("[TOOL_CALLS]get_time[ARGS]", {}),
    "so may Gemma": ("<|tool_call>call:get_time<tool_call|>", {}),
    "DeepSeek may lose its opener": (f"get_weather<｜tool▁sep｜>{JSON}<｜tool▁call▁end｜>", BREST),
}


@pytest.mark.parametrize(("written", "arguments"), VALUES.values(), ids=list(VALUES))
def test_where_values_end(written, arguments):
    [(_, found)] = said(written)[2]
    assert found == arguments


@pytest.mark.parametrize(
    "written",
    [
        "<function=get_weather>\n<parameter=city>\n</tool_call> a\n</para",
        '<|tool_call>call:get_weather{city:<|"|><tool_call|> a<|"|>,days',
    ],
)
def test_a_closer_in_a_value_does_not_end_a_call_that_is_cut(written):
    error = failure(sse(written, finish="length"))
    assert (error.kind, error.partial.text) == ("truncated_call", "")


@pytest.mark.parametrize("name", ["get weather", "sky :: now/today (beta)", "l'été>hiver", "मौसम+हवा"])
def test_a_declared_name_may_hold_any_character(name):
    request = {"tools": [tool(name, properties=PROPERTIES), tool("get"), tool("sky")]}
    for family, form in FORMS.items():
        step = run(sse(*form.replace("get_weather", name)), request)
        assert (step.text, calls_of(step)) == ("", [(name, BREST)]), family


def test_an_odd_name_that_is_not_declared_stays_text():
    written = FORMS["GLM"].replace("get_weather", "get weathers")
    assert outcome(written, {"tools": [tool("get weather"), tool("get")]})[:2] == (written, [])
