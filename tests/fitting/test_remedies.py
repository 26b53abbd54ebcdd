"""Each row is a refusal, the request that brought it, and the request that is sent in its place."""

import base64
import copy
import json

import pytest

from streamkit.fitting import REMEDIES, Remedy, fit_for, fitted, is_final
from streamkit.request import Request
from streamkit.wire.failures import http_error, upstream_error
from tests.support import ROOT


def said(role, content="a", **more):
    return {"role": role, "content": content, **more}


def called(*ids, arguments="{}"):
    calls = [{"id": each, "type": "function", "function": {"name": "f", "arguments": arguments}} for each in ids]
    return said("assistant", None, tool_calls=calls)


def result(call_id, content="ok"):
    return said("tool", content, tool_call_id=call_id)


def text(words):
    return {"type": "text", "text": words}


def file(media_type, data):
    url = f"data:{media_type};base64,{base64.b64encode(data).decode()}"
    return {"type": "file", "file": {"filename": "lease", "file_data": url}}


def history(*messages):
    return {"messages": list(messages)}


def tool(name="f", **function):
    return {"type": "function", "function": {"name": name, **function}}


def member(schema, **function):
    """A tool with this schema for one member, beside members that are only named like keywords."""
    properties = {"odd": schema, "pattern": {"type": "string"}, "format": {"type": "string"}, "not": {"enum": [1]}}
    return {"tools": [tool(parameters={"type": "object", "properties": properties}, **function)]}


def refusal(message, status=400):
    body = {"error": {"message": message, "code": status}} if isinstance(message, str) else message
    return http_error(status, json.dumps(body).encode())


def forbidden(*paths):
    message = "Extra inputs are not permitted"
    return {"detail": [{"type": "extra_forbidden", "loc": ["body", *path], "msg": message} for path in paths]}


def request(fields):
    return Request({"model": "m", "messages": [USER]} | fields)


USER, ANSWER, SYSTEM = said("user", "u"), said("assistant"), said("system", "s")
IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}
NO_IMAGE = text("[An image was here. It was left out, so you cannot see it.]")
PDF = (
    b"%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
    b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 99]/Contents 4 0 R/Resources<</Font<</F<</Type/Font"
    b"/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj\n4 0 obj<</Length 36>>stream\n"
    b"BT /F 12 Tf 20 50 Td (940 due) Tj ET\nendstream endobj\ntrailer<</Root 1 0 R>>"
)
READ = text("[The text of a file (lease), without its pictures:]\n940 due\n[The file ends.]")
ANY = {"type": ["string", "number", "boolean", "object", "array", "null"]}
STRING = {"type": "string"}
NAMED = {"type": "function", "function": {"name": "f"}}
CALL = '<tool_call>\n{"name": "f", "arguments": {}}\n</tool_call>'
RESPONSE = "<tool_response>\nok\n</tool_response>"
CONTEXT = "This model's maximum context length is 8192 tokens. However,"
QWEN_LEVELS = "Unexpected reasoning effort high. Supported types are xhigh (default), medium, and low."
GEMMA = "Conversation roles must alternate user/assistant/user/assistant/..."
GRAMMAR = "Failed to initialize samplers: failed to parse grammar"
XGRAMMAR = "The provided JSON schema contains features not supported by xgrammar."
NO_PARSER = '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'

