"""Agents in scripts and in threaded web servers."""

import asyncio
import inspect
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import anyio
import pytest

from streamkit import Agent, Budget, Client, StreamError, SyncClient, tool
from streamkit.client.options import Fields
from streamkit.client.sync import ClientOptions, is_in_a_loop
from streamkit.spending.turns import Taker, Turns
from streamkit.testing import Reply, ScriptedServer
from tests.agent.support import calling

user = ContextVar("user")


def asks_who(request):
    last = request["messages"][-1]
    return Reply(last["content"]) if last["role"] == "tool" else calling(("who",))


def who() -> str:
    return user.get()


def test_one_agent_serves_many_threads_and_its_tools_see_each_callers_context():
    def handle(name):
        user.set(name)
        return agent.run_sync("Who am I?").text

    names = [f"user{number}" for number in range(12)]
    with ScriptedServer(asks_who).listen() as url, SyncClient(base_url=url) as client, ThreadPoolExecutor(4) as pool:
        agent = Agent(client, [who], budget=(budget := Budget()))
        assert list(pool.map(handle, names)) == names
    assert (budget.steps_taken, budget.spent.requests) == (24, 24)


def test_a_sync_run_goes_on_after_approval_and_after_an_error():
    server = ScriptedServer(calling(("pay",)), Reply(status=400), "Done.")
    with SyncClient("m", transport=server) as client:
        run = Agent(client, [tool(lambda: "Paid.", name="pay", needs_approval=True)]).run_sync("Go.")
        run.approve(*run.pending)
        with pytest.raises(StreamError):
            run.wait()
        assert (run.wait().text, [result.content for result in run.results]) == ("Done.", ["Paid."])


@pytest.mark.parametrize("read_only", [False, True])
def test_a_tool_that_exits_ends_its_own_caller_and_no_other(read_only):
    leave = tool(lambda: sys.exit(3), name="leave", read_only=read_only)
    with SyncClient("m", transport=ScriptedServer(calling(("leave",)), "Still here.")) as client:
        with pytest.raises(SystemExit):
            Agent(client, [leave]).run_sync("Go.")
        assert client.complete("Hi.").text == "Still here."


def test_a_sync_tool_can_run_a_sub_agent_on_its_callers_turn():
    def ask() -> str:
        return Agent(client, budget=budget).run_sync("Rain?").text

    with SyncClient("m", transport=ScriptedServer(calling(("ask",)), "Rain.", "Done.")) as client:
        run = Agent(client, [ask], budget=(budget := Budget(at_once=1))).run_sync("Go.")
    assert run.results[0].content == "Rain."


@pytest.mark.anyio
async def test_inside_an_event_loop_it_says_to_await(agent):
    with pytest.raises(RuntimeError, match=r"Use `await agent\.run"):
        agent(["Hi."], []).run_sync("Go.")
    assert agent.server.requests == []


def test_a_budget_is_shared_by_threads_with_event_loops_of_their_own():
    lock, open_now, most, pauses = threading.Lock(), [], [], []

    async def who() -> None:
        with lock:
            open_now.append(1)
            most.append(len(open_now))
        await anyio.sleep(0.03)
        open_now.pop()

    async def handle():
        async with Client("m", transport=ScriptedServer(asks_who)) as client:
            pauses.append((await Agent(client, [who], budget=budget).run("Go.")).paused_for)

    budget = Budget(steps=9)
    threads = [
        threading.Thread(target=anyio.run, args=[handle], kwargs={"backend": backend}, daemon=True)
        for backend in ["asyncio", "trio"] * 3
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(15)
    assert (len(pauses), set(pauses), budget.steps_taken, max(most) <= 2) == (6, {None, "steps"}, 9, True)


def test_turns_go_in_order_and_a_cancelled_waiter_keeps_none():
    turns, order = Turns(1), []

    async def take(name):
        taker = Taker([turns])
        try:
            await taker.take()
            order.append(name)
        finally:
            taker.leave()

    async def main():
        first = Taker([turns])
        await first.take()
        tasks = [asyncio.create_task(take(name)) for name in "abcd"]
        await asyncio.sleep(0)
        tasks[2].cancel()  # while it waits
        first.leave()
        tasks[0].cancel()  # as its turn comes
        await asyncio.wait(tasks, timeout=10)

    asyncio.run(main())
    assert order == ["b", "d"]


def test_the_sync_client_declares_each_option_of_the_async_one():
    own = inspect.signature(Client).parameters.keys() - {"name", "fields"}
    assert ClientOptions.__annotations__.keys() - Fields.__annotations__.keys() == own


def test_a_timeout_stops_a_sync_run_which_can_go_on():
    async def pick(_):
        await anyio.sleep(seconds)
        return []

    seconds, server = 60, ScriptedServer("Done.")
    with SyncClient("m", transport=server) as client:
        agent = Agent(client, pick_tools=pick)
        with pytest.raises(TimeoutError):
            agent.run_sync("Go.", timeout=0.01)
        with pytest.raises(TimeoutError):
            (run := agent.run("Go.")).wait(0.01)
        seconds = 0
        assert run.wait(10).text == "Done."
    assert not any("timeout" in request for request in server.requests)


def test_a_sync_picker_leaves_the_shared_loop_but_not_its_callers_own():
    in_a_loop = []

    def pick(_):
        in_a_loop.append(is_in_a_loop())
        yield who

    async def awaited():
        async with Client("m", transport=ScriptedServer("Hi.")) as client:
            await Agent(client, [who], pick_tools=pick).run("Go.")

    with SyncClient("m", transport=ScriptedServer("Hi.")) as client:
        assert len(Agent(client, [who], pick_tools=pick).run_sync("Go.").tools) == 1
    anyio.run(awaited)
    assert in_a_loop == [False, True]
