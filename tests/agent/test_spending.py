"""Budgets, saved runs, the context's size and the prompt cache."""

import asyncio
import itertools
import json
import subprocess
import sys
from decimal import Decimal

import anyio
import pytest

from streamkit import Agent, Attachment, Budget, Client, Ledger, Notice, Price, StreamError, tool
from streamkit.jsontext import dump_bytes
from streamkit.spending.estimates import tokens_in
from streamkit.testing import Reply, ScriptedServer
from streamkit.testing.replies import DONE, event, usage_chunk
from tests.agent.support import once
from tests.support import CALL, ROOT, sse

pytestmark = pytest.mark.anyio

PRICE = Price(input=1000, output=1000)


def get_weather(city: str) -> str:
    return "Rain."


def costing(text, tokens=1000):
    return Reply(body=[*sse(text)[:-1], event(usage_chunk(tokens - 100, 100)), DONE])


def client_for(server, **options):
    return Client("lab/model", transport=server, **options)


@pytest.mark.parametrize(("limit", "low", "high"), [("steps", 2, 9), ("tokens", 2000, 9000), ("dollars", 2, 9)])
async def test_a_run_pauses_at_a_limit_and_goes_on_with_a_higher_one(limit, low, high):
    async with client_for(
        server := ScriptedServer(costing(CALL), costing(CALL), costing("Done.")), price=PRICE
    ) as client:
        run = await Agent(client, [get_weather]).run("Go.", budget=Budget(**{limit: low}))
        assert (run.paused_for, len(server.requests), run.ledger.totals.dollars) == (limit, 2, 2)
        setattr(run.budget, limit, high)
        assert ((await run).text, run.paused_for, client.ledger.totals.tokens) == ("Done.", None, 3000)


async def test_an_unknown_price_is_unknown_and_only_a_limit_that_was_set_needs_one():
    async with client_for(server := ScriptedServer("Hi.")) as client:
        assert (await Agent(client, budget=Budget()).run("Go.")).ledger.totals.dollars is None
        with pytest.raises(ValueError, match="price is not known"):
            await Agent(client).run("Go.", budget=Budget(dollars=5))
    assert len(server.requests) == 1


@once
async def test_on_a_hosted_model_the_default_limit_needs_a_price_too():
    async with Client("openai:heron-2", transport=(server := ScriptedServer("Hi.")), api_key="key") as client:
        for budget in (Budget(), Budget(steps=3), Budget(dollars=Decimal("0.5"))):
            with pytest.raises(ValueError, match="price is not known"):
                await Agent(client, budget=budget).run("Go.")
        assert server.requests == []
        for lifted in (None, float("inf")):
            assert (await Agent(client, budget=Budget(dollars=lifted)).run("Go.")).text == "Hi."


@once
async def test_a_limit_that_is_a_decimal_is_saved():
    async with client_for(ScriptedServer("Hi.")) as client:
        saved = Agent(client).run("Go.", budget=Budget(dollars=Decimal("0.5"))).save()
        assert Agent(client).resume(saved).budget.dollars == 0.5


async def test_a_run_that_nobody_reads_gives_up_its_turn_and_can_go_on(monkeypatch):
    monkeypatch.setattr("streamkit.spending.turns._SECONDS_UNREAD", 0.01)
    async with client_for(ScriptedServer("One, two.")) as client:
        agent = Agent(client, budget=Budget(at_once=1))
        left = agent.run("Go.")
        async for _ in left:
            break
        with anyio.fail_after(20):
            assert [(await run).text for run in (agent.run("Go."), left)] == ["One, two."] * 2


async def test_a_server_that_counts_no_tokens_cannot_outrun_a_budget():
    async with client_for(ScriptedServer(Reply(body=sse(CALL)))) as client:
        run = await Agent(client, [get_weather], max_steps=99).run("Go.", budget=Budget(tokens=1000))
    assert (run.paused_for, run.ledger.entries[0].estimated) == ("tokens", True)


