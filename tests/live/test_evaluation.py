import json
import signal
import subprocess
import sys
from functools import partial

import anyio
import httpx
import mcp
import pytest
from typer.testing import CliRunner

from examples.evaluation import travel
from streamkit import Agent, Budget, Client
from streamkit.cli import build, servers
from streamkit.cli import eval as command
from streamkit.live.mcp_server import build_server
from streamkit.live.server import Server
from streamkit.testing import Reply, ScriptedServer
from tests.support import ROOT

EXAMPLE = ROOT / "examples/evaluation"
AGENT = "examples.evaluation.travel:agent"


def model(request):
    """`eager` takes the added line too far, and calls both tools whatever it is asked."""
    messages = request["messages"]
    question = next(message["content"] for message in messages if message["role"] == "user")
    if request["model"] == "flaky" and ("Lyon" in question or "Nice" in question):
        return Reply(status=400) if "Lyon" in question else Reply("Nice, Nice, Nice", finish_reason="repetition")
    together = "one step" in messages[0]["content"]
    is_eager = together and request["model"] == "eager"
    names = [name for name in ("get_weather", "find_train") if name.split("_")[1] in question or is_eager]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    calls = [(name, {"city": "Oslo"}) for name in names[len(results) :]]
    return Reply(calls=calls if together else calls[:1]) if calls else Reply(" ".join(results) or "Goodbye.")


@pytest.fixture(scope="module")
def server():
    with (scripted := ScriptedServer(model, models={"calm": "", "eager": "", "flaky": ""})).listen() as scripted.url:
        yield scripted


def streamkit(*words):
    app = build(["eval", "compare", "mcp"])
    return CliRunner(env={"COLUMNS": "200"}).invoke(app, map(str, words), catch_exceptions=False)


def evaluate(server, *options, cases=EXAMPLE / "travel.csv"):
    return streamkit("eval", cases, "--agent", AGENT, "--url", server.url, *options)


def test_a_line_that_helps_one_model_can_harm_another(server, tmp_path):
    prompts = ["--prompt", EXAMPLE / "plain.txt", "--prompt", EXAMPLE / "together.txt"]
    files = ["--json", tmp_path / "report.json", "--html", tmp_path / "report.html"]
    result = evaluate(server, "--model", "calm", "--model", "eager", *prompts, "--runs", 2, *files)
    variants = json.loads((tmp_path / "report.json").read_bytes())["variants"]
    assert [each["passed"] for each in variants] == [16, 16, 16, 6]
    assert [each["round_trips"] for each in variants] == [2.25, 1.875, 2.25, 2]
    assert (variants[3]["tools"], variants[3]["dollars"]) == ({"get_weather": 16, "find_train": 16}, None)
    assert variants[0]["interval"] == pytest.approx([0.8064, 1], abs=1e-4)
    assert result.exit_code == 0
    assert "1.00 (+0.38)" in result.stdout
    assert "it called find_train" in (tmp_path / "report.html").read_text()


def test_each_failed_run_keeps_its_transcript(server, tmp_path):
    (tmp_path / "set").write_text("user,says\nThe weather?,<b>snow\nBye.,Goodbye\nTo Nice?,")
    files = ["--json", tmp_path / "json", "--html", tmp_path / "html"]
    evaluate(server, "--model", "flaky", "--prompt", EXAMPLE / "plain.txt", "--runs", 2, *files, cases=tmp_path / "set")
    wrong, right, broken = (case["failed_runs"] for case in json.loads((tmp_path / "json").read_bytes())["cases"])
    assert (len(wrong), right, wrong[0]["failures"]) == (2, [], ["it did not say '<b>snow'"])
    assert [message["role"] for message in wrong[0]["messages"]] == ["system", "user", "assistant", "tool", "assistant"]
    assert (broken[0]["messages"][-1]["content"], bool(broken[0]["error"])) == ("Nice, Nice, Nice", True)
    html = (tmp_path / "html").read_text()
    assert (html.count("<details>"), html.count("<dt>assistant calls</dt><dd>get_weather {"), "<b>" in html) == (
        4,
        2,
        False,
    )


def test_compare_reads_two_models_reports(server, tmp_path):
    for name in ("calm", "eager"):
        evaluate(server, "--model", name, "--prompt", EXAMPLE / "together.txt", "--runs", 2, "--json", tmp_path / name)
    assert streamkit("compare", tmp_path / "calm", tmp_path / "eager").exit_code == 1


