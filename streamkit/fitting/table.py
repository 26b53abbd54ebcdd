"""The built-in remedies. `docs/refusals.md` says which server gives each wording.

The rows are applied in this order, so a row whose change can bring about another's cause comes before it. Of several
rows with one wording the first is tried first, so the mildest comes first.
"""

import re
from dataclasses import replace

from streamkit.errors import StreamError
from streamkit.fitting import effort, fields, media, messages, prompted_tools, schemas, token_limit, tool_choice
from streamkit.fitting.messages import rewriting
from streamkit.fitting.refusal import message_of
from streamkit.fitting.remedy import Fit, Remedy
from streamkit.profiles import calls, turns
from streamkit.profiles.history import no_reasoning

_LLAMA_GRAMMAR = r"[Ff]ailed to parse grammar"
_XGRAMMAR = r"features not supported by xgrammar"
_NULL_CONTENT = r"invalid message content type: <nil>|must contain either 'content' or 'tool_calls'"
_IN_PROMPT = "its tools were described in the prompt, and past calls and results were written as text"
_ANOTHER_TEMPLATE = "Serve the model with a chat template that takes such a history."
_ANOTHER_SCHEMA = "Change the tool's schema, or upgrade the server."
_MEND_THE_CLIENT = "Have the client leave it out."

_LIMITS_AND_FIELDS = (
    Remedy(
        name="limit_above_context",
        wording=r"(?:cannot be greater than max_model_len=(?:max_total_tokens=)?|This model supports at most )"
        r"(?P<context>\d{1,12})",
        change=token_limit.without_limit_above,
        notice="a token limit above the whole context was left out",
        cure="Lower the client's max_tokens, or give the server a longer context.",
    ),
    Remedy(
        name="limit_beside_prompt",
        wording=r"maximum context length (?:is|of) \d+ tokens(?:\. However, you requested|\. You requested| and your)",
        learn=token_limit.unless_prompt_is_too_long,
        change=token_limit.without_limit,
        notice="the token limit did not fit beside the prompt, so the answer gets the room that is left",
        cure="Lower the client's max_tokens, or give the server a longer context.",
        is_remembered=False,
    ),
    Remedy(
        name="effort_level",
        wording=r"Unexpected reasoning effort|is not supported by (?:Mistral models|Harmony)"
        r"|reasoning_effort (?:must be either|should be one of)|Harmony does not support reasoning.effort",
        learn=effort.supported_levels,
        change=effort.with_nearest_level,
        notice="reasoning_effort became the nearest level that the model has",
        cure="Have the client ask for a level that the model has.",
    ),
    Remedy(
        name="no_effort",
        wording=r"reasoning_effort(?:=[^\n]{1,60} is)? not supported for this model",
        change=effort.without_level,
        notice="reasoning_effort was left out, since the model has no levels",
        cure=_MEND_THE_CLIENT,
    ),
    Remedy(
        name="no_thinking",
        wording=r"does not support thinking",
        change=effort.without_thinking,
        notice="reasoning_effort was left out, since the model cannot think",
        cure="Turn thinking off in the client, or serve a model that can think.",
    ),
    Remedy(
        name="unknown_fields",
        wording=r"Extra inputs are not permitted",
        learn=fields.refused_fields,
        change=fields.without_fields,
        notice="fields that the server does not know, and that do not shape the answer, were left out or renamed",
        cure="Upgrade the server, or have the client leave these fields out.",
    ),
    Remedy(
        name="template_arguments",
        wording=r"chat_template is not supported for Mistral tokenizers",
        cause=lambda request: request.body.get("chat_template") is None,
        change=lambda request: request.replace(chat_template_kwargs=None),
        notice="chat_template_kwargs was left out, since the model has no chat template",
        cure=_MEND_THE_CLIENT,
    ),
    Remedy(
        name="stream_options",
        wording=r"Stream options can only be defined when",
        cause=lambda request: not request.is_streamed,
        change=lambda request: request.replace(stream_options=None),
        notice="stream_options was left out, since the request asks for no stream",
        cure=_MEND_THE_CLIENT,
    ),
)

