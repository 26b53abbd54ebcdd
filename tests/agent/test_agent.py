import ast
import datetime
import functools
import re
import threading
from typing import Annotated, Literal

import anyio
import msgspec
import pydantic
import pytest

import streamkit
from streamkit import Agent, Client, Text, Tool, ToolCall, ToolResult, tool
from streamkit.profiles.registry import known_profiles
from streamkit.testing import Reply, ScriptedServer
from tests.agent.support import calling, once
from tests.support import CALL, ROOT

pytestmark = pytest.mark.anyio


def get_weather(city: str) -> dict:
    """Get the weather."""
    return {"city": city, "sky": "rain"}


async def test_events_stream_with_results_between_the_steps_and_nothing_is_said_twice(agent):
    replies = [f"Looking.{CALL}", calling(("get_weather", {"city": "Nice"}), text="Again."), "Looking.", "unused"]
    run = agent(replies, [get_weather], instructions="Be brief.").run("Rain?")
    kinds = [type(event) async for event in run if isinstance(event, Text | ToolCall | ToolResult)]
    assert kinds == [Text, Text, ToolCall, ToolResult] * 2 + [Text, Text]
    assert (run.text, run.paused_for) == ("Looking.\n\nAgain.", None)
    sent = agent.server.requests[-1]["messages"]
    assert sent == [{"role": "system", "content": "Be brief."}, *run.messages[:-1]]
    assert sent[3]["content"] == '{"city":"Lyon","sky":"rain"}'


async def test_every_fault_goes_back_to_the_model(agent):
    async def fails() -> str:
        raise KeyError("gone")

    calls = [("get_weather", {"city": "a", "when": 1}), ("get_weather",), ("fails",), ("nope",)]
    run = await agent([calling(*calls), "Sorry."], [get_weather, fails]).run("Go.")
    assert all(result.failed for result in run.results)
    for result, words in zip(run.results, ["`when`", "`city`", "KeyError: 'gone'", "get_weather, fails"], strict=True):
        assert words in result.content
    assert run.text == "Sorry."


async def test_parameters_are_described_and_arrive_as_their_types(agent):
    class Guest(pydantic.BaseModel):
        name: str

    def book(
        key: str, day: datetime.date, guest: Guest, size: Annotated[Literal[1, 2], msgspec.Meta(description="Beds")] = 1
    ):
        """Book a room."""
        return f"{key} {day.year} {guest.name} {size}"

    booking = Tool(functools.partial(book, key="secret"), name="book")
    replies = [calling(("book", {"day": "2026-01-02", "guest": {"name": "Ana"}})), "Done."]
    assert (await agent(replies, [booking]).run("Go.")).results[0].content == "secret 2026 Ana 1"
    function = agent.server.requests[0]["tools"][0]["function"]
    assert (function["description"], function["parameters"]["required"]) == ("Book a room.", ["day", "guest"])
    assert function["parameters"]["properties"]["size"] == {"description": "Beds", "enum": [1, 2], "default": 1}
    assert "key" not in function["parameters"]["properties"]


async def test_a_function_without_types_is_refused():
    def untyped(city): ...

    with pytest.raises(TypeError, match="`city` must be a named parameter with a type"):
        Tool(untyped)


async def test_steps_are_capped_and_the_run_can_go_on(agent):
    run = await agent([CALL, CALL, CALL, "Done."], [get_weather], max_steps=2).run("Go.")
    assert (run.paused_for, len(agent.server.requests), run.messages[-1]["role"]) == ("steps", 2, "tool")
    run.max_steps = 9
    assert ((await run).text, run.paused_for, len(run.results)) == ("Done.", None, 3)


async def test_reads_run_side_by_side_and_equal_ones_share_an_answer(agent):
    log, both = [], threading.Barrier(2, timeout=10)

    @tool(read_only=True)
    def read(path: str) -> int:
        if len(agent.server.requests) == 1:
            both.wait()
        log.append(path)
        return log.count("write")

    def write() -> None:
        log.append("write")

    a, b = ("read", {"path": "a"}), ("read", {"path": "b"})
    run = await agent([calling(a, b, a), calling(b, ("write",), b), "Done."], [read, write]).run("Go.")
    assert (sorted(log[:2]), log[2:]) == (["a", "b"], ["b", "write", "b"])
    assert [result.content for result in run.results] == ["0", "0", "0", "0", "null", "1"]
    assert [result.call for result in run.results] == [call for step in run.steps for call in step.calls]


async def test_an_approved_call_runs_once_with_no_further_request(agent):
    paid = []

    @tool(needs_approval=True)
    async def pay(amount: int) -> str:
        paid.append((amount, len(agent.server.requests)))
        return "Paid."

    first = calling(("get_weather", {"city": "a"}), ("pay", {"amount": 1}), ("pay", {"amount": 2}), ("pay", {}))
    run = await agent([first, calling(("get_weather", {"city": "a"}), ("pay", {"amount": 3}))], [get_weather, pay]).run(
        "Go."
    )
    assert (run.paused_for, len((await run).results), paid) == ("approval", 1, [])
    one, two = run.pending
    run.approve(one)
    run.deny(two, "Too much.")
    await run
    assert (paid, "Too much." in run.results[2].content) == ([(1, 1)], True)
    # The server has used the approved call's id again.
    assert (run.paused_for, [call.id for call in run.pending]) == ("approval", [one.id])
    with pytest.raises(ValueError, match="does not wait"):
        run.approve(one)


