"""Translation and streamed calls, through each way in."""

import json

import httpx
import pytest
from typer.testing import CliRunner

from streamkit import ToolCallDelta, Transport, default_pipeline
from streamkit.cli import build
from streamkit.exchange import outputs, progress
from streamkit.testing import Reply, ScriptedServer
from streamkit.testing.replies import tokens
from tests.support import CALL, REQUEST, URL, native, payloads, sse

CONTENT = 'def f():\n\treturn "é"\n' * 12
WRITE = json.dumps({"path": "a.py", "content": CONTENT})
TEXT_WRITE = f'<tool_call>{{"name": "write_file", "arguments": {WRITE}}}</tool_call>'


@pytest.fixture
def all_calls_are_long(monkeypatch):
    monkeypatch.setattr(progress, "SHORT_CALL_SECONDS", 0)


def writing(arguments, index=0, name="write_file"):
    pieces = ({"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in tokens(arguments))
    return [native(name, "", index), *pieces]


def calls_in(response):
    """Each call's name and the pieces of its arguments."""
    calls = {}
    for chunk in payloads(response.content):
        for fragment in chunk.get("choices", [{"delta": {}}])[0]["delta"].get("tool_calls", ()):
            _, pieces = calls.setdefault(fragment["index"], (fragment["function"].get("name"), []))
            assert bool(pieces) != ("id" in fragment)
            pieces.append(fragment["function"]["arguments"])
    return list(calls.values())


@pytest.mark.usefixtures("all_calls_are_long")
class TestALongCall:
    def test_leaves_in_pieces_with_its_own_bytes(self, ask):
        [(name, pieces)] = calls_in(ask(sse(*writing(WRITE)), stream_calls=True))
        assert (name, "".join(pieces), len(pieces) > 20) == ("write_file", WRITE, True)

    def test_waits_unless_asked(self, ask):
        assert calls_in(ask(sse(*writing(WRITE)))) == [("write_file", [WRITE])]

    def test_shows_its_name_when_it_is_written_as_text(self, ask):
        [(name, pieces)] = calls_in(ask(TEXT_WRITE, stream_calls=True))
        assert (name, pieces[0], json.loads("".join(pieces))) == ("write_file", "{", json.loads(WRITE))

    @pytest.mark.parametrize(
        "written", [WRITE[:-1] + ",}", WRITE.replace("\\n", "\n"), WRITE.replace('"path"', "path")]
    )
    def test_is_still_repaired(self, ask, written):
        [(_, pieces)] = calls_in(ask(sse(*writing(written)), stream_calls=True))
        assert json.loads("".join(pieces)) == json.loads(WRITE)

    @pytest.mark.parametrize(("finish", "kind"), [("length", "truncated_call"), ("abort", "upstream")])
    def test_never_closes_in_a_step_that_fails(self, ask, finish, kind):
        response = ask(sse(*writing(WRITE), finish=finish), stream_calls=True)
        [(_, pieces)] = calls_in(response)
        assert (payloads(response.content)[-1]["error"]["type"], len(response.server.requests)) == (kind, 1)
        assert WRITE.startswith("".join(pieces))
        assert "".join(pieces) != WRITE

    @pytest.mark.parametrize("stage", [lambda e: e.replace(arguments={}), lambda e: ()], ids=["changed", "dropped"])
    def test_fails_if_the_final_call_does_not_continue_it(self, ask, stage):
        def on_calls(event):
            return stage(event) if type(event).__name__ == "ToolCall" else event

        response = ask(sse(*writing(WRITE)), stream_calls=True, pipeline=on_calls)
        assert payloads(response.content)[-1]["error"] | {"message": ""} == {
            "message": "",
            "type": "changed_call",
            "code": 502,
        }

    @pytest.mark.parametrize("change", [{"name": "read_file"}, {"arguments": {"INVALID_JSON": WRITE}, "raw": WRITE}])
    def test_fails_if_it_is_renamed_or_passed_on_as_broken(self, ask, change):
        def on_calls(event):
            return event.replace(**change) if type(event).__name__ == "ToolCall" else event

        response = ask(TEXT_WRITE, stream_calls=True, stages=[on_calls])
        assert payloads(response.content)[-1]["error"]["type"] == "changed_call"

    def test_that_is_cut_has_its_second_try_when_the_client_sends_the_request_again(self):
        server = ScriptedServer(Reply(body=sse(*writing(WRITE[:-9]), finish="length")))
        with httpx.Client(transport=Transport(server, stream_calls=True)) as client:
            other = REQUEST | {"messages": [{"role": "user", "content": "Other."}]}
            responses = [client.post(URL, json=request) for request in (REQUEST, other, REQUEST)]
        assert [payloads(response.content)[-1]["error"]["code"] for response in responses] == [502, 502, 422]
        assert [len(request["messages"]) for request in server.requests] == [1, 1, 2]
        assert "token limit" in server.requests[2]["messages"][-1]["content"]

    def test_is_not_interrupted_by_words(self, ask):
        first, second, *rest = writing(WRITE)
        response = ask(sse(first, second, "Still writing.", *rest), stream_calls=True)
        deltas = [chunk["choices"][0]["delta"] for chunk in payloads(response.content)]
        [words] = [place for place, delta in enumerate(deltas) if delta.get("content")]
        assert words > len(rest) / 2

    def test_keeps_its_place_behind_a_short_one(self, ask):
        parts = sse(native("get_weather", "{'city': 'Lyon'}"), *writing(WRITE, 1))
        calls = [(name, json.loads("".join(pieces))) for name, pieces in calls_in(ask(parts, stream_calls=True))]
        assert calls == [("get_weather", {"city": "Lyon"}), ("write_file", json.loads(WRITE))]


TIME = '<tool_call>{"name": "get_time", "arguments": {}}</tool_call>'
QUOTING = {"messages": [{"role": "user", "content": f"What does {CALL} do?"}]}
NEIGHBOURS = {
    # rule: the deltas, and the calls that arrive
    "a call that came in one piece keeps its place": ([TIME + TEXT_WRITE[:60], TEXT_WRITE[60:]], ["get_time"]),
    "a quoted call takes no place": ([CALL[:50], CALL[50:] + " It asks.\n", *writing(WRITE)], []),
    "a call that comes as text and parsed leaves once": ([TEXT_WRITE[:60], TEXT_WRITE[60:], *writing(WRITE)], []),
}


@pytest.mark.parametrize("ask", ["Transport"], indirect=True)
@pytest.mark.parametrize(("deltas", "earlier"), NEIGHBOURS.values(), ids=list(NEIGHBOURS))
def test_what_comes_before_a_long_call_does_not_fail_it(ask, monkeypatch, deltas, earlier):
    def only_writes_are_long(event):
        if isinstance(event, ToolCallDelta):
            is_long = event.name == "write_file" and (event.arguments or event.id != "call_0")
            monkeypatch.setattr(progress, "SHORT_CALL_SECONDS", 0 if is_long else 60)
        return event

    pipeline = default_pipeline() | only_writes_are_long
    calls = calls_in(ask(sse(*deltas), body=QUOTING, stream_calls=True, pipeline=pipeline))
    assert [name for name, _ in calls] == [*earlier, "write_file"]
    assert (calls[-1][1][0], json.loads("".join(calls[-1][1]))) == ("{", json.loads(WRITE))


def test_a_short_call_leaves_whole(ask):
    assert calls_in(ask(sse(*writing(WRITE)), stream_calls=True)) == [("write_file", [WRITE])]


@pytest.mark.parametrize("ask", ["Middleware", "proxy"], indirect=True)
@pytest.mark.parametrize(
    ("silence", "options", "beats"),
    [({"pause": 0.7}, {}, True), ({"wait": 0.7}, {"stream_calls": True}, False)],
    ids=["after the upstream's status", "but never before it, which would hide a 429"],
)
def test_heartbeats_leave_while_the_upstream_is_silent(ask, monkeypatch, silence, options, beats):
    monkeypatch.setattr(outputs, "HEARTBEAT_SECONDS", 0.1)
    response = ask(Reply(body=[b"".join(sse("Hi."))], **silence), **options)
    assert ("content" not in payloads(response.content)[0]["choices"][0]["delta"]) == beats
    assert response.content.count(b'"role"') == 1


def test_messages_are_served_by_chat_completions(ask):
    tools = [{"name": "get_weather", "input_schema": {"type": "object"}}]
    response = ask(
        CALL, path="/v1/messages?beta=true", body={"tools": tools, "max_tokens": 99, "stream": False}, translate=True
    )
    assert [(block["name"], block["input"]) for block in response.json()["content"]] == [
        ("get_weather", {"city": "Lyon"})
    ]


def test_an_upstreams_refusal_takes_the_routes_shape(ask):
    response = ask(Reply(status=429), path="/v1/messages", body={"tools": [], "max_tokens": 9}, translate=True)
    assert (response.status_code, response.json()["type"]) == (429, "error")


@pytest.mark.parametrize(("words", "status"), [("Context size has been exceeded.", 400), ("Out of memory.", 500)])
def test_a_prompt_that_does_not_fit_gets_a_status_that_no_client_retries(ask, words, status):
    refusal = Reply(status=500, body=json.dumps({"error": {"message": words}}).encode())
    assert ask(refusal, path="/v1/messages", body={"tools": [], "max_tokens": 9}, translate=True).status_code == status


def test_a_request_that_needs_stored_state_never_reaches_the_upstream(ask):
    body = {"tools": [], "input": "Hi.", "previous_response_id": "resp_1"}
    response = ask("Hi.", path="/v1/responses", body=body, for_agents=True)
    assert (response.status_code, response.server.requests) == (400, [])
    assert response.json()["error"]["code"] == "previous_response_not_found"


@pytest.mark.parametrize("path", ["/v1/responses", "/v1/messages", "/v1/messages/count_tokens"])
def test_a_malformed_request_gets_a_400_in_the_routes_shape(ask, path):
    response = ask("Hi.", path=path, body={"tools": [], "input": [7], "messages": [7]}, translate=True)
    assert (response.status_code, response.json()["error"]["type"]) == (400, "invalid_request_error")
    assert ("type" in response.json(), response.server.requests) == ("messages" in path, [])


@pytest.mark.parametrize("ask", ["Transport"], indirect=True)
@pytest.mark.parametrize("is_streamed", [True, False])
@pytest.mark.parametrize("path", ["/v1/responses", "/v1/messages"])
def test_a_saved_translated_exchange_can_be_replayed(ask, tmp_path, path, is_streamed):
    tool = {"name": "get_weather"} | ({"type": "function"} if "responses" in path else {})
    ask(
        CALL, path=path, body={"input": "Go.", "tools": [tool], "stream": is_streamed}, translate=True, save_to=tmp_path
    )
    [saved] = tmp_path.iterdir()
    [choice] = json.loads(CliRunner().invoke(build(["replay"]), ["replay", "--json", str(saved)]).stdout)["streamkit"][
        "choices"
    ]
    assert choice["calls"] == [{"name": "get_weather", "arguments": {"city": "Lyon"}}]


def test_tokens_are_estimated_where_the_server_cannot_count(ask):
    response = ask("Hi.", path="/v1/messages/count_tokens", body={"tools": []}, translate=True)
    assert (response.status_code, response.json()["input_tokens"] > 0) == (200, True)


def test_for_agents_cuts_an_answer_that_loops(ask):
    parts = sse(*["I will try once more. " * 20] * 130)
    assert payloads(ask(parts, for_agents=True).content)[-1]["choices"][0]["finish_reason"] == "length"
    assert payloads(ask(parts).content)[-1]["choices"][0]["finish_reason"] == "stop"