async def test_a_shared_budget_caps_how_many_run_at_once_and_what_all_spend():
    inside, at_once, runs = [], [], []

    async def get_weather(city: str) -> None:
        inside.append(city)
        at_once.append(len(inside))
        with anyio.move_on_after(5):
            while len(at_once) < 2:
                await anyio.sleep(0.001)
        await anyio.sleep(0.05)
        inside.pop()

    async def one():
        runs.append(await agent.run("Go."))

    server = ScriptedServer(lambda request: costing("Done." if len(request["messages"]) > 1 else CALL))
    async with client_for(server) as client, anyio.create_task_group() as tasks:
        agent = Agent(client, [get_weather], budget=Budget(tokens=6000))
        for _ in range(8):
            tasks.start_soon(one)
    assert (max(at_once), len(server.requests) in (6, 7)) == (2, True)
    assert sum(run.paused_for == "tokens" for run in runs) >= 5


RESUME = """
import asyncio, sys, streamkit
from streamkit.testing import ScriptedServer

def get_weather(city: str) -> None:
    print("ran twice")

@streamkit.tool(needs_approval=True)
def pay() -> None:
    print("paid")

async def main():
    async with streamkit.Client("lab/model", transport=(server := ScriptedServer("Done."))) as client:
        run = streamkit.Agent(client, [get_weather, pay]).resume(sys.stdin.read(), budget=streamkit.Budget(steps=2))
        run.approve(*run.pending)
        await run
    print(repr(run.text), run.ledger.totals.requests, server.requests[0]["messages"][0]["content"][1]["type"])

asyncio.run(main())
"""


async def saved_run():
    pay = tool(lambda: None, name="pay", needs_approval=True)
    first = Reply("Wait.", calls=[("get_weather", {"city": "Lyon"}), ("pay", {})])
    async with client_for(ScriptedServer(first)) as client:
        run = Agent(client, [get_weather, pay]).run(["Go.", Attachment(b"GIF89a")], budget=Budget(steps=1))
        return (await run).save()


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize("stored", [False, True], ids=["saved now", "format version 1"])
async def test_a_saved_run_goes_on_in_another_process(stored):
    saved = (ROOT / "tests/agent/run-version-1.json").read_text("utf-8") if stored else await saved_run()
    output = await asyncio.to_thread(subprocess.check_output, [sys.executable, "-c", RESUME], input=saved, text=True)
    assert output == "paid\n'Wait.\\n\\nDone.' 2 image_url\n"


async def test_what_cannot_be_resumed_says_why():
    saved = await saved_run()
    async with client_for(ScriptedServer("Hi.")) as client:
        for text, cause in (
            (saved, "tool get_weather"),
            ('{"version": 9}', "later streamkit"),
            ("[]", "not a saved run"),
        ):
            with pytest.raises(ValueError, match=cause):
                Agent(client).resume(text)


async def test_a_long_result_is_capped_and_says_so():
    def get_weather(city: str) -> str:
        return "a" * 500 + "z"

    async with client_for(ScriptedServer(CALL, "Done.")) as client:
        run = Agent(client, [get_weather], max_result_size=100).run("Go.")
        assert [event.kind async for event in run if isinstance(event, Notice)] == ["text_call", "capped_result"]
    assert run.messages[2]["content"] == f"{'a' * 75}\n[401 of 501 characters are left out here]\n{'a' * 24}z"