FITTED = {
    "a limit above the context goes": (
        "max_completion_tokens is too large: 9000.This model supports at most 8192 completion tokens.",
        {"max_completion_tokens": 9000},
        {},
    ),
    "a limit that does not fit beside the prompt goes": (
        f"{CONTEXT} you requested 9000 tokens (6000 in the messages, 3000 in the completion).",
        {"max_tokens": 3000},
        {},
    ),
    "also where the prompt's size is only a bound": (
        f"{CONTEXT} you requested 3000 output tokens and your prompt contains at least 5193 input tokens",
        {"max_tokens": 3000},
        {},
    ),
    "of two levels as near, the higher": (QWEN_LEVELS, {"reasoning_effort": "high"}, {"reasoning_effort": "xhigh"}),
    "a level among the template's arguments": (
        'reasoning_effort must be either "none" or "high"',
        {"chat_template_kwargs": {"reasoning_effort": "minimal"}},
        {"chat_template_kwargs": {"reasoning_effort": "none"}},
    ),
    "gpt-oss cannot stop thinking": (
        "Harmony does not support reasoning effort none",
        {"reasoning_effort": "none"},
        {"reasoning_effort": "low"},
    ),
    "levels as mistral-common lists them": (
        "reasoning_effort should be one of ['none', 'high'], got medium.",
        {"reasoning_effort": "medium"},
        {"reasoning_effort": "high"},
    ),
    "no place for past reasoning": (
        "Think not implemented for tokenizer < V13.",
        history(ANSWER | {"reasoning": "x"}),
        history(ANSWER),
    ),
    "no levels": ("reasoning_effort='none' is not supported for this model", {"reasoning_effort": "none"}, {}),
    "no thinking": ('"small" does not support thinking', {"reasoning_effort": "low"}, {}),
    "an unknown field goes, and a limit is renamed": (
        forbidden(["store"], ["max_completion_tokens"]),
        {"store": False, "max_completion_tokens": 5},
        {"max_tokens": 5},
    ),
    "a field that is named once goes from every message": (
        "Extra inputs are not permitted, field: 'messages[0].reasoning'",
        history(ANSWER | {"reasoning": "x"}, ANSWER | {"reasoning": "y"}),
        history(ANSWER, ANSWER),
    ),
    "pydantic's list as Python writes it": (
        str(forbidden(["messages", 0, "content", 0, "cache_control"])["detail"]),
        history(said("user", [text("u") | {"cache_control": {}}])),
        history(said("user", [text("u")])),
    ),
    "no template": ("chat_template is not supported for Mistral tokenizers.", {"chat_template_kwargs": {}}, {}),
    "no stream": ("Stream options can only be defined when `stream=True`.", {"stream_options": {"a": 1}}, {}),
    "a file becomes its text, and images stay": (
        "unsupported content[].type",
        history(said("user", [file("application/pdf", PDF), file("text/plain", b"940 due"), IMAGE])),
        history(said("user", [READ, READ, IMAGE])),
    ),
    "a file that cannot be read becomes a note": (
        "invalid message format",
        history(said("user", [file("application/pdf", b"junk")])),
        history(said("user", [text("[A file (lease) was here. It was left out, so you cannot read it.]")])),
    ),
    "an image becomes a note": (
        "m is not a multimodal model",
        history(said("user", [IMAGE])),
        history(said("user", [NO_IMAGE])),
    ),
    "the latest images stay": (
        "At most 1 image(s) may be provided in one prompt.",
        history(said("user", [IMAGE]), said("user", [IMAGE, IMAGE])),
        history(said("user", [NO_IMAGE]), said("user", [NO_IMAGE, IMAGE])),
    ),
    "a reference is written out until it recurs": (
        "Error resolving ref #/$defs/a",
        {
            "tools": [
                tool(parameters={"items": {"$ref": "#/$defs/a"}, "$defs": {"a": {"items": {"$ref": "#/$defs/a"}}}})
            ]
        },
        {"tools": [tool(parameters={"items": {"items": ANY}})]},
    ),
    "nothing is fetched": ("Unsupported ref: x.json", member({"$ref": "x.json"}), member(ANY)),
    "true allows any value": ("Unrecognized schema: true", member({"items": True}), member({"items": ANY})),
    "so does a schema with no type": (
        'Unrecognized schema: {"not":{},"title":"t"}',
        member({"not": {}, "title": "t"}),
        member({"title": "t"} | ANY),
    ),
    "a list of types": (
        "cannot unmarshal array into Go struct field .tools.function.parameters.properties.type of type string",
        member({"type": ["string", "null"]}),
        member({"anyOf": [STRING, {"type": "null"}]}),
    ),
    "only a pattern without anchors goes": (
        "Pattern must start with '^' and end with '$'",
        member({"anyOf": [{"pattern": "a+", "description": "A."}, {"pattern": "^b$"}]}),
        member({"anyOf": [{"description": "A. (pattern: a+)"}, {"pattern": "^b$"}]}),
    ),
    "large bounds go before patterns do": (
        GRAMMAR,
        member({"minLength": 1, "maxLength": 2000, "pattern": "^b$"}),
        member({"minLength": 1, "pattern": "^b$", "description": "(maxLength: 2000)"}),
    ),
    "then patterns go": (GRAMMAR, member({"pattern": r"^\S$"}), member({"description": r"(pattern: ^\S$)"})),
    "and then small bounds": (GRAMMAR, member({"maxItems": 9}), member({"description": "(maxItems: 9)"})),
    "only the format that is named goes": (
        "Grammar error: Unknown format: path",
        member({"anyOf": [{"format": "path"}, {"format": "date"}]}),
        member({"anyOf": [{"description": "(format: path)"}, {"format": "date"}]}),
    ),
    "a keyword that is named goes": (
        'Grammar error: Unimplemented keys: ["uniqueItems"]',
        member({"uniqueItems": True}),
        member({"description": "(uniqueItems: true)"}),
    ),
    "with no keyword named, strict goes": (XGRAMMAR, member(STRING, strict=True), member(STRING)),
    "a forced call loses what xgrammar lacks": (
        XGRAMMAR,
        member({"multipleOf": 2}) | {"tool_choice": "required"},
        member({"description": "(multipleOf: 2)"}) | {"tool_choice": "required"},
    ),
    "no tools and no choice": ("`tools` must not be an empty array", {"tools": [], "tool_choice": "auto"}, {}),
    "a named call stays forced": (
        {"error": "Invalid tool_choice type: 'object'. Supported string values: none, auto, required"},
        {"tools": [tool("g"), tool()], "tool_choice": NAMED},
        {"tools": [tool()], "tool_choice": "required"},
    ),
    "a required call of the only tool is named": (
        '`tool_choice` must either be a named tool, "auto", or "none"',
        {"tools": [tool()], "tool_choice": "required"},
        {"tools": [tool()], "tool_choice": NAMED},
    ),
    "broken arguments are wrapped, never completed": (
        "Unterminated string starting at: line 1 column 2 (char 1)",
        history(called("a", arguments='{"a')),
        history(called("a", arguments=r'{"INVALID_JSON":"{\"a"}')),
    ),
    "a call with no result gets a note": (
        "Not the same number of function calls and responses",
        history(called("a")),
        history(called("a"), result("a", "No result was recorded for this call. It is not known whether it ran.")),
    ),
    "a call and its result get the same new id": (
        "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.",
        history(called("call_1"), result("call_1")),
        history(called("bf24aa39d"), result("bf24aa39d")),
    ),
    "null content, but not beside calls": (
        "invalid message content type: <nil>",
        history(said("assistant", None), called("a")),
        history(said("assistant", ""), called("a")),
    ),
    "beside calls too, if nothing else is null": (
        "invalid message content type: <nil>",
        history(called("a")),
        history(called("a") | {"content": ""}),
    ),
    "an empty answer goes": (
        "Invalid assistant message: role='assistant' content=None tool_calls=None",
        history(USER, said("assistant", ""), USER),
        history(said("user", "u\n\nu")),
    ),
    "developer": ("Unexpected message role.", history(said("developer", "s"), USER), history(SYSTEM, USER)),
    "a later system message stays in its place": (
        "System message must be at the beginning.",
        history(SYSTEM, USER, ANSWER, SYSTEM),
        history(SYSTEM, USER, ANSWER, said("user", "<system>\ns\n</system>")),
    ),
    "the user begins, and nobody speaks twice": (
        GEMMA,
        history(SYSTEM, ANSWER, ANSWER, USER),
        history(SYSTEM, said("user", "(The conversation begins.)"), said("assistant", "a\n\na"), USER),
    ),
    "an answer between a result and the user": (
        "After the optional system message, conversation roles must alternate user and assistant roles",
        history(USER, called("a"), result("a"), USER),
        history(USER, called("a"), result("a"), said("assistant", "Noted."), USER),
    ),
    "a template with no role for results": (
        GEMMA,
        history(USER, called("a"), result("a"), USER),
        history(USER, said("assistant", CALL), said("user", f"{RESPONSE}\n\nu")),
    ),
    "no system role": ("System role not supported", history(SYSTEM, USER), history(said("user", "s\n\nu"))),
    "parts of text are joined by line ends": (
        'can only concatenate str (not "list") to str',
        history(said("user", [text("a"), text("b")]), said("user", [IMAGE])),
        history(said("user", "a\nb"), said("user", [IMAGE])),
    ),
}


