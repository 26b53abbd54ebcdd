import pytest

from tests.support import failure, said, sse

JSON = '{"city": "Brest", "days": 2}'
NAMED = f'{{"name": "get_weather", "arguments": {JSON}}}'
DSML = (
    '<｜DSML｜function_calls>\n<｜DSML｜invoke name="get_weather">\n'
    '<｜DSML｜parameter name="city" string="true">Brest</｜DSML｜parameter>\n'
    '<｜DSML｜parameter name="days" string="false">2</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜function_calls>'
)
M3 = '<tool_call><invoke name="get_weather"><city>Brest</city><days>2</days></invoke></tool_call>'

FORMS = {
    "Gemma 4": '<|tool_call>call:get_weather{city:<|"|>Brest<|"|>,days:2}<tool_call|>',
    "Gemma 4, stripped": "call:get_weather{city:Brest,days:2}",
    "Gemma 4, round brackets": '<|tool_call>:get_weather(city="Brest", days=2)<turn|>',
    "FunctionGemma": "<start_function_call>call:get_weather{city:<escape>Brest<escape>,days:2}<end_function_call>",
    "tool_code": '```tool_code\nprint(default_api.get_weather(city = "Brest", days = 2))\n```',
    "Gemini, braces": "<call:default_api:get_weather{city:Brest,days:2}/>",
    "Gemini, xmlns": '<call:default_api:get_weather xmlns:default_api="default_api" city:Brest,days:2/>',
    "Gemini, attributes": '<default_api:get_weather city="Brest" days="2"/>',
    "Hermes": f"<tool_call>\n{NAMED}\n</tool_call>",
    "Qwen": "<tool_call>\n<function=get_weather>\n<parameter=city>\nBrest\n</parameter>\n"
    "<parameter=days>\n2\n</parameter>\n</function>\n</tool_call>",
    "Qwen, tags missing": "<function=get_weather>\n<parameter=city>\nBrest\n<parameter=days>\n2\n</function>",
    "Mistral v7": f"[TOOL_CALLS][{NAMED}]",
    "Mistral v11": f"[TOOL_CALLS]get_weather[CALL_ID]a1B2c3D4e[ARGS]{JSON}",
    "Mistral v11, stripped": f"get_weathera1B2c3D4e{JSON}",
    "Mistral v11, on vLLM": f"[TOOL_CALLS]get_weathera1B2c3D4e[ARGS]{JSON}",
    "Mistral v13": f"[TOOL_CALLS]get_weather[ARGS]{JSON}",
    "Llama 3": f"<|python_tag|>{NAMED.replace('arguments', 'parameters')}<|eom_id|>",
    "Llama 3.1": f"<function=get_weather>{JSON}</function>",
    "pythonic": '[get_weather(city="Brest", days=2)]',
    "Llama 4": "<|python_start|>[get_weather(city='Brest', days=2)]<|python_end|>",
    "DeepSeek V3": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>get_weather\n"
    f"```json\n{JSON}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "DeepSeek V3.1": f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>get_weather<｜tool▁sep｜>{JSON}<｜tool▁call▁end｜>",
    "DSML": DSML,
    "DSML V4.1": DSML.replace("function_calls", "calls").replace("DSML｜", "DSML｜ "),
    "DSML, stripped": DSML.replace("｜DSML｜", ""),
    "GLM": "<tool_call>get_weather\n<arg_key>city</arg_key><arg_value>Brest</arg_value>\n"
    "<arg_key>days</arg_key><arg_value>2</arg_value></tool_call>",
    "Kimi K2": "<|tool_calls_section_begin|><|tool_call_begin|>functions.get_weather:0<|tool_call_argument_begin|>"
    f"{JSON}<|tool_call_end|><|tool_calls_section_end|>",
    "Kimi K2, stripped": f"functions.get_weather:0{JSON}",
    "Kimi K3": '<|open|>tools<|sep|><|open|>call tool="get_weather" index="1"<|sep|>'
    '<|open|>argument key="city" type="string"<|sep|>Brest<|close|>argument<|sep|>'
    '<|open|>argument key="days" type="number"<|sep|>2<|close|>argument<|sep|>'
    "<|close|>call<|sep|><|close|>tools<|sep|>",
    "Harmony": f"<|start|>assistant<|channel|>commentary to=functions.get_weather <|constrain|>json<|message|>{JSON}",
    "Harmony, name first": f"<|start|>assistant to=functions.get_weather<|channel|>commentary json<|message|>{JSON}",
    "Harmony, stripped": f"assistantcommentary to=functions.get_weather json{JSON}",
    "MiniMax M2": '<minimax:tool_call><invoke name="get_weather">\n<parameter name="city">Brest</parameter>\n'
    "<parameter name=days>2</parameter>\n</invoke></minimax:tool_call>",
    "MiniMax M3": M3.replace("<", "]<]minimax[>[<"),
    "MiniMax M3, stripped": M3,
    "Granite 3.0": f"<|tool_call|>[{NAMED}]",
    "Granite 20B": f"<function_call> {NAMED}",
    "Phi-4-mini": f"functools[{NAMED}]",
    "LM Studio": f"[TOOL_REQUEST]{NAMED}[END_TOOL_REQUEST]",
}


@pytest.mark.parametrize("form", FORMS.values(), ids=list(FORMS))
def test_each_form_is_a_call_after_prose_and_text_when_quoted(form):
    text, _, calls = said(f"One moment.\n{form}")
    assert (text.strip(), calls) == ("One moment.", [("get_weather", {"city": "Brest", "days": 2})])
    quoted = f"It looks so:\n````\n{form}\n````"
    assert said(quoted) == (quoted, "", [])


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