async def test_a_long_run_is_summarised_bit_by_bit_before_it_overflows():
    def get_weather(city: str) -> str:
        return "Rain. " * 150

    server = ScriptedServer(*[CALL * 2] * 8, "Done.")
    fast = ScriptedServer(lambda request: Reply(f"Summary {len(fast.requests)}."))
    async with client_for(fast) as helper, client_for(server, context_size=2500, fast=helper) as client:
        run = await Agent(client, [get_weather]).run("The question.")
        assert (await client.title(run.messages)).startswith("Summary")
    for request in server.requests:
        messages = request["messages"]
        assert tokens_in(messages) < 2500 * 0.75
        assert {"role": "user", "content": "The question."} in messages
        calls = [call["id"] for message in messages for call in message.get("tool_calls", ())]
        assert calls == [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    *summaries, _ = fast.requests
    assert all(
        f"so far:\nSummary {n}." in request["messages"][1]["content"] for n, request in enumerate(summaries[1:], 1)
    )
    assert {request["reasoning_effort"] for request in fast.requests} == {"none"}
    assert (run.text, len(summaries) > 2, run.ledger.totals.requests) == ("Done.", True, 9 + len(summaries))


@pytest.mark.parametrize("model", ["openai:gpt-5", "Qwen/Qwen3.8-27B", "mistralai/Mistral-Small-3.2"])
async def test_each_request_begins_with_the_bytes_of_the_one_before(model):
    server = ScriptedServer(Reply(calls=[("get_weather", {"city": "Lyon"})]), "Rain.", CALL, "Still rain.")
    async with Client(model, transport=server, api_key="key") as client:
        agent = Agent(client, [get_weather], instructions="Be brief.")
        first = await agent.run("Rain?", context="It is Monday.")
        await agent.run([*first.messages, {"role": "user", "content": "And now?"}], context="It is Tuesday.")
    bodies = [dump_bytes(request) for request in server.requests]
    assert [later.startswith(earlier.removesuffix(b"]}")) for earlier, later in itertools.pairwise(bodies)] == [
        True
    ] * 3
    assert server.requests[2]["messages"][-1]["content"] == "<context>\nIt is Tuesday.\n</context>\n\nAnd now?"


async def test_a_ledger_appends_to_its_file_even_after_half_a_line(tmp_path):
    (path := tmp_path / "ledger.jsonl").write_text('{"vers')
    async with client_for(ScriptedServer(costing("Hi.")), ledger=Ledger(path), price=PRICE) as client:
        await client.complete("Go.")
    assert json.loads(path.read_text().splitlines()[1])["dollars"] == 1


FULL_DISK = """
import os, resource, signal, sys
from streamkit.spending.ledger import Entry, Ledger

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
ledger, (_, plenty) = Ledger(sys.argv[1]), resource.getrlimit(resource.RLIMIT_FSIZE)
for model, room in [("first", None), ("cut", 50), ("refused", 0), ("last", None)]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (plenty if room is None else os.path.getsize(sys.argv[1]) + room, plenty))
    ledger.add(Entry(time="now", model=model))
print(ledger.totals.requests)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="A limit on a file's size stands in for the full disk.")
def test_a_full_disk_loses_only_the_entries_that_did_not_fit_and_says_so(tmp_path):
    path = tmp_path / "ledger.jsonl"
    done = subprocess.run([sys.executable, "-B", "-c", FULL_DISK, path], capture_output=True, text=True)
    assert [json.loads(line)["model"] for line in path.read_text().splitlines()] == ["first", "last"]
    assert (done.stdout, done.stderr.count("A request is missing")) == ("4\n", 2)


async def test_requests_in_flight_count_against_a_shared_budget():
    async def one():
        await agent.run("Go.")

    async with client_for(server := ScriptedServer(Reply("Hi.", pause=0.01))) as client:
        agent = Agent(client, budget=Budget(steps=1, at_once=8))
        async with anyio.create_task_group() as tasks:
            for _ in range(8):
                tasks.start_soon(one)
    assert len(server.requests) == 1


async def test_a_resumed_run_is_charged_to_each_budget_once():
    async with client_for(ScriptedServer(costing(CALL))) as client:
        saved = (await Agent(client, [get_weather]).run("Go.", budget=(own := Budget(steps=1)))).save()
        await Agent(client, [get_weather], budget=(shared := Budget())).resume(saved, budget=own)
    assert (own.spent.tokens, shared.spent.tokens) == (1000, 1000)


async def test_a_sub_agent_does_not_wait_for_its_own_callers_turn():
    async def get_weather(city: str) -> str:
        return (await Agent(client, budget=budget).run("Rain?")).text

    async with client_for(ScriptedServer(CALL, "Rain.", "Done.")) as client:
        with anyio.fail_after(20):
            run = await Agent(client, [get_weather], budget=(budget := Budget(at_once=1))).run("Go.")
    assert run.results[0].content == "Rain."


async def test_a_cut_summary_does_not_replace_the_history_and_an_unpriced_one_does_not_escape():
    history = [{"role": role, "content": "word " * 200} for role in ("user", "assistant", "user")]
    fast = client_for(ScriptedServer(Reply("The us", finish_reason="length")))
    async with fast, client_for(ScriptedServer("Hi."), context_size=1000, fast=fast, price=PRICE) as client:
        with pytest.raises(StreamError, match="summary was cut short"):
            await (run := Agent(client).run(history))
        with pytest.raises(ValueError, match="price is not known"):
            await Agent(client).run(history, budget=Budget(dollars=1))
    assert run.messages == history
