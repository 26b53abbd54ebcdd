import dataclasses
import json

import pytest

import streamkit
from streamkit import Limits, Text
from streamkit.drivers.replay import replay
from streamkit.testing import Reply
from streamkit.testing.replies import DONE
from streamkit.wire.chat.plain import read_plainly
from streamkit.wire.recording import Recording
from tests.cases import CASES
from tests.support import CALL, LYON, REQUEST, after_step, calls_of, payloads, sse

WHOLE = {"stream": False}
BROKEN = Reply(calls=[("get_weather", '{"city": "L')])
BOTH_FORMS = pytest.mark.parametrize("form", [{}, WHOLE], ids=["streamed", "whole"])


def seen(response):
    choice = read_plainly(Recording(body=response.content)).choices[0]
    return (
        choice.text,
        [(call.name, json.loads(call.arguments)) for call in choice.calls.values()],
        choice.finish_reason,
    )


def test_every_case(ask):
    for case in CASES:
        response = ask(case.server(), body={"tools": None} | case.request)
        if "status" in case.upstream and case.upstream["status"] != 200:
            assert (response.status_code, response.content) == (case.upstream["status"], b"".join(case.parts()))
            continue
        if response.status_code != 200:  # an early failure has no text
            assert (response.json()["error"]["type"], response.json()["error"]["code"]) == (
                case.expect["error"],
                response.status_code,
            )
        case.check(response.content, keeps_whole_repeat=True)


@BOTH_FORMS
def test_a_leaked_call_becomes_a_real_one(ask, form):
    response = ask(f"Wait.{CALL}", body=form)
    assert seen(response) == ("Wait.", [LYON], "tool_calls")
    assert response.headers["content-type"].startswith("application/json" if form else "text/event-stream")


@BOTH_FORMS
def test_a_second_try_goes_to_the_same_server_with_the_same_key(ask, form):
    response = ask(BROKEN, CALL, body=form)
    assert seen(response) == ("", [LYON], "tool_calls")
    assert [headers["authorization"] for headers in response.server.headers] == ["Bearer sk-secret-key"] * 2
    assert response.server.requests[0] == REQUEST | form


def test_a_healthy_whole_response_keeps_its_bytes(ask):
    message = {"role": "assistant", "content": "Hi.", "refusal": None, "annotations": [], "tool_calls": None}
    choice = {"index": 0, "message": message, "logprobs": {"content": [{"token": "Hi"}]}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3}
    head = {"id": "a", "object": "chat.completion", "created": 1, "model": "m", "citations": ["x"], "usage": usage}
    body = json.dumps(head | {"choices": [choice]}, indent=1).encode()
    assert ask(Reply(body=body), body=WHOLE).content == body

    changed = ask(Reply(body=body), body=WHOLE, pipeline=lambda e: Text("Ho.") if isinstance(e, Text) else e).json()
    assert changed == head | {"choices": [choice | {"message": {"role": "assistant", "content": "Ho."}}]}


def test_a_stream_that_answers_a_request_for_a_whole_response_is_joined(ask):
    assert ask(sse("a", "b"), body=WHOLE).json()["choices"][0]["message"] == {"role": "assistant", "content": "ab"}


@BOTH_FORMS
@pytest.mark.parametrize(
    ("reply", "status", "kind"),
    [
        (Reply(ending="error"), 500, "upstream"),
        (Reply(" "), 502, "empty"),
        (Reply(ending="drop"), 502, "incomplete"),
        (Reply(CALL, finish_reason="length"), 422, "truncated_call"),
    ],
)
def test_a_failure_before_any_output_is_a_real_status_with_the_servers_headers(ask, form, reply, status, kind):

    response = ask(dataclasses.replace(reply, headers=[("x-request-id", "r1")]), body=form)
    assert (response.status_code, response.json()["error"]["type"]) == (status, kind)
    assert (response.headers["x-request-id"], response.headers["content-type"]) == ("r1", "application/json")


@pytest.mark.parametrize(("ending", "kind"), [("error", "upstream"), ("drop", "incomplete"), ("hang", "stalled")])
def test_a_later_failure_is_in_band_with_no_finish_reason(ask, ending, kind):
    response = ask(Reply("It is", ending=ending), limits=Limits(idle_timeout=0.3))
    assert (response.status_code, seen(response)) == (200, ("It is", [], None))
    assert payloads(response.content)[-1]["error"]["type"] == kind
    assert response.content.endswith(DONE)


def test_an_http_error_is_handed_on_as_it_came(ask):
    response = ask(Reply(status=429, body=b"slow down", headers=[("retry-after", "2")]))
    assert (response.status_code, response.content, response.headers["retry-after"]) == (429, b"slow down", "2")


