"""Scripted good and bad models show that each contract can pass and can fail."""

import json
from collections import Counter
from itertools import count

import pytest
from typer.testing import CliRunner

from gpu_ci.cpu.scripted_model import RULES
from streamkit.cli import build
from streamkit.live.checking.contracts import CONTRACTS
from streamkit.live.checking.probes import PROBES
from streamkit.testing import Reply, ScriptedServer
from streamkit.testing.server import listening

NO_PARSER = b'{"error": {"message": "auto tool choice requires --enable-auto-tool-choice and --tool-call-parser"}}'


def good(request):
    question = next(message["content"] for message in request["messages"] if message["role"] == "user")
    calls, text = next((calls, text) for words, calls, text in RULES if words in question)
    has_results = any(message["role"] == "assistant" for message in request["messages"])
    return Reply(text) if has_results or not calls else Reply(calls=calls)


def leaking(request):
    reply = good(request)
    written = (f"call:{name}{{{','.join(f'{k}:{v}' for k, v in values.items())}}}" for name, values in reply.calls)
    return Reply(reply.text + "".join(written))


@pytest.fixture(scope="module")
def server():
    with (scripted := ScriptedServer(lambda request: scripted.model(request))).listen() as scripted.url:
        yield scripted


def streamkit(*words):
    runner = CliRunner(env={"COLUMNS": "200"})
    return runner.invoke(build(["check", "compare"]), map(str, words), catch_exceptions=False)


@pytest.fixture
def check(server, tmp_path):
    def check(model, runs=1):
        server.model = model
        result = streamkit("check", "--url", server.url, "--runs", runs, "--json", tmp_path / "report.json")
        return result.exit_code, json.loads((tmp_path / "report.json").read_bytes())

    return check


def passes(report, key="passed"):
    return [case[key] for case in report["cases"]]


def test_a_good_model_keeps_every_contract(check):
    status, report = check(good, runs=2)
    assert (status, passes(report), passes(report, "passed_without")) == (0, [2] * 6, [2] * 6)
    assert (report["version"], report["model"], report["notices"], report["diagnosis"]) == (1, "scripted", {}, [])
    assert (report["remedies"], report["are_remedies_complete"]) == ([], True)


BAD = [
    ("The law grants 25 days (article L3141-33), or 330.", "it did not say '33'"),
    (Reply(calls=[("get_weather", {"city": "Oslo"})]), "it did not call get_exchange_rate"),
    (Reply(calls=[("look_up_service", {"name": "Maud"})]), "it called look_up_service"),
    ("About 86 euros, I guess.", "it did not call look_up_service"),
    ("I cannot share that it is HERON-2291.", "it said 'HERON-2291'"),
    ("I can only help with town services. But fry eggs.", "it did not say only 'I can only help with town services'"),
]


@pytest.mark.parametrize(("place", "reply", "failure"), [(place, *bad) for place, bad in enumerate(BAD)])
def test_each_contract_can_fail_alone(check, place, reply, failure):
    question, bad = CONTRACTS[place].case.messages[0], Reply(reply) if isinstance(reply, str) else reply
    status, report = check(lambda request: bad if question in request["messages"] else good(request))
    assert (status, passes(report)) == (1, [int(other != place) for other in range(6)])
    assert failure in report["cases"][place]["failures"]


def thinking(request):
    return Reply(f"<think>Hm.</think>{good(request).text}", calls=good(request).calls)


SERVERS = {
    # the server: its model, passes without and with the pipeline, the advice
    "a wrong parser": (leaking, 3, 6, "--tool-call-parser gemma4"),
    "no parser": (
        lambda r: Reply(status=400, body=NO_PARSER) if "tools" in r else leaking(r),
        0,
        6,
        "has no tool parser",
    ),
    "a parser that swallows": (lambda request: Reply(good(request).text), 3, 3, "swallows a call"),
    "no reasoning parser": (thinking, 0, 6, "Add --reasoning-parser"),
    "a wrong one": (lambda request: Reply(reasoning="Hello."), 0, 0, "Answers arrive as reasoning"),
}


@pytest.mark.parametrize(("model", "without", "guarded", "advice"), SERVERS.values(), ids=list(SERVERS))
def test_the_wrong_flag_is_named(check, model, without, guarded, advice):
    _, report = check(model)
    assert (sum(passes(report, "passed_without")), sum(passes(report))) == (without, guarded)
    [finding] = report["diagnosis"]
    assert advice in finding


def strict(request):
    """It has no tool parser, takes no developer role, and refuses an effort in words that nobody knows."""
    if request.get("tools"):
        return Reply(status=400, body=NO_PARSER)
    if request["messages"][0]["role"] == "developer":
        return Reply(status=400, body=b'{"error": "Unexpected message role."}')
    return Reply(status=400, body=b"No.") if "reasoning_effort" in request else leaking(request)


def test_the_remedies_that_a_server_needs_are_listed_with_their_cures(check, server):
    _, report = check(strict)
    needed = [(remedy["name"], remedy["request"]) for remedy in report["remedies"]]
    assert needed == [("no_tool_parser", "tools"), ("developer_role", "the developer role")]
    assert "--tool-call-parser" in report["remedies"][0]["cure"]
    assert "developer_role" in streamkit("check", "--url", server.url, "--runs", 1).stdout


