"""What a user's stage can do to a request and to its end, through each way in."""

import json

import httpx
import pytest

import streamkit
from streamkit import Finish, Notice, Stage, StreamError, Text, default_pipeline
from streamkit.testing import Reply, ScriptedServer
from tests.support import CALL, REQUEST, URL, failure, kinds_of, payloads, run, served, sse


class Cool(Stage):
    def prepare(self, request):
        yield Notice("cooled", "The temperature was lowered.")
        yield request.replace(temperature=0, tools=None)

    def begin(self, context):
        assert (context.request.body["temperature"], context.request.as_given.body["temperature"]) == (0, 1)


class Refuse(Stage):
    def __init__(self, hook):
        setattr(self, hook, self.refuse)

    def refuse(self, _):
        raise StreamError("Not today.", kind="policy", status=403)


def stop_at_stop(event):
    return Finish("stop") if isinstance(event, Text) and "STOP" in event.text else event


def test_prepare_edits_the_request_with_a_notice(ask):
    notices = []
    response = ask("Hi.", body={"temperature": 1}, pipeline=default_pipeline() | Cool(), on_notice=notices.append)
    [sent] = response.server.requests
    assert (sent["temperature"], "tools" in sent, [notice.kind for notice in notices]) == (0, False, ["cooled"])


def test_the_client_prepares_too():
    with streamkit.SyncClient("vllm:scripted", transport=(server := ScriptedServer("Hi.")), pipeline=Cool()) as client:
        assert (kinds_of(client.complete("Go.", temperature=1)), server.requests[0]["temperature"]) == (["cooled"], 0)


def test_a_request_that_only_gains_a_field_keeps_its_bytes():
    class Add(Stage):
        def prepare(self, request):
            return request.replace(top_k=1)

    sent = []
    server = httpx.MockTransport(lambda request: sent.append(request.content) or httpx.Response(500))
    streamkit.http_client(server, pipeline=Add()).post(URL, content=b'{"top_p": 0.10}')
    assert sent == [b'{"top_p": 0.10,"top_k":1}']


@pytest.mark.parametrize("hook", ["prepare", "begin"])
def test_an_error_before_the_request_gives_its_own_status(ask, hook):
    response = ask("Hi.", pipeline=Refuse(hook))
    assert (response.status_code, response.json()["error"]["type"], response.server.requests) == (403, "policy", [])


def test_a_prepare_that_returns_nothing_is_told_what_to_return():
    class Forgetful(Stage):
        def prepare(self, request):
            request.replace(top_k=1)

    with pytest.raises(TypeError, match=r"Forgetful\.prepare gave NoneType"):
        streamkit.http_client(ScriptedServer("Hi."), pipeline=Forgetful()).post(URL, json=REQUEST)


def test_a_finish_ends_the_step_without_waiting_for_the_upstream(ask):
    reply = Reply(body=sse("One", " two", " STOP", " three", CALL, finish=None), ending="hang")
    chunks = payloads(ask(reply, pipeline=default_pipeline() | stop_at_stop).content)
    text = "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)
    assert (text, chunks[-1]["choices"][0]["finish_reason"], "tool_calls" in json.dumps(chunks)) == (
        "One two",
        "stop",
        False,
    )


def test_a_finish_closes_the_source_and_later_stages_still_flush():
    class Backwards(Stage):
        def begin(self, context):
            self.held = ""

        def feed(self, event):
            self.held += getattr(event, "text", "")
            return () if isinstance(event, Text) else event

        def flush(self):
            yield Text(self.held[::-1])

    source = (part for part in sse("a", "b", "STOP", "c"))
    assert (run(source, pipeline=stop_at_stop | Backwards()).text, source.gi_frame) == ("ba", None)


class Late(Stage):
    """Holds all text to the end, as the default stages do for a whole response with raw tokens."""

    def begin(self, context):
        self.held = []

    def feed(self, event):
        self.held.append(event)
        return self.held if isinstance(event, Finish) else ()


@pytest.mark.parametrize("before", [(), [Late()]], ids=["in mid-stream", "in text that was held"])
def test_nothing_follows_a_finish_not_even_a_second_try(before):
    pipeline = streamkit.Pipeline(default_pipeline(), *before, stop_at_stop)
    stream, server = served(sse("One", " STOP", " two", CALL), request={"tool_choice": "required"}, pipeline=pipeline)
    step = stream.result()
    assert (step.text, step.calls, step.finish_reason, len(server.requests)) == ("One", (), "stop", 1)


def test_a_finish_does_not_take_back_a_later_stages_failure():
    def last_words(event):
        return [Text("Bye."), Finish("stop")] if isinstance(event, Text) else event

    def refuse(event):
        return streamkit.Failure(StreamError("No.", kind="policy")) if isinstance(event, Text) else event

    assert failure(sse("a", "b"), pipeline=streamkit.Pipeline(last_words, refuse)).kind == "policy"


@pytest.mark.parametrize("fault", [StreamError("Not today.", kind="policy", status=403), KeyError("bug")])
def test_a_stage_that_cannot_begin_does_not_fail_a_request_that_is_only_observed(ask, fault):
    class Faulty(Stage):
        def begin(self, context):
            raise fault

    assert ask(sse("Hi."), stages=[Faulty()], observe_only=True).content == b"".join(sse("Hi."))
    assert ask(Reply(status=429), stages=[Faulty()], observe_only=True).status_code == 429


def test_text_that_a_stage_has_emptied_does_not_use_up_the_status(ask):
    failing = [*sse("Hi.")[:2], b'data: {"error": {"message": "Busy.", "code": 503}}\n\n']
    assert ask(failing, stages=[lambda e: e.replace(text="") if isinstance(e, Text) else e]).status_code == 503


@pytest.mark.parametrize("ask", ["AsyncTransport", "Middleware"], indirect=True)
def test_a_refusal_after_a_notice_is_whole_beside_an_async_stage(ask):
    async def unchanged(events):
        async for event in events:
            yield event

    response = ask("Hi.", body={"temperature": 1}, stages=[Refuse("begin"), Cool(), unchanged])
    assert (response.status_code, response.json()["error"]["type"]) == (403, "policy")