_MEDIA = (
    Remedy(
        name="files",
        wording=r"Unsupported chat content part type: 'file'|unsupported content\[\]\.type|invalid message format"
        r"|unknown variant `file`",
        change=media.with_files_as_text,
        notice="each file became its text, or a note that it cannot be read",
        cure="Have the client send a file's text, or its pages as images.",
    ),
    Remedy(
        name="no_images",
        wording=r"is not a multimodal model|unsupported content type 'image_url'|image input is not supported"
        r"|unknown variant `image_url`",
        change=media.without_images,
        notice="each image became a note that the model cannot see it",
        cure="Serve a model that takes images. llama.cpp needs its --mmproj file.",
    ),
    Remedy(
        name="too_many_images",
        wording=r"At most (?P<most>\d{1,9}) image\(s\) may be provided",
        change=media.without_images,
        notice="the oldest images became notes that the model cannot see them",
        cure="Raise vLLM's --limit-mm-per-prompt.",
    ),
)

_SCHEMAS = (
    Remedy(
        name="schema_references",
        wording=r"Error resolving ref|Unsupported ref:",
        change=schemas.with_references_written_out,
        notice="each $ref in the tools' schemas was written out",
        cure=_ANOTHER_SCHEMA,
    ),
    Remedy(
        name="schema_without_type",
        wording=r"Unrecognized schema:",
        change=schemas.with_types_spelt_out,
        notice="parts of the tools' schemas that have no type got all types, and `not` was left out",
        cure=_ANOTHER_SCHEMA,
    ),
    Remedy(
        name="schema_type_lists",
        wording=r"cannot unmarshal array into Go struct field [\w.]{0,100}\.type of type string",
        change=schemas.without_lists_of_types,
        notice="lists of types in the tools' schemas became anyOf",
        cure="Upgrade Ollama.",
    ),
    Remedy(
        name="schema_unanchored_patterns",
        wording=r"Pattern must start with '\^'",
        change=schemas.without_unanchored_patterns,
        notice="patterns without ^ and $ in the tools' schemas were moved into the descriptions",
        cure=_ANOTHER_SCHEMA,
    ),
    Remedy(
        name="schema_large_bounds",
        wording=_LLAMA_GRAMMAR,
        change=schemas.without_large_bounds,
        notice="large bounds in the tools' schemas were moved into the descriptions",
        cure=_ANOTHER_SCHEMA,
    ),
    Remedy(
        name="schema_patterns",
        wording=rf"{_LLAMA_GRAMMAR}|Unsupported pattern syntax|Unbalanced (?:parentheses|square|curly)",
        change=schemas.without_patterns,
        notice="patterns in the tools' schemas were moved into the descriptions",
        cure=_ANOTHER_SCHEMA,
    ),
    Remedy(
        name="schema_bounds",
        wording=_LLAMA_GRAMMAR,
        change=schemas.without_bounds,
        notice="bounds on lengths in the tools' schemas were moved into the descriptions",
        cure=_ANOTHER_SCHEMA,
    ),
    Remedy(
        name="schema_format",
        wording=r"Unknown format: (?P<name>[\w-]{1,100})",
        change=schemas.without_format,
        notice="a format in the tools' schemas was moved into the descriptions",
        cure=_ANOTHER_SCHEMA,
    ),
    Remedy(
        name="schema_keywords",
        wording=r"Unimplemented keys: (?P<names>\[[^\]\n]{1,300}\]|\w{1,100})",
        change=schemas.without_keywords,
        notice="keywords of the tools' schemas that the grammar lacks were moved into the descriptions",
        cure=_ANOTHER_SCHEMA,
    ),
    Remedy(
        name="strict_tools",
        wording=rf"{_XGRAMMAR}|Grammar error|Invalid structural tag|Failed to transform json schema"
        r"|Invalid grammar specification|[Rr]egex uses unsupported",
        learn=schemas.strict_tools,
        change=schemas.without_strict,
        notice="the tools are no longer strict, since the server's grammar cannot express their schemas",
        cure=_ANOTHER_SCHEMA,
    ),
    Remedy(
        name="schema_for_xgrammar",
        wording=_XGRAMMAR,
        cause=lambda request: request.tool_choice == "required",  # a forced call has a grammar, strict or not
        change=schemas.without_what_xgrammar_lacks,
        notice="keywords of the tools' schemas that xgrammar lacks were moved into the descriptions",
        cure="Leave vLLM's choice of a structured-output back end at `auto`.",
    ),
)

