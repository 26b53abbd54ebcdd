"""vLLM's raw tokens, through each way in. Here a token is a character, and its id the code point."""

import json

import httpx
import pytest

import streamkit
from streamkit.drivers.replay import replay
from streamkit.jsontext import dump_bytes
from streamkit.testing import Reply, ScriptedServer
from streamkit.testing.replies import DONE, chunk, event, usage_chunk
from streamkit.wire.chat.plain import read_plainly
from streamkit.wire.recording import Recording
from tests.support import CALL, LYON, REQUEST, URL, calls_of, kinds_of, native, payloads

END = 0
GEMMA = '<|tool_call>call:get_weather{city:<|"|>Lyon<|"|>}<tool_call|>'
SHOWN = f"A call looks like {CALL} in this format."


class Vllm(ScriptedServer):
    """The model writes `raw`, and the parser makes `deltas` of it."""

    def __init__(self, raw, *deltas, lost=0, detokenize=None, is_vllm=True, finish="stop", tidies=False):
        super().__init__(self.reply)
        self.raw, self.deltas, self.lost, self.finish = raw, deltas, lost, finish
        self.detokenize, self.is_vllm, self.detokenized = detokenize, is_vllm, 0
        self.tidies, self.tokenized = tidies, 0

    def _answer(self, path, headers, content):
        if path == "/tokenize":
            self.tokenized += 1
            return Reply(body=dump_bytes({"tokens": list(map(ord, json.loads(content)["prompt"]))})), {}
        if path != "/detokenize":
            return super()._answer(path, headers, content)
        self.detokenized += 1
        text = "".join(map(chr, json.loads(content)["tokens"]))
        if self.tidies:
            text = text.replace(" .", ".").replace(" ,", ",")
        return self.detokenize or Reply(body=dump_bytes({"prompt": text})), {}

    def reply(self, body):
        deltas = self.deltas if body.get("tools") else ["Hello."]
        deltas = [{"content": delta} if isinstance(delta, str) else delta for delta in deltas]
        asked = body.get("return_token_ids")
        ids = [*map(ord, self.raw[self.lost :]), END] if asked else []
        first = {"prompt_token_ids": [1, 2] if asked else None} if self.is_vllm else {}
        usage = usage_chunk(2, len(self.raw) + 1)
        if not body.get("stream"):
            message = {"role": "assistant", "content": "".join(delta.get("content", "") for delta in deltas)}
            message["tool_calls"] = [call for delta in deltas for call in delta.get("tool_calls", ())]
            choice = {"index": 0, "message": message, "finish_reason": self.finish, "token_ids": ids or None}
            return Reply(body=dump_bytes(usage | {"object": "chat.completion", "choices": [choice]} | first))
        chunks = [chunk({"role": "assistant", "content": ""}) | first]
        for place in range(max(len(deltas), len(ids) - 1)):
            chunks.append(
                chunk(deltas[place] if place < len(deltas) else {}, token_ids=ids[:-1][place : place + 1] or None)
            )
        chunks.append(chunk({}, self.finish, token_ids=ids[-1:] or None))
        if "stream_options" in body:
            chunks.append(usage)
        return Reply(body=[*map(event, chunks), DONE])


def asked_twice(server, fields=None, **options):
    """The first answer shows what the server is."""
    with httpx.Client(transport=streamkit.Transport(server, **options)) as client:
        client.post(URL, json=REQUEST | {"tools": None})
        return client.post(URL, json=REQUEST | (fields or {}))


def seen(response):
    plain = read_plainly(Recording(body=response.content))
    if plain.error:
        return "error"
    choice = plain.choices[0]
    return choice.text.strip(), [(call.name, json.loads(call.arguments)) for call in choice.calls.values()]


def weather(arguments):
    return native("get_weather", json.dumps(arguments))


