"""A Responses request as a chat request."""

from streamkit.events import Notice
from streamkit.jsontext import Json, as_dict, as_list, dump
from streamkit.wire.responses import shapes
from streamkit.wire.responses.tools import FlatTools, flat_name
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

_STATEFUL_FIELDS = ("previous_response_id", "conversation", "background", "prompt")
_STATEFUL_ITEMS = ("item_reference", "compaction", "compaction_trigger")


def read(body: Json) -> tuple[Json, list[Notice]]:
    """The chat request, and a notice for each thing that was left out."""
    require_shallow(body)
    request = parse(body)
    tools, history = FlatTools(request), ChatHistory()
    history.add_system([request.instructions or ""])
    for item in request.input or ():
        _add(history, item)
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
    )


def parse(body: Json) -> shapes.ResponsesRequest:
    """The request in its checked shape, with every short form written out."""
    for name in _STATEFUL_FIELDS:
        if body.get(name):
            raise needs_state(f"`{name}`")
    items = body.get("input")
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    return shaped(body | {"input": [*map(_typed, as_list(items))] or items}, shapes.ResponsesRequest)


def _typed(item: object) -> object:
    fields = as_dict(item)
    kind = fields.get("type") or ("item_reference" if "id" in fields and "role" not in fields else "message")
    if kind in _STATEFUL_ITEMS:
        raise needs_state(f"An input item of type `{kind}`", "Set `store` to false, so that whole items are sent.")
    return fields | {"type": kind} if fields else item


def _add(history: ChatHistory, item: shapes.InputItem) -> None:
    match item:
        case shapes.MessageItem("user", content):
            history.add_user(_parts(content))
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
        case shapes.FunctionOutputItem(call_id, output):
            history.add_result(call_id, _parts(output))


def _parts(content: str | list[shapes.ContentPart] | None) -> list[Part]:
    return [content] if isinstance(content, str) else [*map(_part, content or ())]


def _part(part: shapes.ContentPart) -> Part:
    match part:
        case shapes.InputText(text) | shapes.RefusalText(text):
            return text
        case shapes.InputImage(image_url=str(url)):
            return image(url, part.detail)
        case shapes.InputFile(file_data=str(data)):
            return file(data, part.filename)
        case shapes.InputAudio(audio):
            return {"type": "input_audio", "input_audio": audio}
    if part.file_id:
        raise needs_state("`file_id`", "Send the file's data.")
    raise refusal("An `input_image` needs `image_url`, and an `input_file` needs `file_data`.")


def _response_format(form: shapes.TextFormat | None) -> Json | None:
    if form is None or form.type == "text":
        return None
    if form.type == "json_object":
        return {"type": "json_object"}
    if form.schema is None:
        raise refusal("`text.format` is of type `json_schema`, but has no `schema`.")
    fields = given(name=form.name, description=form.description, schema=form.schema, strict=form.strict)
    return {"type": "json_schema", "json_schema": fields}
