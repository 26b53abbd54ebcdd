"""The parts of a Responses request that have a chat form."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from streamkit.jsontext import Json


class InputText(Struct, tag="input_text"):
    text: str


class OutputText(InputText, tag="output_text"):
    pass


class PlainText(InputText, tag="text"):
    pass


class RefusalText(Struct, tag="refusal"):
    refusal: str


class InputImage(Struct, tag="input_image"):
    image_url: str | None = None
    file_id: str | None = None
    detail: str | None = None


class InputFile(Struct, tag="input_file"):
    file_data: str | None = None
    file_id: str | None = None
    filename: str | None = None


class InputAudio(Struct, tag="input_audio"):
    input_audio: Json | None = None
    audio_url: str | None = None
    file_id: str | None = None


class InputVideo(Struct, tag="input_video"):
    video_url: str


class ReasoningText(Struct, tag="reasoning_text"):
    text: str


class SummaryText(ReasoningText, tag="summary_text"):
    pass


class ReasoningPart(ReasoningText, tag="reasoning"):
    pass


class EncryptedPart(Struct, tag="encrypted_content"):
    pass


TextPart = InputText | OutputText | PlainText | RefusalText
ThoughtPart = ReasoningText | SummaryText | ReasoningPart
ContentPart = TextPart | ThoughtPart | InputImage | InputFile | InputAudio | InputVideo | EncryptedPart


class ToolDefinition(Struct):
    """One shape for all, since a type that is not known is a built-in tool, and no fault."""

    type: str
    name: str = ""
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None
    format: Json | None = None
    tools: "list[ToolDefinition]" = []
    defer_loading: bool | None = None
    execution: str | None = None


class MessageItem(Struct, tag="message"):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[ContentPart] | None


class Thought(Struct):
    text: str


class ReasoningItem(Struct, tag="reasoning"):
    content: list[Thought] | None = None
    summary: list[Thought] | None = None


class FunctionCallItem(Struct, tag="function_call"):
    call_id: str
    name: str
    arguments: str
    namespace: str | None = None


class CustomCallItem(Struct, tag="custom_tool_call"):
    call_id: str
    name: str
    input: str
    namespace: str | None = None


class FunctionOutputItem(Struct, tag="function_call_output"):
    output: str | list[ContentPart] | None
    call_id: str | None = None
    name: str | None = None


class CustomOutputItem(FunctionOutputItem, tag="custom_tool_call_output"):
    pass


class AdditionalTools(Struct, tag="additional_tools"):
    tools: list[ToolDefinition]


class ToolSearchCall(Struct, tag="tool_search_call"):
    arguments: Any = None
    call_id: str | None = None
    execution: str | None = None


class ToolSearchOutput(Struct, tag="tool_search_output"):
    tools: list[ToolDefinition]
    call_id: str | None = None


class OtherItem(Struct, tag="other"):
    """Holds an item of any type that has no shape here."""

    fields: Json


class ChosenTool(Struct):
    type: str
    name: str = ""
    namespace: str | None = None
    mode: Literal["auto", "required"] = "auto"
    tools: "list[ChosenTool]" = []


class TextFormat(Struct):
    type: Literal["text", "json_object", "json_schema"]
    name: str = "answer"
    description: str | None = None
    schema: Json | None = None
    strict: bool | None = None


class TextOptions(Struct):
    format: TextFormat | None = None


class ReasoningOptions(Struct):
    effort: str | None = None


class ToolEntry(Struct):
    definition: ToolDefinition | None = None
    reference: ChosenTool | None = None


class ToolUpdate(Struct):
    replace: list[ToolEntry] | None = None
    add: list[ToolEntry] = []
    remove: list[ChosenTool] = []


class ConfigurationUpdate(Struct, tag="configuration_update"):
    reasoning: ReasoningOptions | None = None
    text: TextOptions | None = None
    tools: ToolUpdate | None = None


InputItem = (
    MessageItem
    | ReasoningItem
    | FunctionCallItem
    | CustomCallItem
    | FunctionOutputItem
    | CustomOutputItem
    | AdditionalTools
    | ToolSearchCall
    | ToolSearchOutput
    | ConfigurationUpdate
    | OtherItem
)


class ResponsesRequest(Struct):
    model: str | None = None
    input: list[InputItem] | None = None
    instructions: str | None = None
    tools: list[ToolDefinition] | None = None
    tool_choice: Literal["auto", "none", "required"] | ChosenTool | None = None
    parallel_tool_calls: bool | None = None
    text: TextOptions | None = None
    reasoning: ReasoningOptions | None = None
    max_output_tokens: Annotated[int, Meta(ge=1)] | None = None
    temperature: int | float | None = None
    top_p: int | float | None = None
    user: str | None = None
    stream: bool | None = None
    store: bool | None = None