@pytest.mark.parametrize(("message", "asked", "expected"), FITTED.values(), ids=list(FITTED))
def test_a_refused_request_is_fitted(message, asked, expected):
    sent, before = request(asked), copy.deepcopy(asked)
    fit = fit_for(refusal(message), sent)
    changed, [(applied, notice)] = fitted(sent, [fit])
    assert (changed.body, asked) == (request(expected).body, before)
    assert (applied, notice.kind, changed.as_given) == (fit, "fitted_request", sent)
    assert fit_for(refusal(message), sent, tried=[fit]) != fit


@pytest.mark.parametrize(("message", "asked", "expected"), FITTED.values(), ids=list(FITTED))
def test_a_request_without_the_cause_is_left_alone(message, asked, expected):
    fit = fit_for(refusal(message), request(asked))
    for sound in (request(expected), request({}), Request({"messages": [1], "tools": [None, {"function": 1}]})):
        assert fitted(sound, [fit]) == (sound, [])
    assert fit_for(refusal(message), request({})) is None


@pytest.mark.parametrize("message", [NO_PARSER, "tools param requires --jinja flag", "m does not support tools"])
def test_tools_go_into_the_prompt(message):
    past = history(SYSTEM, USER, called("a", "b"), result("b"), result("a", [IMAGE]))
    sent = request(past | {"tools": [tool(), tool("g")], "tool_choice": NAMED, "parallel_tool_calls": True})
    changed, _ = fitted(sent, [fit_for(refusal(message), sent)])
    system, user, calls, results = changed.messages
    assert changed.body.keys() == {"model", "messages"}
    assert system["content"].startswith('s\n\nYou can call these tools:\n<tools>\n{"name": "f"}\n</tools>')
    assert system["content"].endswith("You must call f now.")
    assert (user, calls) == (USER, said("assistant", f"{CALL}\n{CALL}"))
    assert results["content"][:3] == [
        text('<tool_response call="2">\nok\n</tool_response>'),
        text('<tool_response call="1">'),
        IMAGE,
    ]