_TOOL_CHOICE = (
    Remedy(
        name="empty_tools",
        wording=r"`tools` must not be an empty array|When using `tool_choice`, `tools` must be set",
        change=tool_choice.without_empty_tools,
        notice="tools and tool_choice were left out, since there are no tools",
        cure="Upgrade vLLM, or have the client leave them out.",
    ),
    Remedy(
        name="named_choice",
        wording=r"Invalid tool_choice type: 'object'",
        change=tool_choice.with_choice_as_a_word,
        notice="tool_choice became a word, and only the tools that it named were sent",
        cure="Have the client send tool_choice as `required`.",
    ),
    Remedy(
        name="required_choice",
        wording=r"`tool_choice` must either be a named tool",
        change=tool_choice.without_required,
        notice="tool_choice `required` became the only tool's name, or `auto` where there are several",
        cure="Upgrade vLLM.",
    ),
)

_PAST_CALLS = (
    Remedy(
        name="past_arguments",
        # The last line is what Python says, which old releases of vLLM hand on bare.
        wording=r"Failed to parse tool call arguments as JSON|invalid tool call arguments|function\.arguments must be"
        r"|: line \d+ column \d+ \(char \d+\)|Can only get item pairs from a mapping",
        change=rewriting(calls.valid_arguments),
        notice="past arguments that were not a JSON object were put into one",
        cure="Have the client keep only valid JSON as a past call's arguments.",
    ),
    Remedy(
        name="unpaired_calls",
        wording=r"Not the same number of function calls and responses|More tool responses than tool calls"
        r"|Unexpected role 'tool' after role|Unexpected tool call id",
        change=rewriting(calls.no_result_without_a_call, calls.no_call_without_a_result),
        notice="calls with no result were marked as such, and results with no call became user messages",
        cure="Have the client keep each call with its result.",
    ),
    Remedy(
        name="call_ids",
        wording=r"must be a-z, A-Z, 0-9, with a length of 9|(?:Duplicate|Unexpected) tool call id"
        r"|Tool call id has to be defined|Tool call IDs should be alphanumeric strings with length 9",
        change=rewriting(calls.nine_character_ids),
        notice="past calls got distinct ids of nine characters",
        cure="Serve the model under a name that shows it to be Mistral's, so that its profile applies.",
    ),
)

NO_TOOL_SUPPORT = (
    Remedy(
        name="no_tool_parser",
        wording=r"requires (?:--enable-auto-tool-choice and )?--tool-call-parser",
        cause=lambda request: request.allows_calls,
        change=prompted_tools.with_tools_in_prompt,
        notice=_IN_PROMPT,
        cure="Start vLLM with --enable-auto-tool-choice and the model's --tool-call-parser.",
    ),
    Remedy(
        name="no_jinja",
        wording=r"param requires --jinja flag",
        cause=prompted_tools.has_tool_fields,
        change=prompted_tools.with_tools_in_prompt,
        notice=_IN_PROMPT,
        cure="Start llama-server with --jinja.",
    ),
    Remedy(
        name="no_tools",
        wording=r"does not support tools|tool use in streaming mode",
        cause=prompted_tools.has_tool_fields,
        change=prompted_tools.with_tools_in_prompt,
        notice=_IN_PROMPT,
        cure="Serve a model whose chat template has tools.",
    ),
)
_TOO_MANY_TOOLS = Remedy(
    name="too_many_tools",
    wording=_LLAMA_GRAMMAR,
    learn=prompted_tools.count_of_tools,
    change=prompted_tools.with_many_tools_in_prompt,
    notice=_IN_PROMPT,
    cure="Offer fewer tools, or upgrade llama.cpp.",
)

