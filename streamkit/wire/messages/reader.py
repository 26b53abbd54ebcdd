"""A Messages request as a chat request."""

import re
from collections.abc import Iterator, Sequence

from streamkit.digits import dump_exact
from streamkit.events import Notice
from streamkit.jsontext import Json
from streamkit.wire.messages import shapes
from streamkit.wire.translation.history import ChatHistory, Part, file, image
from streamkit.wire.translation.requests import (
    NeedsBuiltInTool,
    chat_request,
    dropped_fields,
    dropped_tools,
    function,
    needs_state,
    refusal,
    require_shallow,
    shaped,
    tool_fields,
)

# Claude Code changes this line with each request, which would defeat the server's cache from the first token on.
_BILLING_LINE = re.compile(r"\Ax-anthropic-billing-header.*\n*")
_CHOICES = {"auto": "auto", "any": "required", "tool": "required", "none": "none"}
_CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
_SMALL_BUDGET = 4096


def read(body: Json) -> tuple[Json, list[Notice]]:
    """The chat request, and a notice for each thing that was left out."""
    require_shallow(body)
    if body.get("container"):
        raise needs_state("`container`", "Leave it out.")
    request = shaped(body, shapes.MessagesRequest)
    messages, output = _messages(request), request.output_config or shapes.OutputOptions()
    is_prefilled = messages[-1]["role"] == "assistant" and "tool_calls" not in messages[-1]
    if is_prefilled and not messages[-1]["content"] and len(messages) > 1:  # there is nothing to go on from
        messages, is_prefilled = messages[:-1], False
    chat = chat_request(
        body,
        model=request.model,
        messages=messages,
        **_tool_fields(request),
        **(_CONTINUE if is_prefilled else {}),
        response_format=_response_format(output.format or request.output_format),
        reasoning_effort=_effort(request.thinking, output.effort),
        max_tokens=request.max_tokens,
        stop=request.stop_sequences or None,
        temperature=request.temperature,
        top_p=request.top_p,
        # In an answer that is not streamed, llama.cpp repeats the prefill before the new text.
        stream=request.stream or is_prefilled,
    )
    return chat, dropped_tools([*_built_in(request).values()]) + dropped_fields(mcp_servers=body.get("mcp_servers"))


def _messages(request: shapes.MessagesRequest) -> list[Json]:
    history = ChatHistory()
    for turn in (shapes.SystemTurn(request.system or ""), *request.messages):
        blocks = [shapes.TextBlock(turn.content)] if isinstance(turn.content, str) else turn.content
        for block in blocks:
            match turn, block:
                case shapes.SystemTurn(), shapes.TextBlock(text):
                    history.add_system([_BILLING_LINE.sub("", text)])
                case shapes.AssistantTurn(), shapes.TextBlock(text):
                    history.add_answer([text])
                case _, shapes.ThinkingBlock(thinking):
                    history.add_reasoning(thinking)
                case _, shapes.ToolUseBlock(call_id, name, arguments):
                    history.add_call(call_id, name, dump_exact(arguments))
                case _, shapes.ToolResultBlock(call_id, content, is_error):
                    history.add_result(call_id, [*(["The call failed."] if is_error else []), *_parts(content)])
                case _ if isinstance(block, shapes.ContentBlock):
                    history.add_user([*_parts([block])])
    return history.messages()


def _parts(content: str | Sequence[shapes.ContentBlock] | None) -> Iterator[Part]:
    for block in [shapes.TextBlock(content)] if isinstance(content, str) else content or ():
        match block:
            case shapes.TextBlock(text):
                yield text
            case shapes.ImageBlock(shapes.InlineSource(media_type, data)):
                yield image(f"data:{media_type};base64,{data}")
            case shapes.ImageBlock(shapes.UrlSource(url)):
                yield image(url)
            case shapes.DocumentBlock(shapes.InlineSource(media_type, data), title, context):
                yield from filter(None, (context, file(f"data:{media_type};base64,{data}", title)))
            case shapes.DocumentBlock(shapes.TextSource(inner) | shapes.BlocksSource(inner), title, context):
                yield from filter(None, (title, context, *_parts(inner)))
            case shapes.SearchResultBlock(title, source, texts):
                yield from (f"{title} ({source})", *_parts(texts))
            case shapes.ToolReferenceBlock(name):
                yield f"The tool {name} is available."
            case _:
                raise needs_state("A source of type `file`", "Send the file's data.")


def _is_the_clients(tool: shapes.DeclaredTool) -> bool:
    return not tool.type or tool.type == "custom"


def _built_in(request: shapes.MessagesRequest) -> dict[str, str]:
    """The type of each tool that is left out, by its name. A search for tools is no loss, since all are declared."""
    types = {tool.name or str(tool.type): str(tool.type) for tool in request.tools or () if not _is_the_clients(tool)}
    return {name: kind for name, kind in types.items() if not kind.startswith("tool_search_tool")}


def _tool_fields(request: shapes.MessagesRequest) -> Json:
    own, built_in = list(filter(_is_the_clients, request.tools or ())), _built_in(request)
    if not all(tool.name for tool in own):
        raise refusal("A tool has no `name`.")
    tools = [function(tool.name, tool.description, tool.input_schema, tool.strict) for tool in own]
    choice = request.tool_choice
    if choice is None:
        return tool_fields(tools, [*built_in.values()], None, None, None)
    named = choice.name if choice.type == "tool" else None
    if named in built_in:
        raise NeedsBuiltInTool([built_in[named]])
    parallel = False if choice.disable_parallel_tool_use else None
    return tool_fields(tools, [*built_in.values()], _CHOICES[choice.type], named, parallel)


def _response_format(form: shapes.OutputFormat | None) -> Json | None:
    if form is None:
        return None
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": form.schema, "strict": True}}


def _effort(thinking: shapes.ThinkingOptions | None, effort: str | None) -> str | None:
    match thinking:
        case shapes.ThinkingOptions("disabled"):
            return "none"
        case shapes.ThinkingOptions("enabled", budget) if effort is None:
            # Templates disagree about the names above `medium`, and refuse those that they do not know.
            return "low" if budget and budget < _SMALL_BUDGET else "medium"
    return effort
