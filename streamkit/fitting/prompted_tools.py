"""Tools described in the prompt, for a server with no tool support. The calls come back as text."""

import json
from collections.abc import Iterator

from streamkit.fitting.messages import has_history
from streamkit.fitting.remedy import Learnt
from streamkit.fitting.tool_choice import chosen_tools
from streamkit.jsontext import Json, as_dict, as_list
from streamkit.profiles import calls, turns
from streamkit.request import SYSTEM_ROLES, Request

_INSTRUCTION = """You can call these tools:
<tools>
{tools}
</tools>
To call one, write this, and then wait for its <tool_response>:
<tool_call>
{{"name": "the tool's name", "arguments": {{"a parameter": "its value"}}}}
</tool_call>"""
# With fewer, a grammar that fails has another cause than their number.
_FEWEST_OF_MANY_TOOLS = 10


def with_tools_in_prompt(request: Request) -> Request:
    """The request with its tools, and the calls and results in its history, as text."""
    tools = chosen_tools(request)
    contradicts_itself = request.tool_choice == "required" and not tools
    if contradicts_itself or not has_history(request):
        return request
    messages = list(calls.calls_in_the_text(list(_results_in_the_text(request.messages))))
    if tools and request.tool_choice != "none":
        messages = _instructed(messages, _instruction(request, tools))
    return request.replace(messages=messages, tools=None, tool_choice=None, parallel_tool_calls=None)


def _results_in_the_text(messages: list[Json]) -> Iterator[Json]:
    for each in calls.rounds(messages):
        yield from each.opening
        if not each.results:
            continue
        texts = []
        for place, (result, answered) in enumerate(zip(each.results, each.answered(), strict=True)):
            if answered is None or answered == place:
                texts.append(calls.result_as_text(result))
            else:  # the ids are gone, so a result that is out of order must say whose it is
                texts.append(calls.result_as_text(result, f'<tool_response call="{answered + 1}">'))
        yield {"role": "user", "content": turns.joined(texts, "\n")}


def _instruction(request: Request, tools: list[Json]) -> str:
    described = (json.dumps(as_dict(tool).get("function", tool), ensure_ascii=False) for tool in tools)
    lines = [_INSTRUCTION.format(tools="\n".join(described))]
    if not request.allows_parallel_calls:
        lines.append("Make only one call at a time.")
    if request.tool_choice == "required":
        lines.append(f"You must call {request.named_tool or 'a tool'} now.")
    return "\n".join(lines)


def _instructed(messages: list[Json], instruction: str) -> list[Json]:
    first, *rest = messages
    if first.get("role") not in SYSTEM_ROLES:
        return [{"role": "system", "content": instruction}, *messages]
    return [first | {"content": turns.joined([first.get("content"), instruction], "\n\n")}, *rest]


def has_tool_fields(request: Request) -> bool:
    return request.body.get("tools") is not None or request.body.get("tool_choice") not in (None, "auto")


def has_results(request: Request) -> bool:
    return any(message.get("role") == "tool" for message in request.messages)


def count_of_tools(_: str, sent: Request) -> Learnt | None:
    count = len(as_list(sent.body.get("tools")))
    has_own_grammar = sent.answer_schema is not None or sent.body.get("grammar")
    return None if has_own_grammar or count < _FEWEST_OF_MANY_TOOLS else {"count": count}


def with_many_tools_in_prompt(request: Request, count: int) -> Request:
    if len(as_list(request.body.get("tools"))) < count:
        return request
    return with_tools_in_prompt(request)