def test_a_budget_cuts_it_short_and_what_has_ended_is_kept(server, tmp_path):
    result = evaluate(server, "--model", "calm", "--tokens", 700, "--json", tmp_path / "report.json")
    [variant] = json.loads((tmp_path / "report.json").read_bytes())["variants"]
    assert (result.exit_code, 0 < variant["runs"] == variant["passed"] < 24) == (1, True)
    assert "The budget in tokens is spent. Raise --tokens." in result.stdout


def test_a_misspelt_tool_is_refused_before_any_run(server, tmp_path):
    (tmp_path / "set").write_text("user,never_calls\nHi.,get_wether")
    assert "names the tool 'get_wether'" in evaluate(server, "--model", "calm", cases=tmp_path / "set").stderr


def test_no_input_is_written_over(server, tmp_path):
    (tmp_path / "set").write_text("user\nHi.")
    result = evaluate(server, "--model", "calm", "--json", tmp_path / "." / "set", cases=tmp_path / "set")
    assert ("written over" in result.stderr, (tmp_path / "set").read_text()) == (True, "user\nHi.")


def test_runs_that_the_server_fails_are_not_held_against_the_model(server, tmp_path):
    result = evaluate(server, "--model", "flaky", "--runs", 1, "--json", tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_bytes())
    assert (result.exit_code, report["variants"][0]["passed"], report["variants"][0]["runs"]) == (1, 6, 7)
    assert report["shortfall"] == ["flaky: The server failed 1 of 8 runs, which do not count. Look in its log."]
    evaluate(server, "--model", "calm", "--runs", 1, "--json", tmp_path / "before.json")
    compared = streamkit("compare", tmp_path / "before.json", tmp_path / "report.json")
    assert (compared.exit_code, compared.stdout.count("not run"), "failed 1 of 8" in compared.stdout) == (2, 1, True)


def test_no_shift_is_shown_between_models_that_met_different_cases(server, tmp_path):
    (tmp_path / "set").write_text("user\nThe weather in Lyon?\nA train to Nice?")
    result = evaluate(server, "--model", "calm", "--model", "flaky", "--runs", 1, cases=tmp_path / "set")
    [summary, calls] = [line.split("│")[1:-1] for line in result.stdout.splitlines() if "│ flaky  " in line]
    assert (summary[3].strip(), [cell.strip() for cell in calls]) == ("1.0", ["flaky", "0.00", "0.00"])


STUCK = """
import os, signal, time, streamkit
def get_weather(city: str):
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(30)
agent = lambda client: streamkit.Agent(client, [get_weather])
"""


def test_a_stuck_tool_does_not_hold_the_report_back(server, tmp_path):
    (tmp_path / "stuck.py").write_text(STUCK)
    (tmp_path / "set").write_text("user\nHi.\nThe weather?")
    words = f"eval set --agent stuck:agent --url {server.url} --model calm --concurrency 1 --json report.json".split()
    with subprocess.Popen([sys.executable, "-m", "streamkit", *words], cwd=tmp_path, stdout=subprocess.PIPE) as command:
        assert any(b"A tool is still running" in line for line in command.stdout)
        command.send_signal(signal.SIGINT)
    assert command.returncode == -signal.SIGINT
    assert json.loads((tmp_path / "report.json").read_bytes())["variants"][0]["passed"] == 1


def stopping_at_nice(client, stop):
    def pick_tools(messages):
        if "Nice" in messages[0]["content"]:
            stop()
        return ["get_weather", "find_train"]

    return Agent(client, [travel.get_weather, travel.find_train], pick_tools=pick_tools)


STOPS = {
    "Ctrl-C": (lambda: signal.raise_signal(signal.SIGINT), "It was interrupted."),
    "SIGTERM": (lambda: signal.raise_signal(signal.SIGTERM), "It was interrupted."),
    "an exception": (lambda: 1 / 0, "The case 'train to Nice' raised ZeroDivisionError: division by zero"),
    "an exit": (lambda: sys.exit(3), "The case 'train to Nice' raised SystemExit: 3"),
}


