import json

import anyio
import pytest

from streamkit import Pipeline, Text
from streamkit.asgi import Middleware, messages
from streamkit.testing import Reply, ScriptedServer
from tests.support import CALL, REQUEST, sse

pytestmark = pytest.mark.anyio

START = {"type": "http.response.start", "status": 200, "headers": []}


def shout(event):
    return Text(event.text.upper()) if isinstance(event, Text) else event


async def call(app, body=REQUEST, *, path="/v1/chat/completions", leaves_after=None, waits_for_head=False):
    """Plays the server, and gives the status and the body that the app has sent."""
    waiting, sent = [{"type": "http.request", "body": json.dumps(body).encode()}], []

    async def receive():
        if waiting:
            return waiting.pop()
        while waits_for_head and not sent:
            await anyio.sleep(0.01)
        await (anyio.sleep(leaves_after) if leaves_after else anyio.sleep_forever())
        return {"type": "http.disconnect"}

    async def send(message):
        sent.append(message)

    await app({"type": "http", "method": "POST", "path": path, "headers": []}, receive, send)
    return sent and (sent[0]["status"], b"".join(message.get("body", b"") for message in sent))


SHOUTING = Pipeline(shout)


async def test_options_come_from_the_environment_and_arguments_win(monkeypatch):
    monkeypatch.setenv("STREAMKIT_PIPELINE", f"{__name__}:SHOUTING")
    assert b'"HI"' in (await call(Middleware(ScriptedServer("hi"))))[1]
    assert b'"hi"' in (await call(Middleware(ScriptedServer("hi"), pipeline=None)))[1]
    monkeypatch.setenv("STREAMKIT_OBSERVE_ONLY", "true")
    assert b'"hi"' in (await call(Middleware(ScriptedServer("hi"))))[1]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("OBSERVE_ONLY", "maybe", "not true or false"),
        ("DEPTH", "x", "not a whole number"),
        ("PIPELINE", "no:such", "import"),
    ],
)
async def test_a_bad_variable_is_named(monkeypatch, name, value, message):
    monkeypatch.setenv(f"STREAMKIT_{name}", value)
    with pytest.raises(ValueError, match=f"STREAMKIT_{name}: .*{message}"):
        Middleware(ScriptedServer("hi"))


async def test_it_adds_no_route():
    assert (await call(Middleware(ScriptedServer("hi")), path="/metrics"))[0] == 404


async def test_a_body_past_the_cap_never_reaches_the_app(monkeypatch):
    monkeypatch.setattr(messages, "LARGEST_REQUEST", 100)
    status, body = await call(Middleware(server := ScriptedServer("hi")))
    assert (status, json.loads(body)["error"]["type"], server.requests) == (413, "limit", [])


async def test_a_second_try_gets_a_clean_copy_of_the_scope():
    server = ScriptedServer(
        Reply(calls=[("get_weather", '{"city": "L')]), Reply(calls=[("get_weather", {"city": "Lyon"})])
    )

    async def app(scope, receive, send):
        assert "route" not in scope
        scope["route"] = "taken"
        await server(scope, receive, send)

    assert b"Lyon" in (await call(Middleware(app)))[1]


async def test_the_apps_exception_goes_on_to_the_server():
    async def app(scope, receive, send):
        raise KeyError("bug")

    with pytest.raises(KeyError, match="bug"):
        await call(Middleware(app))


async def test_the_app_may_work_on_after_its_response():
    done = []

    async def app(scope, receive, send):
        await ScriptedServer(CALL)(scope, receive, send)
        await anyio.sleep(0.6)
        done.append(True)

    await call(Middleware(app))
    assert done


async def test_the_app_hears_that_the_client_has_left_before_it_is_cancelled():
    heard = []

    async def app(scope, receive, send):
        await receive()
        heard.append((await receive())["type"])
        await anyio.sleep_forever()

    with anyio.fail_after(5):
        assert not await call(Middleware(app), leaves_after=0.01)
    assert heard == ["http.disconnect"]


async def test_an_app_that_never_listens_is_stopped():
    async def app(scope, receive, send):
        await send(START)
        while True:
            await send({"type": "http.response.body", "body": sse("a")[1], "more_body": True})

    with anyio.fail_after(5):
        assert (await call(Middleware(app), leaves_after=0.01, waits_for_head=True))[0] == 200


async def test_the_app_may_work_on_after_done():
    done = []

    async def app(scope, receive, send):
        await send(START)
        await send({"type": "http.response.body", "body": b"".join(sse("a")), "more_body": True})
        await anyio.sleep(0.6)
        await send({"type": "http.response.body"})
        done.append(True)

    await call(Middleware(app))
    assert done


async def test_an_exceptions_text_does_not_reach_the_client():
    async def app(scope, receive, send):
        raise RuntimeError("postgres://app:password@db")

    async def logging_server(*arguments):
        with pytest.raises(RuntimeError):
            await Middleware(app)(*arguments)

    status, body = await call(logging_server)
    assert (status, b"RuntimeError" in body, b"password" in body) == (502, True, False)


async def test_outer_middleware_sees_what_the_app_leaves_in_the_scope():
    async def app(scope, receive, send):
        scope["user"] = "ann"
        await ScriptedServer("Hi.")(scope, receive, send)

    async def outer(scope, receive, send):
        await Middleware(app)(scope, receive, send)
        assert scope["user"] == "ann"

    assert (await call(outer))[0] == 200


@pytest.mark.parametrize(("word", "status"), [("one", 500), (" two", 200)])
@pytest.mark.parametrize("fault", [KeyError, TimeoutError])
async def test_a_stage_that_raises_is_an_error_of_its_own(word, status, fault):
    def faulty(event):
        if event == Text(word):
            raise fault
        return event

    answer = await call(Middleware(ScriptedServer("one two"), pipeline=faulty))
    assert (answer[0], b'"type":"stage"' in answer[1]) == (status, True)


def unchanged(event):
    return event


def test_it_logs_its_stages(monkeypatch, caplog):
    monkeypatch.setenv("STREAMKIT_STAGE", f"{__name__}:unchanged")
    with caplog.at_level("INFO", "streamkit"):
        Middleware(None)
    [stages] = caplog.messages
    assert stages.endswith("unchanged).")
    assert "RepairArguments" in stages


def test_a_lone_stage_cannot_turn_the_others_off(monkeypatch):
    monkeypatch.setenv("STREAMKIT_PIPELINE", f"{__name__}:unchanged")
    with pytest.raises(ValueError, match="use STREAMKIT_STAGE"):
        Middleware(None)
