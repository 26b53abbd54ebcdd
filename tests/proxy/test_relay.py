"""A stream whose parts go by the callback path behaves as one that the pump reads."""

import asyncio
import gc
import gzip
import json
import logging
import threading
import weakref

import httpx
import pytest

from streamkit import Finish, Pipeline, Stage, Text, default_pipeline
from streamkit.proxy.app import Proxy
from streamkit.proxy.logs import JsonLines
from streamkit.proxy.relay import ProtocolWithLine
from streamkit.testing import Reply, ScriptedServer
from streamkit.testing.server import listening
from tests.support import CALL, REQUEST, payloads, sse

WORDS = "One two three four five six. "
PAUSE = 0.01


class Front:
    """One listening proxy, which each test sets up anew."""

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            try:
                await self.proxy(scope, receive, send)
            finally:
                self.proxy._upstream.close()


class Back:
    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            await self.app(scope, receive, send)


@pytest.fixture(scope="module")
def ask():
    front, back = Front(), Back()
    with listening(front, http=ProtocolWithLine) as url, listening(back) as back_url, httpx.Client() as client:

        def ask(app, *stages, path="chat/completions", body=REQUEST, headers=None, **options):
            back.app = app
            front.proxy = Proxy(f"{back_url}/v1", pipeline=Pipeline(default_pipeline(), *stages), **options)
            return client.post(f"{url}/v1/{path}", json=body, headers=headers)

        yield ask


def paced(*texts, **settings):
    return ScriptedServer(*(Reply(text, pause=PAUSE, **settings) for text in texts))


def text_of(response):
    chunks = (chunk for chunk in payloads(response.content) if chunk.get("choices"))
    return "".join(chunk["choices"][0]["delta"].get("content") or "" for chunk in chunks)


class Witness:
    """A stage that notes the text which it sees with no task running."""

    def __init__(self):
        self.relayed = ""

    def __call__(self, event):
        if isinstance(event, Text) and asyncio.current_task() is None:
            self.relayed += event.text
        return event


def test_text_in_mid_stream_wakes_no_task(ask):
    response = ask(paced(WORDS + CALL), witness := Witness())
    assert text_of(response).strip() == WORDS.strip()
    assert b'"finish_reason":"tool_calls"' in response.content
    assert witness.relayed


@pytest.mark.parametrize("saves", [False, True])
def test_text_that_takes_the_lane_arrives_and_is_saved_whole(ask, saves, tmp_path):
    prose = f"{WORDS * 2}`code` {WORDS * 2}".strip()
    response = ask(paced(f"{prose}\n{CALL}"), **({"save_to": tmp_path} if saves else {}))
    assert text_of(response).strip() == prose
    assert b'"finish_reason":"tool_calls"' in response.content
    if saves:
        [saved] = (path for path in tmp_path.rglob("*") if "six" in path.read_text())
        assert saved.read_text().count("six") >= 4


def test_a_stage_that_crashes_in_the_callback_fails_the_stream_as_a_stage(ask, caplog):
    def crash(event):
        if isinstance(event, Text) and asyncio.current_task() is None:
            raise ConnectionResetError  # It must not be taken for the upstream's, nor for the client's.
        return event

    server = paced(WORDS)
    response = ask(server, crash)
    assert payloads(response.content)[-1]["error"]["type"] == "stage"
    assert "A stage of the pipeline failed" in caplog.text
    assert len(server.requests) == 1


def test_a_stage_that_finishes_in_the_callback_ends_the_stream_at_once(ask):
    def stop(event):
        return Finish("stop") if isinstance(event, Text) and "five" in event.text else event

    response = ask(paced(WORDS, ending="hang"), stop)
    assert text_of(response) == "One two three four"
    assert response.content.endswith(b"[DONE]\n\n")


def test_what_a_stage_logs_in_the_callback_bears_its_requests_id(ask):
    lines = []

    def log(event):
        if isinstance(event, Text) and asyncio.current_task() is None:
            lines.append(json.loads(JsonLines().format(logging.makeLogRecord({}))))
        return event

    ask(paced(WORDS), log, headers={"x-request-id": "r-17"})
    assert {line["request_id"] for line in lines} == {"r-17"}


def test_async_stages_still_see_all_text(ask):
    async def shout(events):
        async for event in events:
            yield event.replace(text=event.text.upper()) if isinstance(event, Text) else event

    assert text_of(ask(paced(WORDS), shout)) == WORDS.upper()


def test_a_zipped_stream_is_left_to_the_pump(ask):
    zipped = gzip.compress(b"".join(sse(*WORDS)), compresslevel=0)

    async def zipping(scope, receive, send):
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-encoding", b"gzip")]})
        for start in range(0, len(zipped), 500):
            await send({"type": "http.response.body", "body": zipped[start : start + 500], "more_body": True})
            await asyncio.sleep(PAUSE)
        await send({"type": "http.response.body"})

    assert text_of(ask(zipping)) == WORDS


def test_a_second_try_is_relayed_too(ask):
    response = ask(paced("", WORDS), witness := Witness())
    assert text_of(response) == WORDS
    assert witness.relayed


def test_a_relayed_response_is_stored_whole(ask, tmp_path):
    body, store = {"model": "m", "input": "Count.", "stream": True}, str(tmp_path / "store.sqlite")
    response = ask(paced(WORDS), witness := Witness(), path="responses", body=body, store=store)
    completed = json.loads(response.text.rpartition("data: ")[2])["response"]
    assert witness.relayed

    server = paced("Yes.")
    ask(server, path="responses", body=body | {"previous_response_id": completed["id"]}, store=store)
    assert server.requests[0]["messages"][1]["content"] == WORDS


@pytest.mark.parametrize("reply", [Reply(f"{WORDS}\n{CALL}"), Reply(WORDS, pause=PAUSE, ending="drop")])
def test_a_request_is_freed_as_it_ends_and_does_not_wait_for_a_collection(ask, reply):
    """The collector counts objects and not bytes, so it would let many requests of a megabyte pile up."""
    is_freed = threading.Event()

    class Watching(Stage):
        def prepare(self, request):
            weakref.finalize(request, is_freed.set)
            return request

    gc.disable()
    try:
        ask(ScriptedServer(reply), Watching())
        assert is_freed.wait(5)
    finally:
        gc.enable()
