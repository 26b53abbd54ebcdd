"""Which steps are asked for again, and what the client then sees."""

import httpx
import pytest

import streamkit
from streamkit import Finish, Limits, SecondTry, StreamError, Text
from streamkit.drivers.replay import replay
from streamkit.testing import Reply
from streamkit.testing.replies import DONE, event, usage_chunk
from streamkit.wire.recording import Recording
from tests.support import CALL, LYON, REQUEST, URL, after_step, calls_of, kinds_of, native, payloads, served, sse

BLANK = sse()
WEATHER = sse(native("get_weather", '{"city": "Lyon"}'), finish="tool_calls")
LOOP = sse(*[{"reasoning": "Wait, let me check the city once more. " * 10}] * 200, "Never read.")
UNREADABLE = "One moment.\n<tool_call>\nthe weather, please\n</tool_call>"
REQUIRED = {"tool_choice": "required"}
NAMED = {"tool_choice": {"type": "function", "function": {"name": "get_weather"}}}
ALLOWED = {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [NAMED["tool_choice"]]}}}
TIME = ("get_time", {})
CUT = Reply("Saving.", calls=[("write_file", '{"path": "a", "content": "Lo')], finish_reason="length")
DICE = Reply(calls=[TIME] * 12)
ENDLESS = Reply("Let me check once more. " * 200, finish_reason="length")
COUNTS = {"prompt_tokens": 900, "completion_tokens": 7, "total_tokens": 907}
COUNTS |= {"prompt_tokens_details": {"cached_tokens": 800}, "completion_tokens_details": {"reasoning_tokens": 3}}
FROM_STREAMKIT = {"message": "The step ended with no output.", "type": "empty", "code": 502}
BROKEN = Reply(calls=[("get_weather", '{"city": "L')])


def failing(*deltas, code=503):
    return [*sse(*deltas, finish=None), event({"error": {"message": "Restarted.", "code": code}})]


def outcome(*replies, request=None, **options):
    stream, server = served(*replies, request=request, **options)
    try:
        step = stream.result()
    except StreamError as error:
        return error.kind, len(server.requests)
    return step.text.strip(), calls_of(step), len(server.requests)


