import json
import socket
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from streamkit.cli import build
from streamkit.live.bench.prompts import PROMPTS
from streamkit.live.bench.readers import Timing
from streamkit.live.bench.results import Spread, spread, summarise
from streamkit.live.bench.waves import Bench, Turn, Wave
from streamkit.live.server import Server
from streamkit.testing import Reply, ScriptedServer
from streamkit.testing.server import listening
from tests.support import CALL, LYON, sse

ONCE = ("--requests", "1", "--concurrency", "1")
KEY = "sk-a-secret-key"
WORDS = Reply("Two words")


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Runs the command, and gives its result and its JSON."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STREAMKIT_API_KEY", KEY)

    def run(*options):
        result = CliRunner().invoke(build(["bench"]), ["bench", "--json", "b.json", *options], catch_exceptions=False)
        return result, json.loads(path.read_bytes()) if (path := tmp_path / "b.json").exists() else None

    return run


@pytest.fixture(scope="module")
def serve():
    """One listener, since each takes a while to stop."""
    servers = []

    async def app(scope, receive, send):
        if servers:
            await servers[-1](scope, receive, send)

    with listening(app) as address:

        def serve(*replies, **options):
            servers.append(ScriptedServer(*replies, **options))
            return servers[-1], ("--url", f"{address}/v1")

        yield serve


def model(prose=WORDS, call=WORDS):
    return lambda request: call if request["messages"][-1]["content"] == PROMPTS["call"] else prose


def test_the_built_in_server_gives_every_measure(bench, tmp_path):
    options = ("--requests", "2", "--concurrency", "2", "--concurrency", "1", "--max-tokens", "4", "--html", "b.html")
    result, report = bench(*options)
    assert (result.exit_code, report["version"], report["url"]) == (0, 1, None)
    rows = report["results"]
    assert [(r["concurrency"], r["way"]) for r in rows] == [(n, way) for n in (1, 2) for way in ("direct", "streamkit")]
    for row in rows:
        assert (row["requests"], row["failures"], row["tokens_are_estimated"]) == (4, {}, False)
        assert [row[f"{name}_ms"]["count"] for name in ("first_token", "between_tokens", "usable_call")] == [2, 6, 2]
        assert None not in row.values()
    html = (tmp_path / "b.html").read_text("utf-8")
    assert (html.count("<svg"), report["hardware"] in html, "scripted server" in html) == (8, True, True)


CALLS = {
    # the model's answer                                        usable: directly, through streamkit
    "a native call": (Reply(calls=[LYON]), [True, True]),
    "a call written as text": (Reply(CALL), [False, True]),
    "broken arguments": (Reply(calls=[("get_weather", "{'city': 'Lyon',}")]), [False, True]),
    "a call to another tool": (Reply(calls=[("send_mail", {})]), [False, False]),
    "no call": (WORDS, [False, False]),
}


@pytest.mark.parametrize(("answer", "usable"), CALLS.values(), ids=list(CALLS))
def test_only_a_usable_call_is_timed(bench, serve, answer, usable):
    result, report = bench(*serve(model(call=answer))[1], *ONCE)
    assert [row["usable_call_ms"] is not None for row in report["results"]] == usable
    assert (result.exit_code, "not observed" in result.output) == (0, not all(usable))


def test_the_listed_model_is_asked_with_the_key_which_no_report_holds(bench, serve):
    server, url = serve(model(call=Reply(body=f'{{"error": "No {KEY}"}}'.encode(), status=403)))
    result, report = bench(*url, *ONCE, "--max-tokens", "9")
    assert {(request["model"], request["max_tokens"]) for request in server.requests} == {("scripted", 9)}
    assert {headers["authorization"] for headers in server.headers} == {f"Bearer {KEY}"}
    assert "No [key]" in json.dumps(report)
    assert KEY not in json.dumps(report) + result.output


def test_what_the_model_wrote_is_escaped(bench, serve, tmp_path):
    bench(*serve("<b>bold</b>", models={"<i>": ""})[1], *ONCE, "--html", "b.html")
    html = (tmp_path / "b.html").read_text("utf-8")
    assert "&lt;b&gt;bold&lt;/b&gt;" in html
    assert ("<b>" in html, "<i>" in html) == (False, False)


@pytest.mark.parametrize("ending", ["error", "eof", "drop"])
def test_a_failed_stream_is_counted_and_not_timed(bench, serve, ending):
    result, report = bench(*serve(WORDS, replace(WORDS, ending=ending))[1], *ONCE)
    assert result.exit_code == 1
    assert [(sum(row["failures"].values()), row["first_token_ms"]) for row in report["results"]] == [(2, None)] * 2


def test_a_bench_fails_if_thinking_leaves_one_way_no_sample(bench, serve):
    result, report = bench(*serve(Reply(reasoning="Hm, hm", finish_reason="length"))[1], *ONCE)
    assert [row["first_token_ms"] is not None for row in report["results"]] == [True, False]
    assert (result.exit_code, "No prose was timed for: streamkit." in result.output) == (1, True)


def test_the_model_behind_an_alias_is_told_not_to_think(bench, serve):
    server, url = serve(WORDS, models={"prod": "Qwen/Qwen3.8-27B"})
    bench(*url, *ONCE)
    assert {request["chat_template_kwargs"]["enable_thinking"] for request in server.requests} == {False}


SWITCHES = {
    "Ollama has its own spelling": ("qwen3.8:27b", "ollama", {"reasoning_effort": "none"}),
    "a model that cannot think gets nothing": ("mistral-small3.2", "vllm", {}),
    "nor does one that may refuse to stop": ("gpt-oss-20b", "vllm", {}),
}