def test_too_many_tools_go_into_the_prompt_and_fewer_do_not():
    tools = [tool(f"f{number}") for number in range(60)]
    fit = fit_for(refusal(GRAMMAR), request({"tools": tools}))
    assert "tools" not in fitted(request({"tools": tools}), [fit])[0].body
    assert fitted(request({"tools": tools[1:]}), [fit])[1] == []


BAIT = {"max_tokens": 1000, "store": False, "stop": "x", "reasoning": {"effort": "low"}, "tools": [tool()]}
QUOTE = "Why do I get: m does not support tools?"
HANDED_ON = {
    "a quota, whatever it names": (refusal(NO_PARSER, 429), BAIT),
    "overload": (refusal(NO_PARSER, 503), BAIT),
    "a crash": (refusal("CUDA error: out of memory", 500), BAIT),
    "a field that shapes the answer, beside one that does not": (refusal(forbidden(["store"], ["stop"])), BAIT),
    "a request for reasoning is not past reasoning": (refusal(forbidden(["reasoning"])), BAIT),
    "a grammar that fails for no cause in the request": (refusal(GRAMMAR), BAIT),
    "a forced call with no tools": (refusal(NO_PARSER), {"tool_choice": "required", "tools": []}),
    "a choice of an undeclared tool": (refusal(NO_PARSER), {"tool_choice": NAMED, "tools": [tool("g")]}),
    "a level that no model has": (refusal(QWEN_LEVELS), {"reasoning_effort": "banana"}),
    "a template of the client's own": (
        refusal("chat_template is not supported for Mistral tokenizers."),
        {"chat_template": "x", "chat_template_kwargs": {}},
    ),
    "the user's words, quoted": (refusal(str({"input": QUOTE})), BAIT | history(said("user", QUOTE))),
    "a tool's description, quoted": (
        refusal(f"Failed to parse tools: {json.dumps(tool(description=QUOTE))}", 500),
        {"tools": [tool(description=QUOTE)]},
    ),
    "another line of the template": (
        refusal("at line 8 in source:\n...raise_exception('m does not support tools')\n   ^\nError: No user", 500),
        BAIT,
    ),
}


@pytest.mark.parametrize(("error", "asked"), HANDED_ON.values(), ids=list(HANDED_ON))
def test_what_has_no_remedy(error, asked):
    assert (fit_for(error, request(asked)), is_final(error)) == (None, False)


@pytest.mark.parametrize(
    "message",
    [
        f"{CONTEXT} you requested 9192 tokens (8192 in the messages, 1000 in the completion).",
        f"{CONTEXT} you requested 0 output tokens and your prompt contains 90000 characters",
        f"{CONTEXT} your request has 9000 input tokens.",
        f"{CONTEXT} you requested 9000 tokens in the messages, Please reduce the length of the messages.",
        f"{CONTEXT} you requested 9500 tokens (8000 in the messages, 500 in the functions, 1000 in the completion).",
        "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
        "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
    ],
)
def test_a_prompt_that_is_too_long_is_final(message):
    assert (fit_for(refusal(message), request(BAIT)), is_final(refusal(message))) == (None, True)