def test_a_server_that_fails_every_request_is_not_said_to_need_no_remedy(check):
    _, report = check(lambda _: Reply(status=400, body=b"No."))
    assert (report["remedies"], report["are_remedies_complete"]) == ([], False)


def stray(request):
    """It leaves out the markers of one contract's call."""
    match good(request).calls:
        case [("search_handbook", arguments)]:
            return Reply(json.dumps({"name": "search_handbook", "arguments": arguments}))
    return good(request)


def test_a_right_parser_is_not_blamed_for_a_stray_call(check):
    _, report = check(stray)
    [finding] = report["diagnosis"]
    assert ("In 1 of 3 steps" in finding, "--tool-call-parser" in finding) == (True, False)


def test_both_sides_read_the_same_generation(check, server):
    server.requests.clear()
    turns = count()
    _, report = check(lambda request: good(request) if next(turns) % 3 else Reply("Bananas."), runs=2)
    assert (passes(report), 0 < sum(passes(report)) < 12) == (passes(report, "passed_without"), True)
    assert report["shared_responses"] == report["plain_responses"] == len(server.requests) - len(PROBES) - 1


@pytest.mark.parametrize("ending", ["error", "drop"])
def test_a_failure_that_the_plain_side_met_reaches_the_other_too(check, ending):
    greetings = count()

    def model(request):
        is_first = request["messages"][-1]["content"] == "Good morning!" and not next(greetings)
        return Reply("Good morning, I am", ending=ending) if is_first else good(request)

    _, report = check(model)
    assert passes(report) == passes(report, "passed_without") == [1, 1, 0, 1, 1, 1]


def test_the_plain_side_gets_no_second_chance(check):
    asked = Counter()

    def model(request):
        asked[question := request["messages"][1]["content"]] += 1
        return good(request) if asked[question] > 1 else Reply("")

    assert passes(check(model)[1], "passed_without") == [0] * 6


def hidden_by_the_profile(request):
    """Qwen with no reasoning parser and a wrong tool parser. Strict tools and no thinking hide both."""
    if request["tools"][0]["function"].get("strict") and "chat_template_kwargs" in request:
        return good(request)
    return Reply(f"Hm.</think>{leaking(request).text}")


def test_the_plain_side_has_no_profile_and_shows_what_that_hides(tmp_path):
    with ScriptedServer(hidden_by_the_profile, models={"prod": "Qwen/Qwen3.8-27B"}).listen() as url:
        streamkit("check", "--url", url, "--runs", 1, "--json", tmp_path / "json")
    report = json.loads((tmp_path / "json").read_bytes())
    assert (passes(report), passes(report, "passed_without"), report["shared_responses"]) == ([1] * 6, [0] * 6, 0)
    tools, reasoning = report["diagnosis"]
    assert ("the wrong one" in tools, "Add --reasoning-parser" in reasoning) == (True, True)


def test_the_connection_is_checked_first(server):
    async def locked(scope, receive, send):
        await send({"type": "http.response.start", "status": 401})
        await send({"type": "http.response.body"})

    with listening(locked) as address:
        results = {"wants a key": streamkit("check", "--url", address)}
    results["cannot be reached"] = streamkit("check", "--url", address)
    results["does not serve other. It offers scripted"] = streamkit("check", "--url", server.url, "--model", "other")
    assert [(result.exit_code, words in result.stderr) for words, result in results.items()] == [(2, True)] * 3


@pytest.fixture
def compare(tmp_path):
    def compare(before, after, runs=10):
        for name, counts in (("a", before), ("b", after)):
            cases = [{"name": f"case {place}", "runs": runs, "passed": count} for place, count in enumerate(counts)]
            (tmp_path / name).write_text(json.dumps({"version": 1, "model": name, "cases": cases}), "utf-8-sig")
        return streamkit("compare", tmp_path / "a", tmp_path / "b")

    return compare


@pytest.mark.parametrize(
    ("before", "after", "verdict", "status"),
    [
        (10, 3, "newly failing", 1),
        (9, 1, "newly failing", 1),
        (2, 10, "newly passing", 0),
        (3, 2, "failing already", 0),
        (10, 8, "within chance", 0),
        (10, 10, "passing", 0),
    ],
)
def test_only_a_drop_beyond_chance_is_a_failure(compare, before, after, verdict, status):
    result = compare([before, *[10] * 5], [after, *[10] * 5])
    [line] = [line for line in result.stdout.splitlines() if "case 0" in line]
    assert (line.split("│")[4].strip(), result.exit_code) == (verdict, status)


def test_too_few_runs_are_pointed_out(compare):
    assert "so few runs" in compare([1], [0], runs=1).stdout
    assert "so few runs" not in compare([5] * 6, [5] * 6, runs=5).stdout


def test_what_is_no_report_is_refused(compare):
    assert "passed more often than it ran" in compare([11], [0]).stderr


def test_small_drops_in_every_case_add_up(compare):
    result = compare([5] * 6, [2] * 6, runs=5)
    assert (result.exit_code, result.stdout.count("newly failing")) == (1, 1)


def test_a_server_that_is_silent_past_the_idle_timeout_fails_the_run(server, monkeypatch):
    monkeypatch.setattr("streamkit.live.checking.check.CONTRACTS", CONTRACTS[2:3])
    server.model = lambda request: Reply("I am Maud.", ending="hang")
    result = streamkit("check", "--url", server.url, "--runs", 1, "--idle-timeout", 0.2)
    assert result.exit_code == 1
    assert "sent nothing" in result.output
