"""The parts of a Messages request that have a chat form."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from streamkit.jsontext import Json


class TextBlock(Struct, tag="text"):
    text: str


class InlineSource(Struct, tag="base64"):
    media_type: str
    data: str


class UrlSource(Struct, tag="url"):
    url: str


class StoredSource(Struct, tag="file"):
    pass


class ImageBlock(Struct, tag="image"):
    source: InlineSource | UrlSource | StoredSource


class TextSource(Struct, tag="text"):
    data: str


class BlocksSource(Struct, tag="content"):
    content: str | list[TextBlock | ImageBlock]


class DocumentBlock(Struct, tag="document"):
    source: InlineSource | TextSource | BlocksSource | StoredSource
    title: str | None = None
    context: str | None = None


class SearchResultBlock(Struct, tag="search_result"):
    title: str
    source: str
    content: list[TextBlock]


class ToolReferenceBlock(Struct, tag="tool_reference"):
    tool_name: str


ContentBlock = TextBlock | ImageBlock | DocumentBlock | SearchResultBlock | ToolReferenceBlock


class ThinkingBlock(Struct, tag="thinking"):
    thinking: str


class RedactedThinkingBlock(Struct, tag="redacted_thinking"):
    pass


class ToolUseBlock(Struct, tag="tool_use"):
    id: str
    name: str
    input: Json


class ToolResultBlock(Struct, tag="tool_result"):
    tool_use_id: str
    content: str | list[ContentBlock] | None = None
    is_error: bool | None = None


class UserTurn(Struct, tag="user", tag_field="role"):
    content: str | list[ContentBlock | ToolResultBlock]


class AssistantTurn(Struct, tag="assistant", tag_field="role"):
    content: str | list[TextBlock | ThinkingBlock | RedactedThinkingBlock | ToolUseBlock]


class SystemTurn(Struct, tag="system", tag_field="role"):
    content: str | list[TextBlock]


class DeclaredTool(Struct):
    """A `type` other than `custom` is a built-in tool, whose schema only Claude knows."""

    type: str | None = None
    name: str = ""
    description: str | None = None
    input_schema: Json | None = None
    strict: bool | None = None


class ToolDemand(Struct):
    type: Literal["auto", "any", "tool", "none"]
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class ThinkingOptions(Struct):
    type: str
    budget_tokens: int | None = None


class OutputFormat(Struct):
    type: Literal["json_schema"]
    schema: Json


class OutputOptions(Struct):
    effort: str | None = None
    format: OutputFormat | None = None


class MessagesRequest(Struct):
    messages: list[UserTurn | AssistantTurn | SystemTurn]
    model: str | None = None
    system: str | list[TextBlock] | None = None
    tools: list[DeclaredTool] | None = None
    tool_choice: ToolDemand | None = None
    thinking: ThinkingOptions | None = None
    output_config: OutputOptions | None = None
    output_format: OutputFormat | None = None
    """The name that `output_config.format` had in its beta."""
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    stop_sequences: list[str] | None = None
    temperature: int | float | None = None
    top_p: int | float | None = None
    stream: bool | None = None
