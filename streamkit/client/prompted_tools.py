"""Tools described in the prompt, for a server with no tool parser. The calls come back as text."""

import json
import re
from itertools import groupby

from streamkit.errors import StreamError
from streamkit.jsontext import Json, as_dict, as_list, load_object
from streamkit.request import text_of

# What vLLM, Ollama and llama.cpp say, and Bedrock for Llama.
_NO_PARSER = re.compile(r"tool-call-parser|does not support tools|requires --jinja|tool use in streaming mode")
_INSTRUCTION = """You can call these tools:
<tools>
{tools}
</tools>
To call one, write this, and then wait for its <tool_response>:
<tool_call>{{"name": "the tool's name", "arguments": {{"a parameter": "its value"}}}}</tool_call>"""


def lacks_parser(error: StreamError) -> bool:
    """Whether the server has refused a request for having tools."""
    return error.kind in ("http", "upstream") and bool(_NO_PARSER.search(error.original))


def with_tools_in_prompt(body: Json) -> Json:
    """The request with its tools, and the calls and results in its history, as text."""
    body = dict(body)
    tools, choice = as_list(body.pop("tools", None)), body.pop("tool_choice", None)
    body.pop("parallel_tool_calls", None)
    messages: list[Json] = []
    for are_results, group in groupby(body["messages"], lambda message: message.get("role") == "tool"):
        if are_results:
            results = "\n".join(f"<tool_response>{text_of(message)}</tool_response>" for message in group)
            messages.append({"role": "user", "content": results})
        else:
            messages += map(_with_calls_as_text, group)
    if tools and choice != "none":
        instruction = _INSTRUCTION.format(tools="\n".join(_json(tool.get("function", tool)) for tool in tools))
        if choice not in (None, "auto"):
            instruction += f"\nYou must call {as_dict(as_dict(choice).get('function')).get('name', 'a tool')} now."
        own = [text_of(messages.pop(0))] if messages[0].get("role") == "system" else []
        messages.insert(0, {"role": "system", "content": "\n\n".join([*own, instruction])})
    return body | {"messages": messages}


def _with_calls_as_text(message: Json) -> Json:
    if not message.get("tool_calls"):
        return message
    functions = (call["function"] for call in message["tool_calls"])
    calls = (_json({"name": f["name"], "arguments": load_object(f["arguments"]) or {}}) for f in functions)
    lines = [text_of(message).strip(), *(f"<tool_call>{call}</tool_call>" for call in calls)]
    return {"role": "assistant", "content": "\n".join(filter(None, lines))}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
