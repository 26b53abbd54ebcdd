"""A Responses request as a chat request."""

from typing import Any, get_args

from streamkit.events import Notice
from streamkit.jsontext import Json, as_dict, as_list, as_str, dump
from streamkit.wire.responses import shapes
from streamkit.wire.responses.failures import item_not_found, previous_not_found
from streamkit.wire.responses.other_items import told
from streamkit.wire.responses.tools import SEARCH, FlatTools, flat_name, names_in
from streamkit.wire.translation.history import ChatHistory, Part, file, image
from streamkit.wire.translation.requests import (
    chat_request,
    dropped_fields,
    dropped_tools,
    given,
    needs_state,
    refusal,
    require_shallow,
    shaped,
)

_STATEFUL_FIELDS = ("conversation", "background", "prompt")
_SHAPED_ITEMS = {shape.__struct_config__.tag for shape in get_args(shapes.InputItem)} - {"other"}
_COMPACTIONS = ("compaction", "context_compaction")
_LOST_SUMMARY = "Earlier turns were replaced here by a summary that cannot be read."


def read(body: Json) -> tuple[Json, list[Notice]]:
    """The chat request, and a notice for each thing that was left out."""
    require_shallow(body)
    request = parse(body)
    tools, history = FlatTools(request), ChatHistory()
    history.add_system([request.instructions or ""])
    for item in request.input or ():
        _add(history, item)
        if isinstance(item, shapes.ConfigurationUpdate):
            request.reasoning, request.text = item.reasoning or request.reasoning, item.text or request.text
    chat = chat_request(
        body,
        model=request.model,
        messages=history.messages(),
        **tools.chat_fields(request.tool_choice, request.parallel_tool_calls),
        response_format=_response_format(request.text.format if request.text else None),
        reasoning_effort=request.reasoning.effort if request.reasoning else None,
        max_tokens=request.max_output_tokens,
        temperature=request.temperature,
        top_p=request.top_p,
        user=request.user,
        stream=request.stream,
    )
    return chat, dropped_tools(tools.built_in) + dropped_fields(
        top_logprobs=body.get("top_logprobs"),
        truncation=body.get("truncation") == "auto",
        context_management=body.get("context_management"),
        moderation=body.get("moderation"),
        compaction=any(kind_of(item) in _COMPACTIONS for item in input_items(body)),
    )


def parse(body: Json) -> shapes.ResponsesRequest:
    """The request in its checked shape, with every short form written out."""
    if body.get("previous_response_id"):  # a store would have put the history in its place
        raise previous_not_found(as_str(body["previous_response_id"]))
    for name in _STATEFUL_FIELDS:
        if body.get(name):
            raise needs_state(f"`{name}`")
    items = input_items(body)
    if items and kind_of(items[-1]) == "compaction_trigger":
        raise refusal("Only the API's vendor can answer a `compaction_trigger`.", "Ask the model for a summary.")
    return shaped(body | {"input": [*map(_typed, items)] or body.get("input")}, shapes.ResponsesRequest)


def input_items(body: Json) -> list[Any]:
    items = body.get("input")
    return [{"role": "user", "content": items}] if isinstance(items, str) else as_list(items)


def kind_of(item: object) -> str:
    """A message and a reference may leave their type out."""
    fields = as_dict(item)
    return as_str(fields.get("type")) or ("item_reference" if "id" in fields and "role" not in fields else "message")


def _typed(item: object) -> object:
    kind = kind_of(item)
    if kind == "item_reference":
        raise item_not_found(as_str(as_dict(item).get("id")))
    if not isinstance(item, dict):
        return item
    return item | {"type": kind} if kind in _SHAPED_ITEMS else {"type": "other", "fields": item}


def _add(history: ChatHistory, item: shapes.InputItem) -> None:
    match item:
        case shapes.MessageItem("user", content):
            history.add_user(_parts(content))
        case shapes.MessageItem("assistant", list(content)):
            for part in content:
                if isinstance(part, shapes.ReasoningText):
                    history.add_reasoning(part.text)
            history.add_answer(_parts([part for part in content if not isinstance(part, shapes.ReasoningText)]))
        case shapes.MessageItem("assistant", content):
            history.add_answer(_parts(content))
        case shapes.MessageItem(_, content):
            history.add_system(_parts(content))
        case shapes.ReasoningItem(content, summary):
            history.add_reasoning("\n\n".join(thought.text for thought in content or summary or ()))
        case shapes.FunctionCallItem(call_id, name, arguments, namespace):
            history.add_call(call_id, flat_name(namespace, name), arguments)
        case shapes.CustomCallItem(call_id, name, text, namespace):
            history.add_call(call_id, flat_name(namespace, name), dump({"input": text}))
        case shapes.FunctionOutputItem(output, call_id, name):
            history.add_result(call_id or name or "", _parts(output))
        case shapes.ToolSearchCall(dict(arguments), str(call_id), execution) if execution != "server":
            history.add_call(call_id, SEARCH, dump(arguments))
        case shapes.ToolSearchCall(arguments):
            history.add_note(told({"type": "tool_search_call", "arguments": arguments}))
        case shapes.ToolSearchOutput(tools, call_id):
            found = ", ".join(names_in(tools))
            result = f"These tools can now be called: {found}." if found else "No tool was found."
            history.add_result(call_id or SEARCH, [result])
        case shapes.OtherItem(fields) if fields["type"] in _COMPACTIONS:
            history.add_note([_LOST_SUMMARY])
        case shapes.OtherItem(fields):
            history.add_note(told(fields))


def _parts(content: str | list[shapes.ContentPart] | None) -> list[Part]:
    if isinstance(content, str):
        return [content]
    return [_part(part) for part in content or () if not isinstance(part, shapes.EncryptedPart)]


def _part(part: shapes.ContentPart) -> Part:
    match part:
        case shapes.InputText(text) | shapes.RefusalText(text) | shapes.ReasoningText(text):
            return text
        case shapes.InputImage(image_url=str(url)):
            return image(url, part.detail)
        case shapes.InputFile(file_data=str(data)):
            return file(data, part.filename)
        case shapes.InputAudio(input_audio=dict(audio)):
            return {"type": "input_audio", "input_audio": audio}
        case shapes.InputAudio(audio_url=str(url)):
            return {"type": "audio_url", "audio_url": {"url": url}}
        case shapes.InputVideo(url):
            return {"type": "video_url", "video_url": {"url": url}}
    if getattr(part, "file_id", None):
        raise needs_state("`file_id`", "Send the file's data.")
    raise refusal("An `input_image` needs `image_url`, an `input_audio` `audio_url`, and an `input_file` `file_data`.")


def _response_format(form: shapes.TextFormat | None) -> Json | None:
    if form is None or form.type == "text":
        return None
    if form.type == "json_object":
        return {"type": "json_object"}
    if form.schema is None:
        raise refusal("`text.format` is of type `json_schema`, but has no `schema`.")
    fields = given(name=form.name, description=form.description, schema=form.schema, strict=form.strict)
    return {"type": "json_schema", "json_schema": fields}