RULES = {
    # rule: the replies, the request, and the text and calls or else the error, with the number of requests
    "a blank step": ([BLANK, "Rain."], {}, ("Rain.", [], 2)),
    "also after a result": ([BLANK, "Rain."], after_step("Wait."), ("Rain.", [], 2)),
    "only once": ([BLANK], {}, ("empty", 2)),
    "the first fault is the one reported": ([BLANK, Reply(status=500)], {}, ("empty", 2)),
    "the second try goes through the stages": ([BLANK, CALL], {}, ("", [LYON], 2)),
    "a second try that breaks off never looks whole": ([BLANK, failing("It is")], after_step("Wait."), ("upstream", 2)),
    "a call that was announced": ([sse("Wait.", finish="tool_calls"), f"Wait!{CALL}"], {}, ("Wait.", [LYON], 2)),
    "words are no answer to that": ([sse("Wait.", finish="tool_calls"), "It rains."], {}, ("Wait.", [], 2)),
    "unreadable markup goes": ([UNREADABLE, WEATHER], {}, ("One moment.", [LYON], 2)),
    "unless the second try fails": ([UNREADABLE, BLANK], {}, (UNREADABLE, [], 2)),
    "a required call": (["Maybe.", WEATHER], REQUIRED, ("Maybe.", [LYON], 2)),
    "a named call": ([sse(native("get_time", "{}")), WEATHER], NAMED, ("", [LYON], 2)),
    "another call is an error if only words come": ([sse(native("get_time", "{}")), "No."], NAMED, ("tool_choice", 2)),
    "so is another call beside the named one": ([Reply(calls=[TIME, LYON])], NAMED, ("tool_choice", 2)),
    "and one that allowed_tools leaves out": ([Reply(calls=[TIME])], ALLOWED, ("tool_choice", 2)),
    "but not one that it lists": ([WEATHER], ALLOWED, ("", [LYON], 1)),
    "a required call that never comes": (["Maybe."], REQUIRED, ("tool_choice", 2)),
    "unless the limit shows why": ([sse("May", finish="length")], REQUIRED, ("May", [], 1)),
    "a call where none is allowed": ([WEATHER, "Rain."], {"tool_choice": "none"}, ("Rain.", [], 2)),
    "is never delivered": ([WEATHER], {"tool_choice": "none"}, ("tool_choice", 2)),
    "a cut call": ([CUT, Reply("Saving.", calls=[LYON])], {}, ("Saving.", [LYON], 2)),
    "that is cut again": ([CUT], {}, ("truncated_call", 2)),
    "but not one that a filter cut": ([Reply(calls=[LYON], finish_reason="content_filter")], {}, ("truncated_call", 1)),
    "calls that loop": ([DICE, WEATHER], {}, ("", [LYON], 2)),
    "are meant if they come again": ([DICE], {}, ("", [TIME] * 12, 2)),
    "but not if they loop in another way": ([DICE, Reply(calls=[TIME] * 13)], {}, ("loop", 2)),
    "nor if they only come in a second try": ([BLANK, DICE], {}, ("empty", 2)),
    "an answer that loops to the limit": ([ENDLESS, WEATHER], {}, (ENDLESS.text.strip(), [LYON], 2)),
    "but not a structured one": (
        [ENDLESS],
        {"response_format": {"type": "json_object"}},
        (ENDLESS.text.strip(), [], 1),
    ),
    "nor one that ends by itself": ([ENDLESS.text], {}, (ENDLESS.text.strip(), [], 1)),
    "a call that was just answered is not made again": ([BLANK, Reply(calls=[TIME])], after_step(""), ("", [], 2)),
    "nor does the step then seem to succeed": ([BLANK, Reply("Again.", calls=[TIME])], after_step(""), ("loop", 2)),
    "a new one beside it is": ([BLANK, Reply(calls=[TIME, LYON])], after_step(""), ("", [LYON], 2)),
    "and so is one of the model's own accord": ([Reply(calls=[TIME])], after_step(""), ("", [TIME], 1)),
    "a call that was lost with the server": (
        [failing("Wait.", native("get_time", "{")), WEATHER],
        {},
        ("Wait.", [LYON], 2),
    ),
    "is not mended by words": ([failing("Wait.", native("get_time", "{")), "No."], {}, ("upstream", 2)),
    "a 429 inside the stream is not sent again": (
        [failing({"reasoning": "Hm."}, code=429), "Rain."],
        {},
        ("upstream", 1),
    ),
    "nor is the fault of a streamkit in front": ([[event({"error": FROM_STREAMKIT})], "Rain."], {}, ("empty", 1)),
    "words beside the named call stay": ([sse(native("get_time", "{}")), f"Wait.{CALL}"], NAMED, ("Wait.", [LYON], 2)),
    "a call that was made is not asked for": ([WEATHER], NAMED, ("", [LYON], 1)),
    "nor is one that was refused": ([sse({"refusal": "No."})], REQUIRED, ("", [], 1)),
    "a failure during the reasoning": ([failing({"reasoning": "Hm."}), "Rain."], {}, ("Rain.", [], 2)),
    "but not one that the SDK can retry": ([failing(), "Rain."], {}, ("upstream", 1)),
    "nor one in mid-text": ([failing("It is"), "Rain."], {}, ("upstream", 1)),
    "nor the request's own fault": ([failing({"reasoning": "Hm."}, code=400), "Rain."], {}, ("upstream", 1)),
    "reasoning that loops": ([LOOP, "Rain."], {}, ("Rain.", [], 2)),
    "a second loop is an error": ([LOOP], {}, ("loop", 2)),
    "not a step that the limit ended": ([sse({"reasoning": "Hm"}, finish="length"), "Rain."], {}, ("empty", 1)),
    "which is no error for a probe": ([sse(finish="length")], {"tools": None, "max_tokens": 32}, ("", [], 1)),
    "but is one for a longer limit": ([sse(finish="length")], {"tools": None, "max_tokens": 33}, ("empty", 1)),
    "not with several choices": ([BLANK, "Rain."], {"n": 2}, ("empty", 1)),
    "a second try gets no third": ([BLANK, BROKEN, WEATHER], {}, ("empty", 2)),
}


@pytest.mark.parametrize(("replies", "fields", "expected"), RULES.values(), ids=list(RULES))
def test_second_tries(replies, fields, expected):
    assert outcome(*replies, request=fields) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"limits": Limits(second_tries=2)}, ("Rain.", [], 3)),
        ({"limits": Limits(second_tries=0)}, ("empty", 1)),
        ({"pipeline": streamkit.default_pipeline(streamkit.RepairArguments(regenerate=False))}, ("empty", 2)),
        ({"pipeline": streamkit.default_pipeline(streamkit.SurfaceErrors(allow_empty=True))}, ("", [], 1)),
    ],
)
def test_the_options(options, expected):
    assert outcome(BLANK, BLANK, "Rain.", **options) == expected


@pytest.mark.parametrize(("second", "requests"), [(LOOP, 3), (Reply(status=500), 2), (Reply(status=429), 2)])
def test_a_third_try_follows_only_a_fault_of_the_models(second, requests):
    assert outcome(BLANK, second, "Rain.", limits=Limits(second_tries=2))[-1] == requests


