import json
import sys

import anyio
import mcp
import pytest
from typer.testing import CliRunner

from streamkit.checks.evaluation.sets import read_set
from streamkit.cli import build
from streamkit.testing import Reply, ScriptedServer
from tests.support import ROOT

EXAMPLE = ROOT / "examples/evaluation"
AGENT = "examples.evaluation.travel:agent"
CSV = 'name,user,calls,says,max_steps\nboth,"Rain, or a café?",a|b,17,2\n'

CASE = {"name": "both", "user": "Rain, or a café?", "calls": ["a", "b"]}
ASKED = {"role": "User ", "content": CASE["user"]}
SHEET = "sep=;\nMy set;;\nName;USER;Calls;Says;Max steps;\n;;\nboth;Rain, or a café?;a | b;17;2;\n"

SAVED_AS = {
    "JSON Lines": json.dumps(CASE | {"says": 17, "max_steps": 2}).encode() + b"\r\n\r\n",
    "a role in capitals": json.dumps(CASE | {"user": None, "messages": [ASKED], "says": 17, "max_steps": 2}).encode(),
    "a BOM and CRLF": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "tabs": "name\tuser\tcalls\tsays\tmax_steps\nboth\tRain, or a café?\ta|b\t17\t2".encode(),
    "semicolons, a title and empty rows": SHEET.encode(),
}


@pytest.mark.parametrize("data", SAVED_AS.values(), ids=list(SAVED_AS))
def test_a_set_reads_the_same_however_it_was_saved(data, tmp_path):
    (tmp_path / "set").write_bytes(data)
    [case] = read_set(tmp_path / "set")
    assert case.messages == [{"role": "user", "content": "Rain, or a café?"}]
    assert (case.name, case.calls, case.says, case.max_steps) == ("both", ("a", "b"), ("17",), 2)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"user,says\nRain, or sun?,17", "line 2: a cell has no heading"),
        (b"user,say\n\nRain?,17", "line 3: 'say' is no field"),
        (b'user\n"Rain?\nSun?', "line 2: unexpected end"),
        (CSV.encode("cp1252"), "line 2: the text is not UTF-8"),
        (CSV.encode("utf-16"), "line 1: the text is not UTF-8"),
        (b"question,says\nRain?,17", "line 1: .* a heading row that has `user`"),
        (b'{"user": "a", "User": "b"}', "line 1: two fields are named user"),
        (b'{"user": "a"}\n{"user": "b",}', "line 2: that is not JSON"),
        (b'{"messages": [{"role": "human", "content": "a"}]}', "line 1: 'human' is no role"),
        (b"user,max_steps\na,many", "line 2: Expected `int"),
        (b"name,user\na,b\na,c", "line 3: another case is named"),
    ],
)
def test_a_doubtful_set_names_the_line_and_the_cause(data, message, tmp_path):
    (tmp_path / "set").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        read_set(tmp_path / "set")


def model(request):
    """`eager` takes the added line too far, and calls both tools whatever it is asked."""
    messages = request["messages"]
    question = next(message["content"] for message in messages if message["role"] == "user")
    together = "one step" in messages[0]["content"]
    is_eager = together and request["model"] == "eager"
    names = [name for name in ("get_weather", "find_train") if name.split("_")[1] in question or is_eager]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    calls = [(name, {"city": "Oslo"}) for name in names[len(results) :]]
    return Reply(calls=calls if together else calls[:1]) if calls else Reply(" ".join(results) or "Goodbye.")


@pytest.fixture(scope="module")
def server():
    with (scripted := ScriptedServer(model, models={"calm": "", "eager": ""})).listen() as scripted.url:
        yield scripted


def streamkit(*words):
    app = build(["eval", "compare", "cases"])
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


def test_compare_reads_two_models_reports(server, tmp_path):
    for name in ("calm", "eager"):
        evaluate(server, "--model", name, "--prompt", EXAMPLE / "together.txt", "--runs", 2, "--json", tmp_path / name)
    assert streamkit("compare", tmp_path / "calm", tmp_path / "eager").exit_code == 1


def test_a_budget_cuts_it_short_and_what_has_ended_is_kept(server, tmp_path):
    result = evaluate(server, "--model", "calm", "--tokens", 700, "--json", tmp_path / "report.json")
    [variant] = json.loads((tmp_path / "report.json").read_bytes())["variants"]
    assert (result.exit_code, 0 < variant["runs"] == variant["passed"] < 24) == (1, True)


def test_a_misspelt_tool_is_refused_before_any_run(server, tmp_path):
    (tmp_path / "set").write_text("user,never_calls\nHi.,get_wether")
    assert "names the tool 'get_wether'" in evaluate(server, "--model", "calm", cases=tmp_path / "set").stderr


def test_saved_exchanges_become_a_set(tmp_path):
    (tmp_path / "set").write_text(streamkit("cases", ROOT / "streamkit/cli/recordings").stdout)
    cases = read_set(tmp_path / "set")
    assert [case.calls for case in cases] == [("search",), ("get_weather",), (), ("get_weather",)]
    assert {case.messages[-1]["role"] for case in cases} == {"user"}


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
            while (result := await call("read_result", **started))["status"] != "done":
                await anyio.sleep(0.05)
            return result["report"]

        assert (await call("list_sets"))["sets"] == [offered["set_name"]]
        [variant] = (await report_of(await call("start_eval", **offered, model="calm", runs=1)))["variants"]
        assert variant["passed"] == 8
        # Even a name that looks like a provider's goes to the named server.
        checked = await report_of(await call("start_check", server=server.url, model="lmstudio:calm", runs=1))
        assert ([case["runs"] for case in checked["cases"]], server.requests[-1]["model"]) == ([1] * 6, "lmstudio:calm")
        for other in ({"set_name": str(ROOT / "README.md")}, {"agent": "os:getcwd"}, {"server": f"{server.url}/other"}):
            assert "There is no such" in await call("start_eval", **offered | other, model="calm")
