"""Real clients of all three APIs, through `streamkit serve --for-agents` to a scripted server."""

import asyncio
import gc
import json
import subprocess
import sys
from dataclasses import dataclass, field

import httpx2
import pytest

from gpu_ci.processes import free_port, running
from streamkit.testing import Reply, ScriptedServer
from tests.frameworks.agent_clients import CLIENTS
from tests.translated import typed_events

# The frameworks warn of their own matters, and leave their clients open.
pytestmark = pytest.mark.filterwarnings("ignore")

LEAK = 'One moment.<|tool_call>call:save{text:<|"|>Lyon<|"|>}<tool_call|>'
LONG = " ".join(f"line{number}" for number in range(60))
SLOW = 0.03  # seconds a token, so that a long call takes about two
WHOLE, CUT = json.dumps({"text": LONG}), json.dumps({"text": LONG})[:-9]
AS_TEXT = '<tool_call>{"name": "save", "arguments": '
CALL_STARTS = (b'"tool_calls":[', b'"type":"function_call"', b'"type":"tool_use"')

# The question is the name of its first reply.
GOOD = {
    "a leaked call": (Reply(LEAK, reasoning="I should save."), ["Lyon"]),
    "a long call": (Reply("Writing.", calls=[("save", WHOLE)], pause=SLOW), [LONG]),
    "a long call as text": (Reply(f"{AS_TEXT}{WHOLE}}}</tool_call>", pause=SLOW), [LONG]),
    "a long call behind a short one": (
        Reply(calls=[("save", '{"text": "a"}'), ("save", WHOLE)], pause=SLOW),
        ["a", LONG],
    ),
}
BAD = {
    "an abort after a leaked call": (Reply(LEAK, finish_reason="abort"), "abort"),
    "a long call at the token limit": (Reply(calls=[("save", CUT)], finish_reason="length", pause=SLOW), "token limit"),
    "a long call as text at the limit": (Reply(AS_TEXT + CUT, finish_reason="length", pause=SLOW), "token limit"),
    "a long call whose stream ends": (Reply(calls=[("save", CUT)], ending="eof", pause=SLOW), "Retry the request"),
    "a long whole call, then an error": (
        Reply(calls=[("save", WHOLE)], ending="error", pause=SLOW),
        "scripted failure",
    ),
}
REPLIES = {question: reply for question, (reply, _) in (GOOD | BAD).items()}
EVERY_CLIENT = pytest.mark.parametrize(
    "client", [*CLIENTS, *(("AI SDK", api) for api in ("chat", "responses", "messages"))], ids=" on ".join
)


@dataclass
class Run:
    ran: list = field(default_factory=list)
    answer: str | None = None
    error: str | None = None
    showed_call: bool = False


class Tap(httpx2.AsyncHTTPTransport):
    """Keeps each response's body."""

    def __init__(self):
        super().__init__(verify=False)  # plain HTTP, and loading certificates is slow
        self.bodies = []

    async def handle_async_request(self, request):
        response = await super().handle_async_request(request)
        self.bodies.append(body := await response.aread())
        return httpx2.Response(response.status_code, headers=response.headers, content=body)


def reply_to(request):
    """A second try may have more after the question."""
    first, last = request["messages"][0], request["messages"][-1]
    return Reply("Saved.") if last["role"] == "tool" else REPLIES[first["content"].partition("\n")[0]]


@pytest.fixture(scope="module")
def upstream():
    server = ScriptedServer(reply_to)
    with server.listen() as server.url:
        yield server
    gc.collect()  # later, the frameworks' open clients would be collected where warnings are errors


@pytest.fixture(scope="module")
def url(upstream, tmp_path_factory):
    port, log = free_port(), tmp_path_factory.mktemp("proxy") / "log"
    serve = [
        sys.executable,
        "-m",
        "streamkit",
        "serve",
        "--for-agents",
        "--upstream",
        upstream.url,
        "--port",
        str(port),
    ]
    with running(serve, f"http://127.0.0.1:{port}/healthz", log):
        yield f"http://127.0.0.1:{port}/v1"


async def run_in_python(client, url, question, streamed=True):
    async def save(text: str = "") -> str:
        """Saves a text."""
        run.ran.append(text)
        return "Done."

    run, tap, api = Run(), Tap(), client[1]
    async with httpx2.AsyncClient(transport=tap, timeout=100) as http:
        try:
            run.answer = await CLIENTS[client](url, http, question, save, streamed)
        except Exception as error:
            run.error = str(error)
    run.showed_call = any(start in tap.bodies[0] for start in CALL_STARTS)
    if streamed and api != "chat":
        for body in tap.bodies:
            typed_events(api, body)
    return run


@pytest.fixture(scope="module")
def python_runs(url):
    """All at once, since the long calls take real time."""

    async def run_all():
        return await asyncio.gather(*(run_in_python(client, url, question) for client, question in keys))

    keys = [(client, question) for client in CLIENTS for question in REPLIES]
    return dict(zip(keys, asyncio.run(run_all()), strict=True))


@pytest.fixture(scope="module")
def node_runs(url, ai_sdk):
    printed = subprocess.check_output(["node", "run.js", url, "chat,responses,messages", *REPLIES], cwd=ai_sdk)
    return {(("AI SDK", api), question): Run(**fields) for api, question, fields in json.loads(printed)}


@pytest.fixture
def run(request, client, question):
    return request.getfixturevalue("python_runs" if client in CLIENTS else "node_runs")[client, question]


@EVERY_CLIENT
@pytest.mark.parametrize("question", GOOD)
def test_a_two_step_run(run, question):
    assert (run.error, run.ran, run.answer) == (None, GOOD[question][1], "Saved.")


@EVERY_CLIENT
@pytest.mark.parametrize("question", BAD)
def test_a_failure_in_mid_stream_is_reported_and_no_call_runs(run, question):
    assert (run.ran, run.answer, run.showed_call) == ([], None, "long" in question)
    assert BAD[question][1] in run.error


@pytest.mark.parametrize("client", [client for client in CLIENTS if client[1] != "chat"], ids=" on ".join)
def test_the_same_without_streaming_and_the_step_comes_back_as_it_was_written(client, url, upstream):
    failed = asyncio.run(run_in_python(client, url, "an abort after a leaked call", streamed=False))
    assert (failed.ran, "abort" in failed.error) == ([], True)
    for streamed in (False, True):
        run = asyncio.run(run_in_python(client, url, "a leaked call", streamed))
        assert (run.error, run.ran, run.answer) == (None, ["Lyon"], "Saved.")
        _, step, result = upstream.requests[-1]["messages"]
        assert (step["reasoning"], step["content"]) == ("I should save.", "One moment.")
        assert [call["id"] for call in step["tool_calls"]] == [result["tool_call_id"]]
        assert upstream.headers[-1]["authorization"] == "Bearer key"