@pytest.fixture
def keyboard():
    """A shell's background job ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("keyboard")
@pytest.mark.parametrize(("stop", "cause"), STOPS.values(), ids=list(STOPS))
def test_what_has_ended_is_kept_with_the_cause_of_the_stop(server, stop, cause, tmp_path):
    command = f"{__name__}:STOPPING", "--concurrency", 1, "--json", tmp_path / "json", "--html", tmp_path / "html"
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(globals(), "STOPPING", partial(stopping_at_nice, stop=stop))
        result = evaluate(server, "--model", "calm", "--agent", *command)
    report = json.loads((tmp_path / "json").read_bytes())
    assert (result.exit_code, report["variants"][0]["passed"]) == (1, 5)
    assert report["shortfall"] == [f"It stopped after 5 of 24 runs. {cause}"]
    assert "It stopped after 5" in (tmp_path / "html").read_text()


def test_an_earlier_report_outlives_a_run_that_measured_nothing(server, tmp_path):
    (tmp_path / "json").write_text("earlier")
    result = evaluate(server, "--model", "calm", "--dollars", 1, "--json", tmp_path / "json")
    assert (result.exit_code, (tmp_path / "json").read_text()) == (1, "earlier")
    assert ("price is not known" in result.stdout, "was not written" in result.stdout) == (True, True)


@pytest.mark.parametrize(
    ("agent", "cause"),
    [("anyio:sleep", "must not be async"), ("os:getcwd", "raised TypeError"), ("os:path", "not module")],
)
def test_what_is_no_agent_is_refused_at_the_start(server, agent, cause):
    assert cause in evaluate(server, "--model", "calm", "--agent", agent).stderr
    assert cause in streamkit("mcp", "--agent", agent, "--server", server.url).stderr


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_the_mcp_server_with_the_real_client(server):
    offered = {"set_name": str(EXAMPLE / "travel.csv"), "agent": AGENT, "server": server.url}
    words = ["-m", "streamkit", "mcp", "--set", offered["set_name"], "--agent", AGENT, "--server", server.url]
    async with mcp.Client(mcp.StdioServerParameters(command=sys.executable, args=words, cwd=ROOT)) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            return result.content[0].text if result.is_error else json.loads(result.content[0].text)

        async def report_of(started):
            while (result := await call("read_result", **started))["status"] == "running":
                await anyio.sleep(0.05)
            assert result["status"] == "done"
            return result["report"]

        assert (await call("list_sets"))["sets"] == [offered["set_name"]]
        [variant] = (await report_of(await call("start_eval", **offered, model="calm", runs=1)))["variants"]
        assert variant["passed"] == 8
        # Even a name that looks like a provider's goes to the named server.
        checked = await report_of(await call("start_check", server=server.url, model="lmstudio:calm", runs=1))
        assert ([case["runs"] for case in checked["cases"]], server.requests[-1]["model"]) == ([1] * 6, "lmstudio:calm")
        for other in ({"set_name": str(ROOT / "README.md")}, {"agent": "os:getcwd"}, {"server": f"{server.url}/other"}):
            assert "There is no such" in await call("start_eval", **offered | other, model="calm")


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_job_that_breaks_outside_its_runs_is_not_done(server, monkeypatch):
    async def refuse(client):
        raise OSError("No files are left.")

    monkeypatch.setattr(Client, "__aenter__", refuse)
    async with mcp.Client(build_server({}, {}, {"own": ("vllm", {"base_url": server.url})}, Budget())) as client:
        await client.call_tool("start_check", {"server": "own", "model": "calm"})
        await anyio.wait_all_tasks_blocked()
        result = await client.call_tool("read_result", {"job": 1})
    assert (result.is_error, "No files are left." in result.content[0].text) == (True, True)


PLACES = {
    # rule: the models, those that are at --url, and how many warnings there are
    "a local server that is named is at the URL": (["ollama:qwen3"], ["ollama:qwen3"], 0),
    "a hosted provider never is": (["ollama:qwen3", "openai:gpt-5"], ["ollama:qwen3"], 0),
    "a bare name has the URL to itself": (["calm", "ollama:qwen3"], ["calm"], 1),
    "two local servers cannot share it": (["ollama:qwen3", "vllm:calm"], [], 2),
    "a URL that nothing uses is named": (["openai:gpt-5"], [], 1),
}


@pytest.mark.parametrize(("models", "at_url", "warnings"), PLACES.values(), ids=list(PLACES))
def test_which_models_are_at_the_url(models, at_url, warnings, monkeypatch):
    url, warned = "http://gpu.invalid/v1", []
    monkeypatch.setattr(servers, "connect", Server)
    monkeypatch.setattr(command, "Client", lambda name, base_url=None, **_: base_url)
    monkeypatch.setattr(command, "warn", warned.extend)
    urls = command._clients(models, url, 10)
    assert ([name for name in models if urls[name] == url], len(warned)) == (at_url, warnings)


def test_a_query_in_the_url_goes_after_the_path():
    options = Server("http://gpu.invalid/v1?version=1", "m").http_options()
    with httpx.Client(**options) as client:
        assert client.build_request("POST", "chat/completions").url.raw_path == b"/v1/chat/completions?version=1"