_TURNS = (
    Remedy(
        name="null_content",
        wording=rf"{_NULL_CONTENT}|messages must contain 'content'"
        r"|\.content', 'msg': 'Input should be a valid string', 'input': 'None'",
        change=rewriting(messages.no_null_content),
        notice="null content became an empty string",
        cure="Have the client send an empty string.",
    ),
    Remedy(
        name="null_beside_calls",
        wording=r'invalid message content type: <nil>|can only concatenate str \(not "NoneType"\)',
        change=rewriting(messages.no_null_beside_calls),
        notice="null content beside past calls became an empty string",
        cure="Have the client send an empty string.",
    ),
    Remedy(
        name="past_reasoning",
        wording=r"Think not implemented for tokenizer|think tokens are not available",
        change=rewriting(no_reasoning),
        notice="past reasoning was left out, since the model's tokenizer has no place for it",
        cure=_MEND_THE_CLIENT,
    ),
    Remedy(
        name="empty_answers",
        wording=rf"{_NULL_CONTENT}|Invalid assistant message|Assistant message must have either content or tool_calls",
        change=rewriting(messages.no_empty_answer),
        notice="empty assistant messages were left out",
        cure="Have the client leave them out.",
    ),
    Remedy(
        name="developer_role",
        wording=r"Unexpected message role|'role' must be one of|Unknown (?:message )?role: developer"
        r"|roles are supported, got developer",
        cause=messages.has_developer_role,
        change=rewriting(turns.one_leading_system_message),
        notice="developer messages became the system message, and later ones marked user text",
        cure="Have the client send the role `system`.",
    ),
    Remedy(
        name="late_system_message",
        wording=r"System message must be at the beginning|Unexpected role 'system' after role"
        r"|roles are supported, got system",
        change=rewriting(turns.one_leading_system_message),
        notice="the first system messages became one, and later ones marked user text",
        cure=_ANOTHER_TEMPLATE,
    ),
    Remedy(
        name="alternating_roles",
        wording=r"[Cc]onversation roles must alternate",
        change=rewriting(turns.alternating),
        notice="messages were joined, so that the user and the assistant take turns",
        cure=_ANOTHER_TEMPLATE,
    ),
    Remedy(
        name="user_after_result",
        wording=r"Unexpected role 'user' after role 'tool'|After the optional system message, conversation roles must",
        change=rewriting(turns.an_answer_after_results),
        notice="a short answer was put between results and a user message",
        cure=_ANOTHER_TEMPLATE,
    ),
    Remedy(
        name="no_tool_role",
        wording=r"[Cc]onversation roles must alternate",
        cause=prompted_tools.has_results,
        change=lambda request: rewriting(turns.alternating)(prompted_tools.with_tools_in_prompt(request)),
        notice=_IN_PROMPT,
        cure="Serve the model with a chat template that has tools.",
    ),
    Remedy(
        name="no_system_role",
        wording=r"System role not supported",
        change=rewriting(turns.no_system_message),
        notice="the system message's text was put before the first user message's",
        cure=_ANOTHER_TEMPLATE,
    ),
    Remedy(
        name="text_parts",
        wording=r'can only concatenate str \(not "list"\) to str|expected str instance, list found',
        change=rewriting(messages.no_text_parts),
        notice="content that was a list of texts became one text",
        cure=_ANOTHER_TEMPLATE,
    ),
)

REMEDIES: tuple[Remedy, ...] = (
    *_LIMITS_AND_FIELDS,
    *_MEDIA,
    *_SCHEMAS,
    *_TOOL_CHOICE,
    *_PAST_CALLS,
    *NO_TOOL_SUPPORT,
    _TOO_MANY_TOOLS,
    *_TURNS,
)

TOOLS_IN_PROMPT = Fit(replace(NO_TOOL_SUPPORT[-1], name="tools_in_prompt", cause=None))
"""For a caller who knows beforehand that the server has no tool support."""


def lacks_tool_support(error: StreamError) -> bool:
    """Whether the server has refused a request for having tools."""
    message = message_of(error)
    return any(re.search(remedy.wording, message) for remedy in NO_TOOL_SUPPORT)
