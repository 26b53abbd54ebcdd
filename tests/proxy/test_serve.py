"""`streamkit serve` as a real process, between real sockets."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import anyio
import httpx
import psutil
import pytest

from streamkit.asgi.messages import send_whole, until_disconnect
from streamkit.testing import Reply, ScriptedServer
from streamkit.testing.server import listening
from tests.support import CALL, REQUEST, payloads, sse

KEY = "sk-never-logged"
REPLIES = {
    "leak": Reply(CALL),
    "flowing": Reply("word " * 1000, pause=0.02),
    "slow": Reply("word " * 30, pause=0.02),
    "stalled": Reply("It is", ending="hang"),
    "not begun": Reply("Late.", wait=60),
    "dies": Reply("It is", ending="drop"),
}


class Upstream(ScriptedServer):
    def __init__(self):
        super().__init__(lambda body: REPLIES[body["model"]])
        self.flooded = self.floods = 0

    async def __call__(self, scope, receive, send):
        async def flood():
            await send({"type": "http.response.start", "status": 200})
            while True:
                await send({"type": "http.response.body", "body": sse("word " * 10_000)[1], "more_body": True})
                self.flooded += 50_000
                await anyio.sleep(0)

        if scope["type"] != "http":
            return
        if b"flood" in scope["query_string"]:
            self.floods += 1
            await until_disconnect(receive, flood)
            self.floods -= 1
        elif (asked := dict(scope["headers"])).get(b"x-status"):
            headers = [(b"location", asked.get(b"x-location", b"")), (b"content-length", asked.get(b"x-length", b"0"))]
            headers.append((b"connection", b"close"))  # uvicorn cannot end a 304 that has a length
            await send({"type": "http.response.start", "status": int(asked[b"x-status"]), "headers": headers})
            await send({"type": "http.response.body", "more_body": b"x-length" in asked})
        elif "echo" in scope["path"]:
            headers = {name.decode(): value.decode() for name, value in scope["headers"]}
            target = f"{scope['raw_path'].decode()}?{scope['query_string'].decode()}"
            await send_whole(send, 307, [(b"location", b"/elsewhere")], json.dumps([target, headers]).encode())
        else:
            await super().__call__(scope, receive, send)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


@contextmanager
def serving(*options, log=subprocess.DEVNULL, **environment):
    port = free_port()
    command = [sys.executable, "-m", "streamkit", "serve", "--port", str(port), *options]
    with subprocess.Popen(command, stderr=log, env=os.environ | environment) as process:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers={"authorization": f"Bearer {KEY}"}) as client:

            def is_up():
                assert process.poll() is None
                with socket.socket() as probe:
                    return probe.connect_ex(("127.0.0.1", port)) == 0

            try:
                wait_for(is_up, 30)
                assert client.get("/healthz", timeout=30).text == "ok\n"
                client.process = process
                yield client
            finally:
                process.terminate()


@pytest.fixture(scope="module")
def upstream():
    with listening(server := Upstream()) as server.address:
        yield server


@pytest.fixture(scope="module")
def proxy(upstream, tmp_path_factory):
    log = tmp_path_factory.mktemp("proxy") / "log"
    with (
        log.open("w") as file,
        serving("--upstream", f"{upstream.address}/base/v1", "--idle-timeout", "2", log=file) as client,
    ):
        client.log = log
        yield client


def chat(client, model, **body):
    return client.post("/v1/chat/completions", json=REQUEST | {"model": model} | body)


def raw(client, method, target, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=10)
    connection.request(method, target, body, {name.replace("_", "-"): value for name, value in headers.items()})
    return closing(connection)


def metric(client, line):
    return sum(float(row.split()[-1]) for row in client.get("/metrics").text.splitlines() if row.startswith(line))


def test_it_listens_on_loopback_only(proxy):
    listeners = [c for c in psutil.Process(proxy.process.pid).net_connections() if c.status == psutil.CONN_LISTEN]
    assert [listener.laddr.ip for listener in listeners] == ["127.0.0.1"]


def test_the_key_is_passed_on_and_not_logged(proxy, upstream):
    assert b'"tool_calls"' in proxy.post(f"/v1/chat/completions?key={KEY}", json=REQUEST | {"model": "leak"}).content
    assert upstream.headers[-1]["authorization"] == f"Bearer {KEY}"
    assert "text_call" in proxy.log.read_text()
    assert KEY not in proxy.log.read_text()


def test_it_reaches_only_its_upstream(proxy, upstream):
    with (other := ScriptedServer("No.")).listen() as url:
        authority = url.removeprefix("http://").removesuffix("/v1")
        for target in (f"//{authority}/echo", f"/@{authority}/echo", f"http://{authority}/v1/echo", "/echo%2Fa?b=%20"):
            with raw(proxy, "GET", target, host=authority, x_forwarded_host=authority) as connection:
                response = connection.getresponse()
                arrived_at, headers = json.load(response)
            assert (response.status, headers["host"]) == (307, upstream.address.removeprefix("http://"))
            assert arrived_at.startswith("/base/v1/")
        assert arrived_at == "/base/v1/echo%2Fa?b=%20"
        assert not other.requests


def test_a_redirect_leads_back_to_the_proxy(proxy, upstream):
    headers = {"x-status": "307", "x-location": f"{upstream.address}/base/v1/chat/completions"}
    response = proxy.post("/v1/chat/completions/", json=REQUEST, headers=headers)
    assert (response.status_code, response.headers["location"]) == (307, "/v1/chat/completions")


def test_a_304_ends_without_the_body_that_it_describes(proxy):
    response = proxy.get("/v1/models", headers={"x-status": "304", "x-length": "12"})
    assert (response.status_code, response.headers.get("content-length")) == (304, None)


@pytest.mark.parametrize("target", ["/v1/../echo", "/v1/%2e%2e/echo", "/v1/..%2fecho", "/v1/..\\echo"])
def test_no_path_leaves_the_upstreams_base(proxy, target):
    with raw(proxy, "GET", target) as connection:
        assert connection.getresponse().status == 400


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/embeddings"])
def test_a_huge_body_is_refused_before_it_is_read(proxy, path):
    with raw(proxy, "POST", path, content_length=str(64 * 2**20 + 1)) as connection:
        assert connection.getresponse().status == 413


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("phase", ["flowing", "stalled", "not begun"])
def test_a_client_that_leaves_closes_the_upstream_within_a_second(proxy, upstream, phase, stream):
    if (phase, stream) == ("flowing", False):
        phase = "not begun"  # a whole response has no such phase
    with raw(proxy, "POST", "/v1/chat/completions", json.dumps(REQUEST | {"model": phase, "stream": stream})):
        wait_for(lambda: upstream.open_responses, 5)
        time.sleep(0.1)
    wait_for(lambda: not upstream.open_responses, 1)


def test_so_does_one_that_leaves_an_upstream_that_never_pauses():
    upstream = Upstream()
    with listening(upstream) as address, serving("--upstream", f"{address}/v1", "--drain-seconds", "0") as proxy:
        for _ in range(3):
            with raw(proxy, "POST", "/v1/chat/completions?flood", json.dumps(REQUEST)) as connection:
                with connection.getresponse() as response:
                    time.sleep(0.3)
                    response.read(8_000_000)
            wait_for(lambda: not upstream.floods, 1)


def test_a_slow_reader_holds_the_upstream_back(proxy, upstream):
    with raw(proxy, "POST", "/v1/chat/completions?flood", json.dumps(REQUEST)) as connection:
        response, counts = connection.getresponse(), [0]

        def has_stopped():
            time.sleep(0.3)
            counts.append(upstream.flooded)
            return counts[-1] == counts[-2]

        wait_for(has_stopped, 10)
        assert counts[-1] < 40_000_000  # the sockets' buffers
        time.sleep(2.2)  # a reader that is slow is no stall
        assert b"error" not in response.read(counts[-1] + 1_000_000)
        response.close()


def test_an_upstream_that_hangs_or_dies_gives_the_error_and_the_next_request_works(proxy):
    late = chat(proxy, "not begun")
    assert (late.status_code, late.json()["error"]["type"]) == (504, "stalled")
    assert payloads(chat(proxy, "dies").content)[-1]["error"]["type"] == "incomplete"
    assert chat(proxy, "leak").status_code == 200
    assert "Traceback" not in proxy.log.read_text()


def test_an_upstream_that_is_down_is_a_502_until_it_is_back():
    port = free_port()
    with serving(STREAMKIT_UPSTREAM=f"http://127.0.0.1:{port}/v1") as client:
        for response in (chat(client, "leak"), client.get("/v1/models")):
            assert (response.status_code, response.json()["error"]["type"]) == (502, "incomplete")
            assert response.headers["x-request-id"]
        with ScriptedServer("Back.").listen(port):
            assert b"Back" in chat(client, "leak").content


def test_workers_share_their_metrics_and_sigterm_lets_streams_end(upstream):
    with serving("--upstream", upstream.address, "--workers", "2") as client:
        for model in ("leak", "leak", "leak", "dies"):
            client.post("/v1/chat/completions", json=REQUEST | {"model": model}, headers={"connection": "close"})
        assert metric(client, 'streamkit_model_first_token_seconds_count{model="leak"}') == 3
        assert metric(client, 'streamkit_responses_with_notice_total{kind="text_call",model="leak"}') == 3
        assert metric(client, 'streamkit_responses_with_error_total{kind="incomplete",model="dies"}') == 1
        assert metric(client, 'streamkit_responses_total{model="leak",outcome="mended"}') == 3
        with client.stream("POST", "/v1/chat/completions", json=REQUEST | {"model": "slow"}) as response:
            client.process.send_signal(signal.SIGTERM)
            assert payloads(response.read())[-1]["choices"][0]["finish_reason"] == "stop"
        assert client.process.wait(10) == 0


def test_a_stream_that_outlasts_the_drain_is_told_why_it_ends_and_logged_as_failed(upstream, tmp_path):
    options = ["--upstream", upstream.address, "--drain-seconds", "0", "--log-format", "json"]
    with (tmp_path / "log").open("w") as log, serving(*options, log=log) as client:
        with client.stream("POST", "/v1/chat/completions", json=REQUEST | {"model": "flowing"}) as response:
            client.process.send_signal(signal.SIGTERM)
            error = payloads(response.read())[-1]["error"]
    assert (error["type"], "shut down" in error["message"]) == ("incomplete", True)
    assert "failed" in [json.loads(line).get("outcome") for line in (tmp_path / "log").read_text().splitlines()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--upstream", "localhost:8000"], "must be a base URL"),
        (["--upstream", "http://me:pass@127.0.0.1/v1"], "no credentials"),
        (["--upstream", "http://127.0.0.1/v1", "--stage", "os:sep"], "is not a stage"),
        (["--upstream", "http://127.0.0.1/v1", "--upstream", "http://127.0.0.1/v2"], "given twice"),
    ],
)
def test_bad_options_end_it_at_once(options, message):
    result = subprocess.run([sys.executable, "-m", "streamkit", "serve", *options], capture_output=True, text=True)
    assert result.returncode == 2
    assert message in result.stderr


def test_an_upstream_that_does_not_read_a_large_body_is_a_stall():
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        with serving("--upstream", f"http://127.0.0.1:{frozen.getsockname()[1]}", "--idle-timeout", "0.5") as client:
            assert chat(client, "m", padding="x" * 20_000_000).status_code == 504


OWN_STAGES = """
import logging, warnings, prometheus_client, streamkit
FINISHES = prometheus_client.Counter("own_finishes", "")

