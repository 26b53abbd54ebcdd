"""One call, to `get_weather` for two days in Brest, as each family writes it."""

from tests.support import calls_of, run, sse

BREST = ("get_weather", {"city": "Brest", "days": 2})


def keyed(tag):
    key, value = tag.format("key"), tag.format("value")
    return f"<{key}>city</{key}><{value}>Brest</{value}><{key}>days</{key}><{value}>2</{value}>"


def invoke(prefix="", call="invoke", tag="parameter"):
    members = (f'<{prefix}{tag} name="{key}">{value}</{prefix}{tag}>' for key, value in BREST[1].items())
    return f'<{prefix}{call} name="get_weather">{"".join(members)}</{prefix}{call}>'


def outcome(written, request=None, finish="stop", **options):
    """The text, the calls and the notices, which must be the same whole and a character at a time."""
    steps = [run(sse(*deltas, finish=finish), request, **options) for deltas in ([written], written)]
    whole, split = ((step.text, calls_of(step), [(n.kind, n.original) for n in step.notices]) for step in steps)
    assert whole == split
    return whole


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
    "Llama 4, JSON": f"<|python_start|><|python_end|>{NAMED}",
    "DeepSeek V3, objects": f"<｜tool▁calls▁begin｜>  <｜tool▁call▁begin｜> {NAMED} <｜tool▁call▁end｜>"
    "  <｜tool▁calls▁end｜>",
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
    "LongCat": f"<longcat_tool_call>\n{NAMED}\n</longcat_tool_call>",
    "Nemotron Nano": f"<TOOLCALL>[{NAMED}]</TOOLCALL>",
    "InternLM": f"<|action_start|><|plugin|>{NAMED}<|action_end|>",
    "Cohere": f'<|START_ACTION|>[{{"tool_call_id": "0", "tool_name": "get_weather", "parameters": {JSON}}}]'
    "<|END_ACTION|>",
    "Apertus": f'<|tools_prefix|>[{{"get_weather": {JSON}}}]<|tools_suffix|>',
    "Inkling": f"<|message_model|>get_weather<|content_invoke_tool_json|>{NAMED}<|end_message|>",
    "Inkling, name first": f"get_weather<|content_invoke_tool_json|>{NAMED}<|end_message|>",
    "Inkling, no name": f"<|message_model|><|content_invoke_tool_json|>{NAMED}<|end_message|>",
    "GigaChat 3": f"function call<|role_sep|>\n{NAMED}",
    "GigaChat 3.1": f"<|function_call|>{NAMED}",
    "GigaChat 3.5": DSML.replace("DSML", "GCML"),
    "Dots": f"<dots_function_call>{invoke()}</dots_function_call>",
    "Dots, JSON": f"<dots_function_call>{NAMED}</dots_function_call>",
    "ERNIE": f"<ernie:tool_call>{invoke()}</ernie:tool_call>",
    "Step 3": f"<｜tool_calls_begin｜><｜tool_call_begin｜>function<｜tool_sep｜>{invoke('steptml:')}"
    "<｜tool_call_end｜><｜tool_calls_end｜>",
    "MiniCPM": invoke(call="function", tag="param").replace("Brest", "<![CDATA[Brest]]>"),
    "Muse": f"<|start|>assistant to=get_weather<|message|><atem:function_calls>{invoke('atem:')}</atem:function_calls>",
    "Beam": "<|start|>assistant to=get_weather<|channel|>analysis <|constrain|>xml<|message|>"
    '<rfl:parameter name="city">\nBrest\n</rfl:parameter><rfl:parameter name="days">\n2\n</rfl:parameter><|call|>',
    "ZAYA": "<zyphra_tool_call><function=get_weather><parameter=city>Brest</parameter><parameter=days>2</parameter>"
    "</function></zyphra_tool_call>",
    "K2 Horizon": f"<ifm|tool_calls><ifm|tool_call>get_weather{keyed('ifm|arg_{}')}</ifm|tool_call></ifm|tool_calls>",
    "K2 Horizon, typed": f"<ifm|tool_call>get_weather{keyed('ifm|arg_{}')}</ifm|tool_call>".replace(
        "days</ifm|arg_key>", "days</ifm|arg_key><ifm|arg_type>integer</ifm|arg_type>"
    ),
    "K2 Horizon, JSON": f"<ifm|tool_calls><ifm|tool_call>{NAMED}</ifm|tool_call></ifm|tool_calls>",
    "Hunyuan": f"<tool_calls:0a><tool_call:0a>get_weather<tool_sep:0a>{keyed('arg_{}:0a')}"
    "</tool_call:0a></tool_calls:0a>",
    "Hunyuan, preview": f"<tool_calls><tool_call>get_weather<tool_sep>{keyed('arg_{}')}</tool_call></tool_calls>",
    "IQuest": f"<iquest_tool_call>get_weather{keyed('arg_{}')}</iquest_tool_call>",
    "Xing": f"<tool_call>get_weather{keyed('param_{}')}</tool_call>",
    "PLaMo": "«begin_tool_requests»«begin_tool_request»«begin_tool_name»get_weather«end_tool_name»"
    f"«begin_tool_arguments»<|plamo:constrain|>json<|plamo:msg|>{JSON}"
    "«end_tool_arguments»«end_tool_request»«end_tool_requests»".replace("«", "<|plamo:").replace("»", ":plamo|>"),
    "Solar Open": "<|tool_calls|><|tool_call:begin|>k3v9x0q2mb<|tool_call:name|>get_weather<|tool_call:args|>"
    f"{JSON}<|tool_call:end|><|calls|>",
    "LFM2": "<|tool_call_start|>[get_weather(city='Brest', days=2)]<|tool_call_end|>",
    "Olmo 3": "<function_calls>get_weather(city='Brest', days=2)</function_calls>",
}