async def test_after_an_error_or_an_early_exit_no_tool_runs_twice(agent):
    count = []
    counting = Tool(lambda: count.append(1), name="count")
    run = agent([calling(("count",)), Reply(status=500), "Done."], [counting]).run("Go.")
    async with run:
        async for event in run:
            if isinstance(event, ToolResult):
                break
    with pytest.raises(streamkit.StreamError):
        await run
    assert ((await run).text, count) == ("Done.", [1])


async def test_a_hook_picks_the_tools_of_each_turn(agent):
    async def pick(messages):
        await anyio.sleep(0)
        return [get_weather] if "Rain" in messages[-1]["content"] else []

    picking = agent([CALL, "Yes.", calling(("get_weather", {"city": "a"})), "No."], [get_weather], pick_tools=pick)
    first = await picking.run("Rain?")
    second = await picking.run([*first.messages, {"role": "user", "content": "Thanks."}])
    assert ["tools" in request for request in agent.server.requests] == [True, True, False, False]
    assert second.results[0].failed


def what_knows_a_model(source):
    families = "|".join(profile.names for profile in known_profiles())
    words = [
        getattr(node, field, "") for node in ast.walk(ast.parse(source)) for field in ("id", "attr", "name", "module")
    ]
    asked = [
        word for word in words if re.fullmatch(r"_?(model|profile\w*|fit|named|server)|.*\.profiles.*", word or "")
    ]
    return asked + re.findall(families, source, re.IGNORECASE)


async def test_no_models_name_steers_the_agent():
    sources = [path.read_text("utf-8") for path in (ROOT / "streamkit/agent").glob("*.py")]
    assert len(sources) > 1
    assert [found for source in sources for found in what_knows_a_model(source)] == []
    for planted in ("if await client.model() == x: pass", "if 'Qwen' in x: pass", "from streamkit.profiles import a"):
        assert what_knows_a_model(planted)


async def test_a_last_step_that_sums_up_the_others_is_not_said_twice(agent):
    replies = [f"Looking.{CALL}", f"Once more.{CALL}", "Looking. Once more. It rains."]
    assert (await agent(replies, [get_weather]).run("Go.")).text == "Looking.\n\nOnce more.\n\nIt rains."


async def test_a_write_that_was_cancelled_is_not_tried_again(agent):
    started = []

    async def pay() -> None:
        started.append(1)
        scope.cancel()
        await anyio.sleep_forever()

    run = agent([calling(("pay",)), "Done."], [pay]).run("Go.")
    with anyio.CancelScope() as scope:
        await run
    assert ((await run).text, started) == ("Done.", [1])
    assert "may or may not have taken effect" in run.results[0].content


async def test_what_would_not_be_checked_or_run_is_refused():
    def with_field(n: Annotated[int, pydantic.Field(le=10)]): ...

    def generator():
        yield

    for function, cause in ((with_field, "pydantic Field"), (generator, "is a generator")):
        with pytest.raises(TypeError, match=cause):
            tool(function)


@once
async def test_on_entry_is_the_runs_or_else_the_clients_and_is_not_saved():
    clients, own = [], []
    async with Client("m", transport=ScriptedServer("Hi."), on_entry=clients.append, fast="small") as client:
        run = await Agent(client).run("Go.", on_entry=own.append)
        assert (len(clients), len(own), run.ledger.totals.requests) == (0, 1, 1)
        assert "on_entry" not in run.save()
        await Agent(client).run("Go.")
        await client.title("Go.")
    assert (len(clients), len(own)) == (2, 1)


@once
async def test_a_run_takes_no_tools_of_its_own(agent):
    assert (await agent(["Hi."], [get_weather]).run("Go.", tools=None)).text == "Hi."
    for tools in ([], [get_weather]):
        with pytest.raises(TypeError, match="pick_tools"):
            agent(["Hi."], [get_weather]).run("Go.", tools=tools)


@once
@pytest.mark.parametrize("reason", ["length", "content_filter"])
async def test_a_cut_answer_is_an_error_and_the_step_can_be_taken_again(agent, reason):
    run = agent([CALL, Reply("Delete it", finish_reason=reason), "Delete it later."], [get_weather]).run("Go.")
    with pytest.raises(streamkit.StreamError, match="before it was whole") as caught:
        await run
    assert (caught.value.kind, caught.value.partial.text, run.text) == ("invalid_output", "Delete it", "")
    assert ((await run).text, len(run.results), run.ledger.totals.requests) == ("Delete it later.", 1, 3)


@once
async def test_a_url_loses_its_secrets_in_an_exception_but_not_in_a_result(agent):
    url = "https://maps.test/view?city=Lyon&appid=k3y"

    def fails() -> str:
        raise ConnectionError(f"No answer from {url}")

    run = await agent([calling(("fails",), ("link",)), "Sorry."], [fails, Tool(lambda: url, name="link")]).run("Go.")
    assert [result.content for result in run.results] == [
        "Error: ConnectionError: No answer from https://maps.test/view?…",
        url,
    ]