@pytest.mark.parametrize(("name", "provider", "fields"), SWITCHES.values(), ids=list(SWITCHES))
def test_the_switch_fits_the_model_and_the_server(name, provider, fields):
    assert Server("http://127.0.0.1/v1", name, provider=provider).without_thinking == fields


def test_a_proxy_is_timed_by_a_plain_client_beside_the_server(bench, serve):
    server, url = serve(model(call=Reply(CALL)))
    with (proxy := ScriptedServer(model(call=Reply(CALL)))).listen() as proxy_url:
        _, report = bench(*url, *ONCE, "--proxy", proxy_url)
    usable = {row["way"]: row["usable_call_ms"] is not None for row in report["results"]}
    assert usable == {"direct": False, "streamkit": True, "proxy": False}
    assert (report["proxy_url"], len(server.requests), len(proxy.requests)) == (proxy_url, 6, 3)


def test_compare_reads_two_reports(bench, serve, tmp_path):
    def compared(other):
        (tmp_path / "other.json").write_text(json.dumps(other))
        return CliRunner(env={"COLUMNS": "200"}).invoke(build(["bench", "compare"]), "compare b.json other.json")

    _, report = bench(*serve(WORDS)[1], *ONCE)
    faster = report["results"][0] | {"tokens_per_second": report["results"][0]["tokens_per_second"] * 1.5}
    result = compared(report | {"results": [faster], "max_tokens": 9})
    [line] = [line for line in result.output.splitlines() if "Tokens a second" in line]
    assert (result.exit_code, line.split("│")[4].strip()) == (0, "+50%")
    assert "token limit differs: 256 before, and 9 after" in result.output
    assert "Only the earlier run has 1 at once, streamkit." in result.output
    assert "no concurrency in common" in compared(report | {"results": [faster | {"concurrency": 2}]}).output
    assert "needs a later streamkit" in compared(report | {"version": 99}).output
    assert "only with another one" in compared({"model": "m", "cases": []}).output


def test_a_server_that_refuses_tools_is_timed_on_prose(bench, serve):
    result, report = bench(*serve(lambda request: Reply(status=400) if "tools" in request else WORDS)[1], *ONCE)
    assert [(row["first_token_ms"]["count"], row["usable_call_ms"]) for row in report["results"]] == [(1, None)] * 2
    assert "refused a request with tools" in result.output


def test_tokens_are_estimated_where_the_server_sends_no_usage(bench, serve):
    result, report = bench(*serve(Reply(body=sse("Two", " words")))[1], *ONCE)
    assert all(row["tokens_are_estimated"] and row["tokens_per_second"] for row in report["results"])
    assert "no usage" in result.output


BAD_INPUT = {
    "a refused key": (Reply(status=401), (), "401"),
    "a refused request": (Reply(status=400), (), "400"),
    "a web page": (Reply(body=b"<html>Log in</html>"), (), "no event stream"),
    "events that are no chunks": (Reply(body=b"data: [1]\n\n"), (), "not a chat completion"),
    "a file in a missing folder": (WORDS, ("--html", "missing/b.html"), "Cannot write missing"),
    "a folder for a file": (WORDS, ("--html", "."), "Cannot write ."),
    "a URL with no scheme": (WORDS, ("--url", "v1"), "base URL"),
    "a port that cannot be": (WORDS, ("--url", "http://127.0.0.1:99999/v1"), "base URL"),
    "no streams": (WORDS, ("--concurrency", "0"), "Invalid value"),
}


@pytest.mark.parametrize(("reply", "options", "message"), BAD_INPUT.values(), ids=list(BAD_INPUT))
def test_bad_input_exits_2_and_writes_nothing(bench, serve, reply, options, message):
    result, report = bench(*serve(reply)[1], *options)
    assert (result.exit_code, report) == (2, None)
    assert message in result.output


@pytest.mark.parametrize("options", [(), ("--model", "m")])
def test_no_server_exits_2(bench, options):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result, _ = bench("--url", f"http://127.0.0.1:{deaf.getsockname()[1]}/v1", *options)
    assert (result.exit_code, "cannot be reached" in result.output) == (2, True)


def test_several_models_need_a_choice(bench, serve):
    result, _ = bench(*serve(WORDS, models={"a": "a", "b": "b"})[1])
    assert (result.exit_code, "--model. The server offers a, b." in result.output) == (2, True)


def test_the_ways_take_turns_and_requests_fill_whole_waves():
    plan = Bench(Server("http://127.0.0.1/v1", "m"), 1).plan(3, [2, 2])
    assert [turn.way for turn in plan if turn.kind == "prose"] == ["direct", "streamkit", "streamkit", "direct"]


def test_the_figures_follow_from_the_timings():
    timings = [Timing(pieces=["a", "b"], times=[0.1, 0.3], tokens=5), Timing(times=[9], tokens=9, failure="Cut.")]
    prose = Wave(Turn(2, "prose", "direct"), timings, seconds=0.5, cpu_seconds=0.001)
    call = Wave(Turn(2, "call", "direct"), [Timing(call=0.4, tokens=7), Timing()], seconds=9, cpu_seconds=9)
    report = summarise(Bench(Server("http://me:secret@127.0.0.1/v1?key=secret", "m"), 1), [prose, call])
    [row] = report.results
    assert (row.first_token_ms.p99, row.between_tokens_ms.p99, row.usable_call_ms.p99) == (100, 200, 400)
    assert (row.tokens_per_second, row.cpu_us_per_token, row.failures) == (10, 200, {"Cut.": 1})
    assert report.url == "http://127.0.0.1/v1"


def test_percentiles_go_by_nearest_rank():
    assert spread(n / 1000 for n in range(200, 0, -1)) == Spread(200, 100, 190, 198)
    assert (spread([0.5]), spread([])) == (Spread(1, 500, 500, 500), None)
