"""Errors make each client retry only what may pass, and chat answers hold nothing that strict clients refuse."""

import json

import pytest

from streamkit.testing import Reply
from tests.support import payloads, sse

pytestmark = pytest.mark.parametrize("ask", ["Transport", "proxy"], indirect=True)


def refusal(status, message="No.", **headers):
    headers = [(name.replace("_", "-"), value) for name, value in headers.items()]
    return Reply(status=status, body=json.dumps({"error": {"message": message}}).encode(), headers=headers)


def respond(ask, reply):
    return ask(reply, path="/v1/responses", body={"input": "Go.", "tools": []}, translate=True)


STATUSES = {
    # rule: the server's answer, and the status on Responses, where Codex retries all but 400
    "the server's 422 lasts": (refusal(422), 400),
    "so does an unknown model": (refusal(404, "No such model."), 400),
    "and a 500 that says so": (refusal(500, x_should_retry="false"), 400),
    "and a step that was empty twice": (Reply(""), 400),
    "a plain 500 may pass": (refusal(500), 500),
    "a wrong key keeps its status": (refusal(401), 401),
}


@pytest.mark.parametrize(("reply", "status"), STATUSES.values(), ids=list(STATUSES))
def test_the_status_on_responses(ask, reply, status):
    assert respond(ask, reply).status_code == status


def test_a_rate_limit_tells_codex_when_to_retry(ask):
    replies = refusal(429), refusal(429, retry_after="30"), refusal(429, "insufficient_quota")
    assert [respond(ask, reply).headers.get("retry-after") for reply in replies] == ["2", "30", None]


@pytest.mark.parametrize(("message", "advice"), [("Context size has been exceeded.", "false"), ("No memory.", None)])
def test_on_chat_an_overflow_keeps_its_status_but_is_not_retried(ask, message, advice):
    response = ask(refusal(500, message))
    assert (response.status_code, response.headers.get("x-should-retry")) == (500, advice)


@pytest.mark.parametrize("refused", [{"role": None}, {"role": ""}, {"tool_calls": []}], ids=str)
def test_no_chunk_has_what_strict_clients_refuse(ask, refused):
    words = ["One ", "two ", '"role":null ', "four."]
    response = ask(sse(*({"content": word} | refused for word in words)))
    deltas = [chunk["choices"][0]["delta"] for chunk in payloads(response.content)]
    assert "".join(delta.get("content", "") for delta in deltas) == "".join(words)
    assert [delta["role"] for delta in deltas if "role" in delta] == ["assistant"]
    assert not any("tool_calls" in delta for delta in deltas)


def test_a_whole_answer_loses_its_empty_list_of_calls_and_nothing_else(ask):
    message = {"role": "assistant", "content": "Hi.", "refusal": None}

    def completion(message):
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        return {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": choices}

    reply = Reply(body=json.dumps(completion(message | {"tool_calls": []})).encode())
    assert ask(reply, body={"stream": False}).json() == completion(message)