@pytest.mark.parametrize("ending", [{"finish": "length"}, {"finish": "content_filter"}])
def test_an_objection_to_a_step_that_was_cut_brings_no_second_try(ending):
    nudge.turns = [False, True]
    assert outcome(sse("Rain", **ending), "More.", pipeline=streamkit.default_pipeline() | nudge) == ("Rain", [], 1)


def test_nor_does_a_step_whose_usage_shows_the_limit():
    first = [*BLANK[:-1], event(usage_chunk(10, 64)), DONE]
    assert outcome(first, "Rain.", request={"max_tokens": 64}) == ("empty", 1)


def test_nor_does_a_step_that_a_stage_has_ended():
    def end_at_once(event):
        return Finish("stop") if isinstance(event, Text) else event

    assert outcome("Rain.", pipeline=streamkit.default_pipeline() | end_at_once) == ("empty", 1)


TOLD = {
    "a cut call": (CUT, ["Go.", "Saving."], "token limit"),
    "calls that loop": (DICE, ["Go."], "same tool calls"),
    "more calls than the limit": (Reply(calls=[("get_weather", {"city": f"{n}"}) for n in range(21)]), ["Go."], "once"),
    "an answer that loops, which is shown without its loop": (ENDLESS, ["Go.", ENDLESS.text[:24]], "over and over"),
}


@pytest.mark.parametrize(("first", "history", "words"), TOLD.values(), ids=list(TOLD))
def test_what_the_model_is_told(first, history, words):
    stream, server = served(first, WEATHER, limits=Limits(calls=20))
    assert calls_of(stream.result()) == [LYON]
    *sent, told = server.requests[1]["messages"]
    assert ([message["content"] for message in sent], told["role"]) == (history, "user")
    assert words in told["content"]


def test_a_second_try_does_not_bear_the_first_ones_idempotency_key():
    server = streamkit.testing.ScriptedServer("", "Rain.")
    with httpx.Client(transport=streamkit.Transport(server, profiles=True)) as client:
        client.post(URL, json=REQUEST | {"model": "Qwen/Qwen3-8B", "top_p": None}, headers={"idempotency-key": "k1"})
    assert [headers.get("idempotency-key") for headers in server.headers] == ["k1", None]


def test_a_connection_that_is_lost_after_the_last_event_is_no_failure():
    whole = Reply(body=[*sse("Rain.")[:-1], b"data: [DONE]"], ending="drop")
    assert outcome(whole) == ("Rain.", [], 1)


def test_the_client_does_not_send_again_once_it_has_had_output_that_is_no_text():
    server = streamkit.testing.ScriptedServer(Reply(body=sse({"audio": {"data": "AA"}}, finish=None), ending="drop"))
    with streamkit.SyncClient("vllm:scripted", transport=server) as client, pytest.raises(StreamError):
        client.complete("Go.")
    assert len(server.requests) == 1


@pytest.mark.parametrize(("first", "parser"), [(sse({"reasoning": "Hm."}), "reasoning parser"), (BLANK, "tool parser")])
def test_an_empty_step_names_the_parser_to_check(first, parser):
    with pytest.raises(StreamError, match=parser):
        served(first)[0].result()


def test_the_ledger_counts_both_prompts_and_the_step_one():
    first = [*BLANK[:-1], event(usage_chunk(900, 7) | {"usage": COUNTS}), DONE]
    second = [*sse("Rain.")[:-1], event(usage_chunk(900, 7) | {"usage": COUNTS}), DONE]
    entries, server = [], streamkit.testing.ScriptedServer(Reply(body=first), Reply(body=second))
    with streamkit.SyncClient("vllm:scripted", transport=server) as client:
        usage = client.complete("Go.", on_entry=entries.append).usage
    details = {"prompt_tokens_details": {"cached_tokens": 800}, "completion_tokens_details": {"reasoning_tokens": 6}}
    assert usage == streamkit.Usage(900, 14, 914, details)
    assert [(entry.input_tokens, entry.output_tokens, entry.estimated) for entry in entries] == [(1800, 14, False)]


def test_the_client_sees_one_response_with_one_prompt_and_all_completions():
    first = [*sse({"reasoning": "Hm."})[:-1], event(usage_chunk(10, 2)), DONE]
    second = [
        part.replace(b"chatcmpl-1", b"other") for part in [*sse("A", "b", "c")[:-1], event(usage_chunk(10, 3)), DONE]
    ]
    stream, server = served(first, second, request={"seed": 7})
    chunks = payloads(b"".join(stream.sse()))
    assert ({chunk["id"] for chunk in chunks}, chunks[-1]["usage"]["total_tokens"]) == ({"chatcmpl-1"}, 15)
    assert sum("role" in choice["delta"] for chunk in chunks for choice in chunk["choices"]) == 1
    assert ([body["seed"] for body in server.requests], kinds_of(stream.result())) == ([7, 8], ["second_try"])


