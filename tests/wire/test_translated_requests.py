"""Responses and Messages requests become chat requests, or are refused with their cause."""

import copy
import json
from functools import reduce
from operator import getitem

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamkit import StreamError
from streamkit.events import CallPart, Finish, Reasoning, ToolCall
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.messages import MESSAGES, estimate_tokens
from streamkit.wire.responses import RESPONSES

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
WEATHER = {"type": "function", "function": {"name": "weather", "description": "Sky", "parameters": SCHEMA}}
FORCED = {"type": "function", "function": {"name": "weather"}}
PNG = "data:image/png;base64,AAAA"
PICTURE = {"type": "image_url", "image_url": {"url": PNG}}
PDF = {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,AAAA"}}
GO = {"role": "user", "content": "Go."}


def said(role, content):
    return {"role": role, "content": content}


def text(words, kind="text"):
    return {"type": kind, "text": words}


def step(*calls, content=None, **fields):
    calls = [{"id": i, "type": "function", "function": {"name": name, "arguments": raw}} for i, name, raw in calls]
    return {"role": "assistant", "content": content, **fields, "tool_calls": calls}


def result(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def thought(words):
    return {"reasoning": words, "reasoning_content": words}


# One history on both APIs: two steps, a system message between a call and its result, and a picture from a tool.
CHAT_HISTORY = [
    said("system", "Be brief.\n\nUse tools."),
    said("user", [text("Go."), PICTURE]),
    step(("a", "weather", '{"city":"Lyon"}'), ("b", "weather", "{}"), content="Looking.", **thought("Hm.")),
    result("a", "mild"),
    result("b", "The result is attached to the next message."),
    said("user", [text("<system>\nHurry.\n</system>"), text("Attached to the result of call b:"), PICTURE]),
    said("assistant", "Mild."),
    said("user", "Thanks.\n\nBye."),
]
ITEM_PICTURE = {"type": "input_image", "image_url": PNG, "detail": "auto"}
FUNCTION = {"type": "function", **WEATHER["function"]}
RESPONSES_BODY = {
    "model": "m",
    "instructions": "Be brief.",
    "tools": [FUNCTION],
    "input": [
        said("developer", "Use tools."),
        said("user", [text("Go.", "input_text"), ITEM_PICTURE]),
        {"type": "reasoning", "summary": [], "content": [text("Hm.", "reasoning_text")], "encrypted_content": "x"},
        {"type": "message", "id": "msg_1", **said("assistant", [text("Looking.", "output_text")])},
        {"type": "function_call", "call_id": "a", "name": "weather", "arguments": '{"city":"Lyon"}'},
        {"type": "function_call", "call_id": "b", "name": "weather", "arguments": ""},
        said("developer", "Hurry."),
        {"type": "function_call_output", "call_id": "a", "output": "mild"},
        {"type": "function_call_output", "call_id": "b", "output": [ITEM_PICTURE]},
        said("assistant", "Mild."),
        said("user", "Thanks."),
        said("user", "Bye."),
    ],
}
BLOCK_PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
TOOL = {"name": "weather", "description": "Sky", "input_schema": SCHEMA}
MESSAGES_BODY = {
    "model": "m",
    "system": [text("x-anthropic-billing-header: cch=1f;"), text("Be brief."), text("Use tools.")],
    "tools": [TOOL | {"cache_control": {"type": "ephemeral"}}],
    "messages": [
        said("user", [text("Go."), BLOCK_PICTURE]),
        said(
            "assistant",
            [
                {"type": "redacted_thinking", "data": "x"},
                {"type": "thinking", "thinking": "Hm.", "signature": "x"},
                text("Looking."),
                {"type": "tool_use", "id": "a", "name": "weather", "input": {"city": "Lyon"}},
                {"type": "tool_use", "id": "b", "name": "weather", "input": {}},
            ],
        ),
        said("system", "Hurry."),
        said(
            "user",
            [
                {"type": "tool_result", "tool_use_id": "a", "content": "mild"},
                {"type": "tool_result", "tool_use_id": "b", "content": [BLOCK_PICTURE]},
            ],
        ),
        said("assistant", "Mild."),
        said("user", [text("Thanks."), text("Bye.")]),
    ],
}
BOTH = pytest.mark.parametrize(
    ("api", "body", "key"),
    [(RESPONSES, RESPONSES_BODY, "input"), (MESSAGES, MESSAGES_BODY, "messages")],
    ids=["responses", "messages"],
)


def responses(**fields):
    return RESPONSES, {"model": "m", "input": "Go."} | fields


def messages(**fields):
    return MESSAGES, {"model": "m", "messages": [GO]} | fields


@BOTH
def test_one_history_gives_one_chat_request(api, body, key):
    before = copy.deepcopy(body)
    assert api.read(body) == ({"model": "m", "messages": CHAT_HISTORY, "tools": [WEATHER], "stream": False}, [])
    assert body == before


@BOTH
def test_an_earlier_turn_is_a_prefix_of_the_later_ones(api, body, key):
    second_request = body[key].index(said("assistant", "Mild."))
    assert api.read(body | {key: body[key][:second_request]})[0]["messages"] == CHAT_HISTORY[:6]


PATCH = {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "start: X"}}
SKY = {"type": "namespace", "name": "sky", "description": "Forecasts", "tools": [FUNCTION]}
ANSWER = {"type": "json_schema", "json_schema": {"name": "answer", "schema": SCHEMA, "strict": True}}
PATCH_CALL = {"type": "custom_tool_call", "call_id": "a", "name": "patch", "namespace": "ed", "input": "+\n"}
USE = {"type": "tool_use", "id": "a", "name": "weather", "input": {}}
FAILED = {"type": "tool_result", "tool_use_id": "a", "content": "No city.", "is_error": True}
NOTE = {"type": "document", "title": "Note", "source": {"type": "text", "media_type": "text/plain", "data": "Hi."}}
SCAN = {"type": "base64", "media_type": "application/pdf", "data": "AAAA"}
HIT = {"type": "search_result", "title": "Lyon", "source": "wiki", "content": [text("A city.")]}

FIELDS = {
    # rule: the request, and fields of the chat request (None for one that must be absent)
    "a string is a user message": (responses(), {"messages": [GO]}),
    "a stream asks for usage": (messages(stream=True), {"stream": True, "stream_options": {"include_usage": True}}),
    "a whole response does not": (responses(stream_options={"include_obfuscation": False}), {"stream_options": None}),
    "sampling carries over": (responses(temperature=0, max_output_tokens=9), {"temperature": 0, "max_tokens": 9}),
    "so do stop strings": (messages(stop_sequences=["x"], top_k=3), {"stop": ["x"], "top_k": 3}),
    "the server's own fields pass": (responses(cache_salt="s", seed=1), {"cache_salt": "s", "seed": 1}),
    "unknown fields do not": (responses(store=True, n=2, novel=1), {"store": None, "n": None, "novel": None}),
    "empty state is no state": (responses(previous_response_id=None, background=False), {"messages": [GO]}),
    "effort": (responses(reasoning={"effort": "low", "summary": "auto"}), {"reasoning_effort": "low"}),
    "thinking off": (messages(thinking={"type": "disabled"}), {"reasoning_effort": "none"}),
    "a budget": (messages(thinking={"type": "enabled", "budget_tokens": 1024}), {"reasoning_effort": "low"}),
    "adaptive thinking is left to the model": (messages(thinking={"type": "adaptive"}), {"reasoning_effort": None}),
    "effort wins over a budget": (
        messages(thinking={"type": "enabled", "budget_tokens": 1024}, output_config={"effort": "high"}),
        {"reasoning_effort": "high"},
    ),
    "a summary stands in for reasoning": (
        responses(input=[GO, {"type": "reasoning", "summary": [text("Hm.", "summary_text")]}]),
        {"messages": [GO, said("assistant", "") | thought("Hm.")]},
    ),
    "encrypted reasoning leaves no message": (
        responses(input=[GO, {"type": "reasoning", "summary": [], "encrypted_content": "x"}]),
        {"messages": [GO]},
    ),
    "a schema on Responses": (
        responses(text={"format": {"type": "json_schema", **ANSWER["json_schema"]}}),
        {"response_format": ANSWER},
    ),
    "a schema on Messages": (
        messages(output_config={"format": {"type": "json_schema", "schema": SCHEMA}}),
        {"response_format": ANSWER},
    ),
    "plain text is no format": (responses(text={"format": {"type": "text"}}), {"response_format": None}),
    "a named tool": (
        responses(tools=[FUNCTION], tool_choice={"type": "function", "name": "weather"}),
        {"tool_choice": FORCED},
    ),
    "a named tool on Messages": (
        messages(tools=[TOOL], tool_choice={"type": "tool", "name": "weather"}),
        {"tool_choice": FORCED, "parallel_tool_calls": None},
    ),
    "any one tool": (
        messages(tools=[TOOL], tool_choice={"type": "any", "disable_parallel_tool_use": True}),
        {"tool_choice": "required", "parallel_tool_calls": False},
    ),
    "only allowed tools are shown": (
        responses(
            tools=[FUNCTION, PATCH], tool_choice={"type": "allowed_tools", "mode": "required", "tools": [FUNCTION]}
        ),
        {"tools": [WEATHER], "tool_choice": "required"},
    ),
    "no tools, no choice": (
        responses(tools=[], tool_choice="auto", parallel_tool_calls=False),
        {"tools": None, "tool_choice": None, "parallel_tool_calls": None},
    ),
    "tools among the items": (
        responses(input=[{"type": "additional_tools", "role": "developer", "tools": [FUNCTION]}, GO]),
        {"tools": [WEATHER], "messages": [GO]},
    ),
    "a custom call is a call with one string": (
        responses(input=[PATCH_CALL, {"type": "custom_tool_call_output", "call_id": "a", "output": "ok"}]),
        {"messages": [step(("a", "ed__patch", '{"input":"+\\n"}')), result("a", "ok")]},
    ),
    "a failed result says so": (
        messages(messages=[said("assistant", [USE]), said("user", [FAILED])]),
        {"messages": [step(("a", "weather", "{}")), result("a", "The call failed.\n\nNo city.")]},
    ),
    "only the billing line goes": (
        messages(system="x-anthropic-billing-header: a\nSay x-anthropic-billing-header."),
        {"messages": [said("system", "Say x-anthropic-billing-header."), GO]},
    ),
    "documents and search results are text": (
        messages(messages=[said("user", [NOTE, HIT])]),
        {"messages": [said("user", "Note\n\nHi.\n\nLyon (wiki)\n\nA city.")]},
    ),
    "a PDF is a file": (
        messages(messages=[said("user", [{"type": "document", "title": "a.pdf", "source": SCAN}])]),
        {"messages": [said("user", [PDF])]},
    ),
    "a file is a file": (
        responses(input=[said("user", [{"type": "input_file", **PDF["file"]}])]),
        {"messages": [said("user", [PDF])]},
    ),
    "a last assistant message is continued": (
        messages(messages=[GO, said("assistant", "{")]),
        {"continue_final_message": True, "add_generation_prompt": False},
    ),
    "but not an empty one": (
        messages(messages=[GO, said("assistant", "")]),
        {"messages": [GO], "continue_final_message": None},
    ),
    "a tool in a namespace is chosen by its bare name": (
        responses(tools=[SKY], tool_choice={"type": "function", "name": "weather"}),
        {"tool_choice": {"type": "function", "function": {"name": "sky__weather"}}},
    ),
    "unless another has that name outright": (
        responses(tools=[SKY, FUNCTION], tool_choice={"type": "function", "name": "weather"}),
        {"tool_choice": FORCED},
    ),
}


@pytest.mark.parametrize(("asked", "fields"), FIELDS.values(), ids=list(FIELDS))
def test_fields(asked, fields):
    api, body = asked
    chat, notices = api.read(body)
    assert ({name: chat.get(name) for name in fields}, notices) == (fields, [])
    assert None not in chat.values()


def test_namespaced_and_custom_tools_become_functions():
    weather, patch = (tool["function"] for tool in RESPONSES.read(responses(tools=[SKY, PATCH])[1])[0]["tools"])
    assert weather == {"name": "sky__weather", "description": "Forecasts\n\nSky", "parameters": SCHEMA}
    assert patch["description"].endswith("lark grammar:\nstart: X")
    assert (patch["parameters"]["required"], patch["parameters"]["properties"]["input"]["type"]) == (
        ["input"],
        "string",
    )


DROPPED = {
    "web_search": (responses(tools=[{"type": "web_search"}, FUNCTION]), "dropped_tool"),
    "bash_20250124": (messages(tools=[{"type": "bash_20250124", "name": "bash"}, TOOL]), "dropped_tool"),
    "truncation": (responses(tools=[FUNCTION], truncation="auto"), "dropped_field"),
    "mcp_servers": (messages(tools=[TOOL], mcp_servers=[{"name": "x"}]), "dropped_field"),
}


@pytest.mark.parametrize("name", DROPPED)
def test_what_is_left_out_has_a_notice(name):
    (api, body), kind = DROPPED[name]
    chat, [notice] = api.read(body)
    assert (chat["tools"], notice.kind, notice.original) == ([WEATHER], kind, name)
    assert name in notice.message


SEARCH, BASH = {"type": "web_search"}, {"type": "bash_20250124", "name": "bash"}
DEEP = reduce(lambda inner, _: [inner], range(5000), [])
REFUSED = {
    # rule: the request, and words of the error
    "an earlier response": (responses(previous_response_id="resp_1"), "response with id 'resp_1' not found"),
    "a conversation": (responses(conversation={"id": "c"}), "`conversation` refers to stored state"),
    "the background": (responses(background=True), "`background` refers to stored state"),
    "a summary that only the vendor can write": (responses(input=[{"type": "compaction_trigger"}]), "vendor"),
    "an uploaded image": (responses(input=[said("user", [{"type": "input_image", "file_id": "f"}])]), "`file_id`"),
    "an uploaded document": (
        messages(messages=[said("user", [{"type": "document", "source": {"type": "file", "file_id": "f"}}])]),
        "stored state",
    ),
    "an unknown block": (messages(messages=[said("user", [{"type": "video"}])]), r"video.*messages\[0\].content\[0\]"),
    "a wrong type": (messages(max_tokens="9"), "max_tokens"),
    "no input": (responses(input=[]), "no message"),
    "no messages": (messages(messages=[]), "no message"),
    "a tool in chat's form": (responses(tools=[WEATHER]), "no `name`"),
    "two tools with one flat name": (responses(tools=[SKY, FUNCTION | {"name": "sky__weather"}]), "sky__weather"),
    "a built-in tool is demanded": (responses(tools=[FUNCTION], tool_choice={"type": "web_search"}), "web_search"),
    "only a built-in tool": (responses(tools=[{"type": "web_search"}]), "built-in tool .*'web_search'"),
    "only a built-in tool is allowed": (
        responses(tools=[SEARCH, FUNCTION], tool_choice={"type": "allowed_tools", "tools": [SEARCH]}),
        "built-in tool .*'web_search'",
    ),
    "only a built-in tool on Messages": (messages(tools=[BASH]), "built-in tool .*'bash_20250124'"),
    "it is demanded by name": (messages(tools=[BASH, TOOL], tool_choice={"type": "tool", "name": "bash"}), "bash_2025"),
    "a call is demanded of no tools": (messages(tool_choice={"type": "any"}), "demands a call"),
    "endless nesting": (responses(metadata=DEEP), "nested more than 200"),
    "half a character in a name": (messages(**{"\ud800": 1}), "surrogates"),
}


@pytest.mark.parametrize(("asked", "words"), REFUSED.values(), ids=list(REFUSED))
def test_refusals(asked, words):
    api, body = asked
    with pytest.raises(StreamError, match=words) as caught:
        api.read(body)
    assert (caught.value.kind, caught.value.status) == ("request", 400)
    assert json.loads(api.error_body(caught.value))["error"]["type"] == "invalid_request_error"


def paths(value, path=()):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield (*path, key)
        if isinstance(inner, dict | list):
            yield from paths(inner, (*path, key))


VALID = [(RESPONSES, RESPONSES_BODY), (MESSAGES, MESSAGES_BODY), *(asked for asked, _ in FIELDS.values())]
PLACES = [(api, body, path) for api, body in [*VALID, responses(tools=[SKY, PATCH])] for path in paths(body)]
WORDS = st.sampled_from(["", "\ud800", "type", "role", "id", "text", "message", "namespace", "custom", "user", "tool"])
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=300, deadline=None, database=None)
@given(st.integers(0, len(PLACES) - 1), JUNK)
def test_junk_anywhere_is_translated_or_refused(place, junk):
    api, body, path = PLACES[place]
    body = json.loads(json.dumps(body))
    reduce(getitem, path[:-1], body)[path[-1]] = junk
    try:
        chat, _ = api.read(body)
    except StreamError as error:
        outcome = error.kind, error.status, "error" in json.loads(api.error_body(error))
    else:
        events = [Reasoning("Hm."), CallPart("a", "patch", "{"), ToolCall("patch", {}, "a"), Finish("tool_calls")]
        outcome = bool(chat["messages"]), b"event: error" in api.writer(body, Envelope()).stream(events)
    assert outcome in [("request", 400, True), ("request", 404, True), (True, False)]


def test_the_estimate_counts_text_and_tools_but_not_the_bytes_of_an_image():
    def more(**fields):
        return estimate_tokens(messages(**fields)[1]) - estimate_tokens(messages()[1])

    large = {"type": "image", "source": BLOCK_PICTURE["source"] | {"data": "A" * 1_000_000}}
    assert 1000 <= more(system="word " * 1000) <= 1500
    assert 20 <= more(tools=[TOOL]) <= 60
    assert more(messages=[said("user", [text("Go."), large])]) == 1600