def test_a_whole_repeat_stays_unless_told_otherwise(ask):
    assert seen(ask("Hi.", body=after_step("Hi.")))[0] == "Hi."
    assert seen(ask("Hi.", body=after_step("Hi."), pipeline=streamkit.DropRepeatedText(whole=True)))[0] == ""


def test_the_callback_gets_notices_and_failures_and_cannot_break_the_response(ask, caplog):
    notices = []
    ask(Reply(CALL, finish_reason="abort"), on_notice=notices.append)
    assert [notice.kind for notice in notices] == ["text_call", "withheld_call", "upstream"]
    assert seen(ask(CALL, on_notice=lambda notice: 1 / 0))[1] == [LYON]
    assert "callback failed" in caplog.text


@BOTH_FORMS
@pytest.mark.parametrize(
    ("reply", "kinds"),
    [
        (Reply(CALL), ["text_call"]),
        (Reply("It is", ending="eof"), ["incomplete"]),
        (BROKEN, ["second_try", "withheld_call", "invalid_arguments"]),
    ],
)
def test_observing_reports_and_changes_no_byte(ask, form, reply, kinds, caplog):
    notices = []
    response = ask(reply, body=form, observe_only=True, on_notice=notices.append)
    assert (response.status_code, response.content) == (200, b"".join(reply._parts(REQUEST | form)))
    assert ([notice.kind for notice in notices], len(response.server.requests)) == (kinds, 1)
    assert "observe-only, so not applied" in caplog.text


def test_observing_survives_a_faulty_stage_and_passes_what_follows_an_error(ask):
    parts = [b"data: nonsense\n\n", *sse("a")]
    assert ask(parts, observe_only=True).content == b"".join(parts)
    assert ask(parts[1:], observe_only=True, pipeline=lambda event: 1 / 0).content == b"".join(parts[1:])


def test_observing_does_not_hide_a_lost_connection(ask):
    with pytest.raises(Exception, match=r"dropped the connection|incomplete chunked read"):
        ask(Reply("It is", ending="drop"), observe_only=True)


@BOTH_FORMS
def test_only_faulty_exchanges_are_saved_and_they_replay(ask, form, tmp_path):
    ask("Healthy.", body=form, save_to=tmp_path)
    ask(Reply(status=401), body=form, save_to=tmp_path)
    ask(BROKEN, CALL, body=form, save_to=tmp_path)
    [path] = tmp_path.iterdir()
    outcome = replay(Recording.from_bytes(path.read_bytes()), streamkit.default_pipeline())
    assert (calls_of(outcome.steps[0]), "second_try" in path.name) == ([LYON], True)
    assert path.stat().st_mode & 0o077 == 0


def test_no_credential_is_saved(ask, tmp_path):
    ask(
        [b'data: {"error": "bad key sk-secret-key"}\n\n'],
        body={"metadata": {"api_key": "sk-in-body"}},
        save_to=tmp_path,
    )
    [saved] = [path.read_bytes() for path in tmp_path.iterdir()]
    assert b"bad key [credential]" in saved
    assert b"sk-" not in saved


def test_saving_stops_at_the_limit_and_says_so(ask, tmp_path, caplog):
    for _ in range(4):
        assert seen(ask(CALL, save_to=tmp_path, save_limit=20_000))[1] == [LYON]
    sizes = [path.stat().st_size for path in tmp_path.iterdir()]
    assert 20_000 - sizes[0] < sum(sizes) <= 20_000
    assert "past its limit" in caplog.text


def test_a_profiles_history_rules_always_apply_and_its_sampling_only_when_asked_for(ask):
    late_system = [*REQUEST["messages"], {"role": "system", "content": "Be brief."}]
    body = {"model": "Qwen/Qwen3.8-27B", "messages": late_system, "top_p": 0.5, "temperature": None}
    mended = {"messages": [{"role": "user", "content": "Go.\n\n<system>\nBe brief.\n</system>"}]}
    assert ask("Hi.", body=body).server.requests == [REQUEST | body | mended]
    assert ask("Hi.", body=body, profiles=True, observe_only=True).server.requests == [REQUEST | body]
    defaults = {
        "temperature": 0.7,
        "top_k": 20,
        "presence_penalty": 1.5,
        "chat_template_kwargs": {"enable_thinking": False},
    }
    fitted = REQUEST | body | defaults | mended
    assert ask("Hi.", body=body, profiles=True).server.requests == [fitted]


@BOTH_FORMS
def test_a_second_try_says_nothing_twice(ask, form):
    response = ask(Reply("Wait.", finish_reason="tool_calls"), f"Wait.{CALL}", body=form)
    assert seen(response) == ("Wait.", [LYON], "tool_calls")
