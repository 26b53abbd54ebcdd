"""Schemas that the server is asked to enforce, and the reading of a structured answer."""

import json
from dataclasses import dataclass

import pytest

from streamkit import StreamError
from streamkit.testing import Reply
from tests.support import CALL, TOOLS

GEMMA, MISTRAL = "google/gemma-4-31B-it", "mistralai/Mistral-Small-3.2-24B-Instruct-2506"
WEATHER, DOCS = TOOLS["get_weather"], TOOLS["search_docs"]
ERROR = json.dumps({"error": {"message": 'Grammar error: Unimplemented keys: ["uniqueItems"]', "code": 400}}).encode()
REFUSED = Reply(status=400, body=ERROR)
LYON = '{"town": "Lyon"}'
MARKERS = ["<think>a</think>", "<|im_end|>", CALL]


@dataclass
class Trip:
    town: str


@pytest.mark.parametrize("refusal", [REFUSED, Reply(body=b"data: %b\n\n" % ERROR)], ids=["as a 400", "inside a 200"])
def test_our_strict_is_dropped_for_the_tools_that_were_refused(client, refusal):
    asked = client(MISTRAL, refusal, "Hi.")
    assert [asked.complete("Go.", tools=[tool]).text for tool in (WEATHER, WEATHER, DOCS)] == ["Hi."] * 3
    assert [sent["tools"][0]["function"].get("strict") for sent in asked.server.requests] == [True, None, None, True]


STANDING = {
    "the caller's format stays": (REFUSED, {"response_format": {"type": "json_schema", "json_schema": {}}}),
    "another 400 is no reason": (Reply(status=400, body=b'{"error": {"message": "Too long"}}'), {"tools": [WEATHER]}),
}


@pytest.mark.parametrize(("refusal", "fields"), STANDING.values(), ids=list(STANDING))
def test_a_refusal_that_stands(client, refusal, fields):
    with pytest.raises(StreamError):
        (asked := client(MISTRAL, refusal, "Hi.")).complete("Go.", **fields)
    assert len(asked.server.requests) == 1


def test_nothing_is_remembered_when_dropping_strict_did_not_help(client):
    asked = client(MISTRAL, REFUSED, REFUSED, "Hi.", tools=[WEATHER])
    with pytest.raises(StreamError, match="Grammar error"):
        asked.complete("Go.")
    asked.complete("Go.")
    assert [sent["tools"][0]["function"].get("strict") for sent in asked.server.requests] == [True, None, True]


@pytest.mark.parametrize(
    ("name", "strict"), [(MISTRAL, True), (GEMMA, None), ("ollama:mistral-small3.2", None), ("openai:gpt-5", None)]
)
def test_only_mistral_on_vllm_needs_strict_to_keep_to_a_schema(client, name, strict):
    (asked := client(name, LYON, api_key="made-up")).extract("Go.", Trip)
    assert asked.server.requests[0]["response_format"]["json_schema"].get("strict") is strict


@pytest.mark.parametrize(
    ("kind", "text", "value", "instead"),
    [(Trip, LYON, Trip("Lyon"), {"type": "json_object"}), (set[str], '["a"]', {"a"}, None)],
)
def test_a_refused_schema_gives_way_to_any_json_of_its_kind(client, kind, text, value, instead):
    asked = client(GEMMA, REFUSED, text)
    assert [asked.extract("Go.", kind) for _ in range(2)] == [value] * 2
    assert [sent.get("response_format") for sent in asked.server.requests[1:]] == [instead] * 2


READINGS = {
    # rule                                      the model writes                            type         value
    "a preamble is passed over":               (f"Here it is: {LYON}",                      Trip,        Trip("Lyon")),
    "also one of whole lines":                 (f"Sure.\n\nI chose.\n{LYON}\n",             Trip,        Trip("Lyon")),
    "or before a fence":                       (f"Sure:\n```json\n{LYON}\n```\n",           Trip,        Trip("Lyon")),
    "or before an array":                      ("The days:\n[1, 2]",                        list[int],   [1, 2]),
    "its colon may be bold":                   (f"**Answer:** {LYON}",                      Trip,        Trip("Lyon")),
    "or Chinese":                              (f"答案\uff1a{LYON}",                        Trip,        Trip("Lyon")),
    "a word of assent needs none":             (f"Sure! {LYON}",                            Trip,        Trip("Lyon")),
    "a farewell may follow a fence":           (f"```\n{LYON}\n```\nHope that helps!",      Trip,        Trip("Lyon")),
    "other words there may take it back":      (f"```\n{LYON}\n```\nThat is made up.",      Trip,        ...),
    "another exclamation is no assent":        (f"Wrong! {LYON}",                           Trip,        ...),
    "a value in a refusal is no answer":       (f"I can't tell. The form is: {LYON}",       Trip,        ...),
    "nor is an example":                       (f"**Example:**\n```\n{LYON}\n```",          Trip,        ...),
    "nor one in Chinese":                      (f"无法回答。示例\uff1a{LYON}",              Trip,        ...),
    "a refusal's words in a value stay":       ('Sure! ["I cannot"]',                       list[str],   ["I cannot"]),
    "what follows it is repaired":             ("Sure:\n{'town': 'Lyon',}",                 Trip,        Trip("Lyon")),
    "a string that looks like one stays":      ('"Days: [1]"',                              str,         "Days: [1]"),
    "markers in a value are its text":         (f"Sure: {json.dumps(MARKERS)}",              list[str],   MARKERS),
    "a path keeps its backslashes":            (r'{"town": "C:\temp\new",}',  Trip, Trip(r"C:\temp\new")),
    "a line end stays one":                    (r'{"town": "Lyon\nFrance"}',  Trip, Trip("Lyon\nFrance")),
    "null stays null":                         ("null",                                     Trip | None, None),
    "two objects are never chosen between":    (f'Either:\n{LYON}\n{{"town": "Oslo"}}',     Trip,        ...),
    "even if only one fits":                   (f'Given: {{"a": 1}}\nAnswer: {LYON}',       Trip,        ...),
    "words after it may take it back":         (f"Maybe: {LYON}\nNo, Oslo.",                Trip,        ...),
    "a bracket in a sentence is no answer":    ("I found none, but see [1]",                list[int],   ...),
    "nor is a part of a broken object":        (f'"town": "Oslo", "next": {LYON}}}',        Trip,        ...),
    "an unfinished answer stays unfinished":   ('Sure: {"town": "Ly',                       Trip,        ...),
    "nesting without end is no crash":         ("Sure: " + '{"a":' * 3000,                  Trip,        ...),
}  # fmt: skip


@pytest.mark.parametrize(("text", "kind", "value"), READINGS.values(), ids=list(READINGS))
def test_reading_an_answer(client, text, kind, value):
    asked = client("m", Reply(text))
    if value is ...:
        with pytest.raises(StreamError, match="does not fit"):
            asked.extract("Go.", kind)
    else:
        assert (asked.extract("Go.", kind), len(asked.server.requests)) == (value, 1)


def test_an_answer_that_the_servers_parser_took_for_reasoning_is_found(client):
    asked = client(GEMMA, Reply(reasoning=LYON))
    assert (asked.extract("Go.", Trip), len(asked.server.requests)) == (Trip("Lyon"), 1)
