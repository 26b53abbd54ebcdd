"""Forms of `tools` and `tool_choice` that a server does not know."""

from streamkit.jsontext import Json, as_dict, as_list, as_str
from streamkit.request import Request


def name_of(tool: object) -> str:
    return as_str(as_dict(as_dict(tool).get("function")).get("name"))


def chosen_tools(request: Request) -> list[Json]:
    """The declared tools that `tool_choice` leaves to the model."""
    tools = as_list(request.body.get("tools"))
    allowed = as_dict(as_dict(request.body.get("tool_choice")).get("allowed_tools"))
    if request.named_tool:
        names = {request.named_tool}
    elif allowed:
        names = set(map(name_of, as_list(allowed.get("tools"))))
    else:
        return tools
    return [tool for tool in tools if name_of(tool) in names]


def without_empty_tools(request: Request) -> Request:
    """A forced call with no tools contradicts itself, and stays refused."""
    if request.body.get("tools") or request.tool_choice == "required":
        return request
    return request.replace(tools=None, tool_choice=None)


def with_choice_as_a_word(request: Request) -> Request:
    """To require a call and offer one tool is to name that tool."""
    tools = chosen_tools(request)
    if not tools or not isinstance(request.body.get("tool_choice"), dict):
        return request
    return request.replace(tools=tools, tool_choice=request.tool_choice)


def without_required(request: Request) -> Request:
    """With several tools the server no longer forces a call. A step that then has none is still an error."""
    if request.body.get("tool_choice") != "required" or not request.tools:
        return request
    if len(request.tools) > 1:
        return request.replace(tool_choice="auto")
    [name] = request.tools
    return request.replace(tool_choice={"type": "function", "function": {"name": name}})