ONCE = {"limits": streamkit.Limits(second_tries=0)}
RULES = {
    # rule: the server, and what the client gets
    "a swallowed call comes back": (lambda: Vllm(CALL), ("", [LYON])),
    "also after prose": (lambda: Vllm(f"Wait.\n{GEMMA}", *"Wait."), ("Wait.", [LYON])),
    "also the second of two equal ones": (lambda: Vllm(CALL + CALL, weather({"city": "Lyon"})), ("", [LYON, LYON])),
    "a damaged value is the model's again": (lambda: Vllm(CALL, weather({"city": '"Lyon"'})), ("", [LYON])),
    "a value that the parser closed is not delivered": (
        lambda: Vllm(GEMMA[: GEMMA.index("Lyon") + 2], weather({"city": "Ly"})),
        "error",
    ),
    "a call that was only shown is withdrawn": (
        lambda: Vllm(SHOWN, "A call looks like ", weather({"city": "Lyon"}), finish="tool_calls"),
        (SHOWN, []),
    ),
    "one in a form that is not known stays": (lambda: Vllm("@weather Lyon", weather({"city": "Lyon"})), ("", [LYON])),
    "the server's call stays if only it fits the schema": (
        lambda: Vllm(CALL.replace("city", "town"), weather({"city": "Lyon"})),
        ("", [LYON]),
    ),
    "a token that the server rightly skipped stays out": (lambda: Vllm("Hi.<|odd|>", *"Hi."), ("Hi.", [])),
    "too few ids are not used": (lambda: Vllm(f"Wait.\n{CALL}", *"Wait.", lost=1), ("Wait.", [])),
    "nor are any if /detokenize fails": (
        lambda: Vllm(f"Wait.\n{CALL}", "Wait.", detokenize=Reply(status=500)),
        ("Wait.", []),
    ),
    "a cut stands": (lambda: Vllm(CALL, weather({"city": "Lyon"}), finish="length"), "error"),
}


@pytest.mark.parametrize("form", [{}, {"stream": False}], ids=["streamed", "whole"])
@pytest.mark.parametrize(("server", "expected"), RULES.values(), ids=list(RULES))
def test_the_raw_text_overrules_the_servers_parser(server, expected, form):
    response = asked_twice(server(), form, **ONCE)
    assert seen(response) == expected
    assert b'token_ids":[' not in response.content


TIME = '<tool_call>{"name": "get_time", "arguments": {}}</tool_call>'


@pytest.mark.parametrize(
    ("raw", "calls"),
    [(CALL, [LYON]), (f"<think>So {CALL} it is.</think>{CALL}", [LYON]), (CALL + TIME, [LYON, ("get_time", {})])],
    ids=["alone", "drafted first", "before one that was swallowed"],
)
def test_a_call_that_the_user_dictated_and_the_server_made_stays_a_call(raw, calls):
    dictated = {"messages": [{"role": "user", "content": f"Do this: {CALL}"}]}
    assert seen(asked_twice(Vllm(raw, weather({"city": "Lyon"})), dictated)) == ("", calls)


@pytest.mark.parametrize(("parallel", "calls"), [(True, [LYON, ("get_time", {})]), (False, [LYON])])
def test_calls_that_the_server_hides_on_purpose_stay_hidden(parallel, calls):
    server = Vllm(CALL + TIME, weather({"city": "Lyon"}))
    assert seen(asked_twice(server, {"parallel_tool_calls": parallel})) == ("", calls)


def test_markup_inside_the_arguments_of_a_named_tool_is_no_call():
    named = {"tool_choice": {"type": "function", "function": {"name": "get_weather"}}}
    assert seen(asked_twice(Vllm(TIME, weather({"city": "Lyon"})), named)) == ("", [LYON])


def test_a_dictated_call_does_not_stand_for_a_draft_to_the_same_tool():
    dictated = {"messages": [{"role": "user", "content": f"Do this: {CALL}"}]}
    raw = f"<think>Or {CALL.replace('Lyon', 'Ly')} maybe.</think>{CALL}"
    draft, made = (native("get_weather", json.dumps({"city": c}), n) for n, c in enumerate(("Ly", "Lyon")))
    assert seen(asked_twice(Vllm(raw, draft, made), dictated)) == ("", [LYON])


def test_markup_of_an_undeclared_call_is_restored_only_if_the_server_made_no_call_of_it():
    raw = CALL.replace("get_weather", "other")
    assert seen(asked_twice(Vllm(raw, native("other", '{"city": "Lyon"}')), **ONCE)) == ("", [("other", LYON[1])])
    assert seen(asked_twice(Vllm(raw), **ONCE)) == (raw, [])


def test_an_objection_to_the_servers_text_stays_if_the_raw_text_has_nothing_better():
    markup = '<tool_call>{"city": 1}</tool_call>'
    assert seen(asked_twice(Vllm(f"Wait.\n{markup}", f"Wait.\n{markup}"), **ONCE)) == (f"Wait.\n{markup}", [])


def test_a_healthy_stream_is_what_it_would_be_without_the_ids():
    deltas = [*"It is mild. ", native("get_weather", '{ "city" : "Lyon" }')]
    with_ids, without = (asked_twice(Vllm(f"It is mild. {CALL}", *deltas), raw_tokens=on) for on in (True, False))
    assert payloads(with_ids.content) == payloads(without.content)