def test_a_user_who_asks_about_a_refusal_still_gets_its_remedy():
    sent = request(BAIT | history(said("user", QUOTE)))
    assert fit_for(refusal("m does not support tools"), sent).name == "no_tools"


@pytest.mark.parametrize("lead", ["", 'BadRequestError: {"error": {"message": "'])
def test_a_refusal_that_was_pasted_into_the_history_still_gets_its_remedy(lead):
    sent = request(BAIT | history(said("user", f"I got: {NO_PARSER}")))
    assert fit_for(refusal(lead + NO_PARSER), sent).name == "no_tool_parser"


def test_a_refusal_is_read_through_the_escapes_of_go():
    inner = r'{"error": "invalid message content type: \u003cnil\u003e"}'
    sent = request(history(USER, said("assistant", None), USER))
    assert fit_for(refusal(f"upstream: {inner}"), sent).name == "null_content"


@pytest.mark.parametrize("form", ["{}: {}", "1 validation error for Request\n{}\n  {} [type=extra_forbidden]"])
def test_an_unknown_field_may_be_named_before_the_wording(form):
    sent = request(BAIT)
    store, stop = (refusal(form.format(name, "Extra inputs are not permitted")) for name in ("store", "stop"))
    assert sent.body.keys() - fitted(sent, [fit_for(store, sent)])[0].body.keys() == {"store"}
    assert fit_for(stop, sent) is None


def test_a_refusal_is_read_inside_a_200_and_inside_a_gateways_message():
    inner = json.dumps({"error": {"message": "Invalid tool_choice type: 'object'"}}).replace("'", "\\'")
    sent = request({"tools": [tool()], "tool_choice": NAMED})
    assert fit_for(refusal(f"BadRequestError: {inner}"), sent).name == "named_choice"
    assert fit_for(upstream_error(json.dumps({"error": NO_PARSER}).encode()), sent).name == "no_tool_parser"


def test_what_is_learnt_serves_other_requests():
    fit = fit_for(refusal(QWEN_LEVELS), request({"reasoning_effort": "high"}))
    asked = ("none", "minimal", "medium", "max")
    sent = [fitted(request({"reasoning_effort": level}), [fit])[0].body["reasoning_effort"] for level in asked]
    assert sent == ["none", "low", "medium", "xhigh"]


def test_the_order_of_learning_does_not_change_the_bytes():
    sent = request(history(SYSTEM, USER, USER) | {"tools": [tool()]})
    fits = [fit_for(refusal(message), sent) for message in ("System role not supported", GEMMA, NO_PARSER)]
    first, second = fitted(sent, fits)[0], fitted(sent, fits[::-1])[0]
    assert first.to_bytes() == second.to_bytes()
    assert [message["role"] for message in first.messages] == ["user"]


def test_references_that_double_at_each_level_stay_small():
    definitions = {str(level): {"anyOf": [{"$ref": f"#/$defs/{level + 1}"}] * 2} for level in range(40)}
    sent = request({"tools": [tool(parameters={"$ref": "#/$defs/0", "$defs": definitions})]})
    changed, _ = fitted(sent, [fit_for(refusal("Error resolving ref"), sent)])
    assert "$ref" not in str(changed.body)
    assert len(changed.to_bytes()) < 200_000


def test_a_users_own_remedy_learns_from_its_groups():
    cap = Remedy(
        name="top_k",
        wording=r"top_k must be at most (?P<most>\d+)",
        change=lambda request, most: request.replace(top_k=min(request.body["top_k"], int(most))),
        cause=lambda request: "top_k" in request.body,
        notice="top_k was lowered",
    )
    fit = fit_for(refusal("top_k must be at most 40"), request({"top_k": 64}), [], [cap, *REMEDIES])
    assert fitted(request({"top_k": 50}), [fit])[0].body["top_k"] == 40
    assert fitted(request({}), [fit])[1] == []


@pytest.mark.parametrize(("wording", "complaint"), [("(", "no regular expression"), ("a*", "fits every refusal")])
def test_a_bad_wording_is_refused_at_once(wording, complaint):
    with pytest.raises(ValueError, match=complaint):
        Remedy(name="mine", wording=wording, change=lambda request: request, notice="nothing")


def test_the_docs_name_every_remedy():
    page = (ROOT / "docs/refusals.md").read_text("utf-8")
    assert [remedy.name for remedy in REMEDIES if f"`{remedy.name}`" not in page] == []