def lone(event):
    return event

def noisy(event):
    if isinstance(event, streamkit.Finish):
        FINISHES.inc()
        logging.getLogger("own").info("Two\\nlines.")
        warnings.warn("Old.")
        1 / 0
    return event

PIPELINE = streamkit.Pipeline(lone)
"""


def test_every_line_is_json_and_those_of_a_request_have_its_id(upstream, tmp_path):
    (tmp_path / "own.py").write_text(OWN_STAGES)
    options = ["--log-format", "json", "--upstream", upstream.address]
    options += ["--pipeline", "own:PIPELINE", "--stage", "own:noisy"]
    with (tmp_path / "log").open("w") as file:
        with serving(*options, log=file, PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path])) as client:
            chat_id = chat(client, "leak", stream=False).headers["x-request-id"]
            other_id = client.post(f"/v1/embeddings?key={KEY}").headers["x-request-id"]
            assert metric(client, "own_finishes_total") == 1
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert lines[0]["message"] == "streamkit mends with Pipeline(lone, noisy)."
    assert any(line["logger"].startswith("uvicorn") for line in lines)
    own, warning, failure, crash = (line for line in lines if line.get("request_id") == chat_id)
    assert (own["message"], own["model"], warning["logger"]) == ("Two\nlines.", "leak", "py.warnings")
    assert ("ZeroDivisionError" in crash["exception"], failure["kind"]) == (True, "stage")
    assert [line["status"] for line in lines if line.get("request_id") == other_id] == [404]
    assert KEY not in str(lines)