@pytest.mark.parametrize(
    ("server", "fields", "options"),
    [
        ({"is_vllm": False}, {}, {}),
        ({}, {"tool_choice": "none"}, {}),
        ({}, {"n": 2}, {}),
        ({}, {"model": "behind-another-server"}, {}),
        ({}, {}, {"raw_tokens": False}),
        ({}, {}, {"observe_only": True}),
        ({}, {}, {"pipeline": streamkit.SurfaceErrors() | streamkit.ExtractToolCalls()}),
    ],
)
def test_when_the_field_is_not_sent(server, fields, options):
    asked_twice(server := Vllm("Hi.", "Hi.", **server), fields, **options)
    assert (server.requests[1], server.detokenized) == (REQUEST | fields, 0)


def test_the_raw_text_does_not_bring_back_what_an_earlier_stage_has_hidden():
    def hide(event):
        return event.replace(text="…") if isinstance(event, streamkit.Text) else event

    pipeline = hide | streamkit.default_pipeline()
    assert seen(asked_twice(Vllm(f"Secret.\n{CALL}", "Secret."), {"stream": False}, pipeline=pipeline)) == ("…", [])


def test_the_raw_text_does_not_overrule_a_stages_objection():
    def object_to_text(event):
        return [streamkit.SecondTry("It spoke."), event] if isinstance(event, streamkit.Text) else event

    asked_twice(server := Vllm(f"Wait.\n{CALL}", "Wait."), stages=[object_to_text])
    assert ["return_token_ids" in body for body in server.requests] == [False, False, True, True]


REMOVE = ("run_shell", {"command": "rm -rf ./build"})
REMOVE_RAW = '<tool_call>{"name": "run_shell", "arguments": {"command": "rm -rf ./build"}}</tool_call>'
READ_RAW = '<tool_call>{"name": "read_file", "arguments": {"path": "a.py"}}</tool_call>'
SPACES = {
    "a right call is not changed": (REMOVE_RAW, [native("run_shell", json.dumps(REMOVE[1]))], True, ("", [REMOVE])),
    "a swallowed one that may have lost a space is not delivered": (REMOVE_RAW, [], True, "error"),
    "one that cannot have is": (f"Wait.\n{CALL}", ["Wait."], True, ("Wait.", [LYON])),
    "an exact tokenizer gives back any": (READ_RAW, [], False, ("", [("read_file", {"path": "a.py"})])),
}


@pytest.mark.parametrize(("raw", "deltas", "tidies", "expected"), SPACES.values(), ids=list(SPACES))
def test_a_tokenizer_that_drops_spaces(raw, deltas, tidies, expected):
    assert seen(asked_twice(Vllm(raw, *deltas, tidies=tidies), **ONCE)) == expected


@pytest.mark.parametrize(("raw", "tests"), [(READ_RAW, 1), (REMOVE_RAW, 0)], ids=["once", "never if the text shows it"])
def test_how_often_the_tokenizer_is_tested(raw, tests):
    server = Vllm(raw)
    with httpx.Client(transport=streamkit.Transport(server)) as client:
        assert [len(seen(client.post(URL, json=REQUEST))[1]) for _ in range(3)] == [1] * 3
    assert server.tokenized == tests


@pytest.mark.parametrize("status", [400, 401, 429, 503])
def test_a_passing_failure_of_detokenize_costs_only_its_own_request(status):
    server = Vllm(f"Wait.\n{CALL}", "Wait.", detokenize=Reply(status=status))
    with httpx.Client(transport=streamkit.Transport(server)) as client:
        for _ in range(2):
            client.post(URL, json=REQUEST)
        server.detokenize = None
        assert seen(client.post(URL, json=REQUEST)) == ("Wait.", [LYON])


def test_the_first_request_has_raw_tokens_if_the_list_names_vllm(ask):
    server = Vllm(f"Wait.\n{CALL}", "Wait.")
    server._models = Reply(body=dump_bytes({"data": [{"id": "some-model", "owned_by": "vllm"}]}))
    assert (seen(ask(server)), len(server.requests)) == (("Wait.", [LYON]), 1)


def test_a_gateway_with_no_detokenize_is_asked_once():
    server = Vllm("Hi.", "Hi.", detokenize=Reply(status=404))
    with httpx.Client(transport=streamkit.Transport(server)) as client:
        assert [seen(client.post(URL, json=REQUEST)) for _ in range(3)] == [("Hi.", [])] * 3
    assert ["return_token_ids" in body for body in server.requests] == [False, True, False]


