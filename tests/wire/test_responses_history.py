"""Every kind of history item reaches the model in an order that templates take, and deferred tools are found."""

import json

import pytest

from streamkit.events import CallPart, Finish, ToolCall
from streamkit.wire.responses import RESPONSES
from tests.wire.test_translated_requests import GO, ITEM_PICTURE, PICTURE, result, said, step, text, thought
from tests.wire.test_translated_responses import final


def call(call_id):
    return {"type": "function_call", "call_id": call_id, "name": "f", "arguments": "{}"}


def output(call_id, content="ok"):
    return {"type": "function_call_output", "call_id": call_id, "output": content}


A, B = ("a", "f", "{}"), ("b", "f", "{}")
WEB = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"query": "rain"}}
WEB_TEXT = '<web_search_call>\n{"action":{"query":"rain"}}\n</web_search_call>'
SEALED = {"type": "encrypted_content", "encrypted_content": "gAAAA"}
HISTORIES = {
    # rule: the items, and the messages for them
    "a vendor's tool is told as text": ([GO, WEB], [said("user", f"Go.\n\n{WEB_TEXT}")]),
    "so is a type that does not exist yet, with its failure": (
        [{"type": "novel", "status": "failed", "encrypted_content": "gAAAA", "clip": "data:audio/wav;base64,AAAA"}],
        [said("user", '<novel>\n{"status":"failed","clip":"(binary data, left out)"}\n</novel>')],
    ),
    "it never parts a step's calls": (
        [call("a"), WEB, call("b"), output("a"), output("b")],
        [step(A, B), result("a", "ok"), result("b", "ok"), said("user", WEB_TEXT)],
    ),
    "but the user's words do": (
        [call("a"), GO, said("assistant", "Yes.")],
        [step(A), GO, said("assistant", "Yes.")],
    ),
    "a generated image is an image": (
        [{"type": "image_generation_call", "result": "AAAA"}],
        [
            said(
                "user",
                [
                    text('<image_generation_call>\n{"result":"(the image is attached)"}\n</image_generation_call>'),
                    PICTURE,
                ],
            )
        ],
    ),
    "a result with no call is text": ([output("x")], [said("user", '<tool_result call="x">\nok\n</tool_result>')]),
    "a late result leaves a stand-in behind its call": (
        [call("a"), GO, said("assistant", "Yes."), output("a")],
        [
            step(A),
            result("a", "The result comes in a later message."),
            GO,
            said("assistant", "Yes."),
            said("user", '<tool_result call="a">\nok\n</tool_result>'),
        ],
    ),
    "an id may be used again in a later step": (
        [call("a"), output("a", "1"), call("a"), output("a", "2")],
        [step(A), result("a", "1"), step(A), result("a", "2")],
    ),
    "what is encrypted is left out": ([call("a"), output("a", [text("ok"), SEALED])], [step(A), result("a", "ok")]),
    "reasoning inside a message is reasoning": (
        [said("assistant", [text("Hm.", "reasoning_text"), text("Yes.", "output_text")])],
        [said("assistant", "Yes.") | thought("Hm.")],
    ),
    "an image from the system goes to the user's turn": (
        [said("developer", [text("Look."), ITEM_PICTURE])],
        [said("system", "Look."), said("user", [PICTURE])],
    ),
}


@pytest.mark.parametrize(("items", "messages"), HISTORIES.values(), ids=list(HISTORIES))
def test_histories(items, messages):
    chat, notices = RESPONSES.read({"input": items})
    assert (chat["messages"], notices) == (messages, [])


def test_a_summary_that_only_its_vendor_can_read_is_not_lost_in_silence():
    chat, [notice] = RESPONSES.read({"input": [{"type": "compaction", "encrypted_content": "gAAAA"}, GO]})
    assert (notice.kind, notice.original, "gAAAA" in json.dumps(chat)) == ("dropped_field", "compaction", False)
    assert chat["messages"][0]["content"].startswith("Earlier turns were replaced")


def test_the_latest_settings_count():
    update = {"type": "configuration_update", "reasoning": {"effort": "low"}}
    chat, _ = RESPONSES.read({"input": [update, GO], "reasoning": {"effort": "high"}})
    assert (chat["reasoning_effort"], chat["messages"]) == ("low", [GO])


SEARCH = {"type": "tool_search", "execution": "client"}
PLAIN, LATER = {"type": "function", "name": "plain"}, {"type": "function", "name": "later", "defer_loading": True}
SEARCHED = [
    {"type": "tool_search_call", "call_id": "s", "execution": "client", "arguments": {"query": "x"}},
    {"type": "tool_search_output", "call_id": "s", "tools": [{"type": "namespace", "name": "ns", "tools": [LATER]}]},
]


def updated(**tools):
    return [{"type": "configuration_update", "tools": tools}]


SHOWN = {
    # rule: the tools, the items, and the names that the model sees
    "a deferred tool waits for the client's search": ([SEARCH, PLAIN, LATER], [], ["tool_search", "plain"]),
    "what it finds can be called": ([SEARCH, LATER], SEARCHED, ["tool_search", "ns__later"]),
    "with the server's search nothing waits": ([{"type": "tool_search"}, LATER], [], ["later"]),
    "an update adds and removes": ([PLAIN], updated(add=[{"definition": LATER}], remove=[PLAIN]), ["later"]),
    "or replaces": ([PLAIN, LATER], updated(replace=[{"reference": PLAIN}]), ["plain"]),
}


@pytest.mark.parametrize(("tools", "items", "names"), SHOWN.values(), ids=list(SHOWN))
def test_which_tools_the_model_sees(tools, items, names):
    chat, notices = RESPONSES.read({"input": [GO, *items], "tools": tools})
    assert ([tool["function"]["name"] for tool in chat["tools"]], notices) == (names, [])


def test_a_search_goes_to_the_client_and_comes_back_as_the_call_that_it_was():
    events = [CallPart("s", "tool_search", '{"q'), ToolCall("tool_search", {"query": "x"}, "s"), Finish("tool_calls")]
    [item] = final(RESPONSES, events, {"input": "Go.", "tools": [SEARCH]})["output"]
    assert item.items() >= SEARCHED[0].items()
    assert RESPONSES.read({"input": [item, SEARCHED[1]]})[0]["messages"] == [
        step(("s", "tool_search", '{"query":"x"}')),
        result("s", "These tools can now be called: ns__later."),
    ]