def nudge(event):
    return (
        [SecondTry("It was short.", "Say more."), event] if isinstance(event, Finish) and nudge.turns.pop() else event
    )


def test_a_stage_adds_its_own_message_and_nothing_is_said_twice():
    nudge.turns = [False, True]
    stream, server = served("Rain.", "Rain. And wind.", pipeline=streamkit.default_pipeline() | nudge)
    assert "".join(event.text for event in stream if isinstance(event, Text)) == "Rain. And wind."
    assert [message["content"] for message in server.requests[1]["messages"]] == ["Go.", "Rain.", "Say more."]


def test_the_ledger_counts_a_generation_that_was_cut():
    server = streamkit.testing.ScriptedServer(Reply(body=LOOP), "Rain.")
    entries = []
    with streamkit.SyncClient("vllm:scripted", transport=server) as client:
        assert client.complete("Go.", on_entry=entries.append).text == "Rain."
    assert [(entry.estimated, entry.output_tokens > 500) for entry in entries] == [(True, True)]


@pytest.mark.parametrize("path", ["/serving-endpoints/m/invocations", "/v1/chat/completions/"])
def test_a_second_try_goes_where_the_first_went(path):
    bodies = {path: [sse("Rain."), BLANK]}
    server = httpx.MockTransport(lambda request: httpx.Response(200, content=b"".join(bodies[request.url.path].pop())))
    with httpx.Client(transport=server, base_url="http://127.0.0.1") as client:
        assert streamkit.wrap_sync(client.post(path, json=REQUEST), client=client).result().text == "Rain."


def test_the_ledger_counts_the_first_try_of_a_step_that_was_left_in_its_second():
    server = streamkit.testing.ScriptedServer(Reply(body=[*BLANK[:-1], event(usage_chunk(900, 70)), DONE]), "It rains.")
    entries = []
    with streamkit.SyncClient("vllm:scripted", transport=server) as client:
        with client.stream("Go.", on_entry=entries.append) as answer:
            next(item for item in answer if isinstance(item, Text))
    assert [(entry.input_tokens > 900, entry.output_tokens) for entry in entries] == [(True, 70)]
    assert server.open_responses == 0


class Quota(streamkit.Stage):
    def prepare(self, request):
        if request.body["seed"]:
            raise StreamError("No more today.", kind="quota", status=429)
        return request


def test_the_first_outcome_stands_if_a_stage_refuses_the_second_try():
    server, pipeline = (
        streamkit.testing.ScriptedServer(Reply("Maybe.", finish_reason="tool_calls")),
        streamkit.default_pipeline() | Quota(),
    )
    with streamkit.SyncClient("vllm:scripted", transport=server, pipeline=pipeline) as client:
        step = client.complete("Go.", tools=REQUEST["tools"], seed=0)
    assert (step.text, kinds_of(step), len(server.requests)) == ("Maybe.", ["failed_second_try", "missing_call"], 1)


@pytest.mark.parametrize(("second", "kept"), [(native("get_time", "{}"), "second"), ("No.", "first")])
def test_the_signed_thinking_is_that_of_the_try_that_stands(second, kept):
    first, again = ({"thinking_blocks": [{"signature": name}]} for name in ("first", "second"))
    stream, _ = served(sse(first, "Maybe.", finish="tool_calls"), sse(again, second))
    assert stream.result().message["thinking_blocks"] == [{"signature": kept}]


@pytest.mark.parametrize(
    "tries", [[failing()], [BLANK, BLANK]], ids=["a failure after heartbeats", "more tries than by default"]
)
def test_a_replay_takes_the_tries_that_were_recorded(tries):
    first, *further = (b"".join(parts) for parts in (*tries, sse("Rain.")))
    recording = Recording(body=first, request=REQUEST, regenerations=tuple(body.decode() for body in further))
    assert replay(recording, streamkit.default_pipeline()).steps[0].text == "Rain."


def test_no_chunk_of_a_held_try_reaches_the_client():
    stream, _ = served(BROKEN, [part.replace(b"chatcmpl-1", b"other") for part in sse("", CALL)])
    body = b"".join(stream.sse())
    assert (b"other" in body, body.count(b'"role"'), calls_of(stream.result())) == (False, 1, [LYON])