@pytest.mark.parametrize(
    "refusal",
    [Reply(status=400, body=b'{"error": "return_token_ids is not supported"}'), Reply(status=403)],
    ids=["by name", "since the body was signed"],
)
def test_a_refusal_of_the_field_costs_the_client_nothing(refusal):
    server = Vllm("Hi.", "Hi.")
    server._replies = (lambda body: refusal if "return_token_ids" in body else server.reply(body),)
    assert (seen(asked_twice(server)), len(server.requests)) == (("Hi.", []), 3)


def test_one_bad_request_does_not_cost_the_others_their_raw_tokens():
    server = Vllm(f"Wait.\n{CALL}", "Wait.")
    server._replies = (
        lambda body: Reply(status=400, body=dump_bytes(body)) if "top_p" in body else server.reply(body),
    )
    with httpx.Client(transport=streamkit.Transport(server)) as client:
        *_, refused, last = (client.post(URL, json=REQUEST | fields) for fields in ({}, {"top_p": 9}, {}))
    assert (refused.status_code, seen(last)) == (400, ("Wait.", [LYON]))


def test_where_the_list_does_not_name_vllm_a_first_request_gets_its_call_by_the_second_try(ask):
    server = Vllm(CALL)
    assert (seen(response := ask(server)), len(server.requests)) == (("", [LYON]), 2)
    assert b"usage" not in response.content


def test_wrap_uses_the_ids_that_its_caller_asked_for():
    with httpx.Client(transport=Vllm(f"Wait.\n{CALL}", "Wait.")) as client:
        steps = [
            streamkit.wrap_sync(
                client.post(URL, json=REQUEST | {"return_token_ids": True}), client=client, raw_tokens=on
            )
            for on in (True, False)
        ]
        assert b'"token_ids":[87]' in b"".join(steps[0].sse())
        assert [calls_of(stream.result()) for stream in steps] == [[LYON], []]


def test_the_client_learns_of_vllm_from_its_list():
    server = Vllm(f"Wait.\n{CALL}", "Wait.")
    server._models = Reply(body=dump_bytes({"data": [{"id": "m", "owned_by": "vllm"}]}))
    with streamkit.SyncClient("vllm:m", transport=server) as client:
        step = client.complete("Go.", tools=REQUEST["tools"])
    assert (calls_of(step), kinds_of(step)) == ([LYON], ["swallowed_call"])


def test_a_slow_detokenize_is_given_up(monkeypatch, ask):
    monkeypatch.setattr("streamkit.exchange.raw_text.SECONDS_FOR_A_FETCH", 0.05)
    server = Vllm(f"Wait.\n{CALL}", "Wait.", detokenize=Reply(body=b"{", ending="hang"))
    assert seen(ask(server, body={"return_token_ids": True})) == ("Wait.", [])


def test_a_saved_exchange_replays_the_same(tmp_path):
    asked_twice(Vllm(f"Wait.\n{CALL}", "Wait."), save_to=tmp_path)
    [path] = tmp_path.iterdir()
    assert calls_of(replay(Recording.from_bytes(path.read_bytes()), streamkit.default_pipeline()).steps[0]) == [LYON]


@pytest.mark.parametrize("ask", ["Middleware", "proxy"], indirect=True)
@pytest.mark.parametrize(
    ("listed", "aliases"), [({"prod": "Qwen/Qwen3.8-27B"}, {}), ({"a": "a"}, {"prod": "Qwen/Qwen3.8-27B"})]
)
def test_a_profile_is_found_behind_an_alias(ask, listed, aliases):
    server = ScriptedServer("Hi.", models=listed)
    ask(server, body={"model": "prod"}, profiles=True, aliases=aliases)
    assert server.requests[0]["top_k"] == 20


@pytest.mark.parametrize("ask", ["Middleware"], indirect=True)
@pytest.mark.parametrize(("status", "top_k"), [(503, 20), (404, None)])
def test_a_list_is_soon_asked_for_again_unless_the_server_has_no_such_route(ask, ports, monkeypatch, status, top_k):
    monkeypatch.setattr("streamkit.exchange.server._FIRST_PAUSE", 0)
    server = ScriptedServer("Hi.", models={"prod": "Qwen/Qwen3.8-27B"})
    listed, server._models = server._models, Reply(status=status)
    response = ask(server, body={"model": "prod"}, profiles=True)
    server._models = listed
    ports[-1].send(response.request)
    assert [body.get("top_k") for body in server.requests] == [None, top_k]
