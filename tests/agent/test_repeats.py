import itertools

import pytest

from streamkit import Notice, Tool
from tests.agent.support import calling, once

pytestmark = [pytest.mark.anyio, once]

A, B, TICK = ("look", {"at": "a"}), ("look", {"at": "b"}), ("tick",)


def look(at: str) -> str:
    return "Nothing."


RULES = {
    # rule                                          the steps' calls      options     steps before a pause
    "the third time pauses": ([[A]] * 5, {}, 3),
    "also with other calls between": ([[A], [B], [A], [B], [A], [B]], {}, 5),
    "also for a call that fails": ([[("nope",)]] * 4, {}, 3),
    "also at the last step, where more steps would not help": ([[A]] * 4, {"max_steps": 3}, 3),
    "twice is no loop": ([[A], [A], [B], [B]], {}, None),
    "a result that changes is no loop": ([[TICK]] * 4, {}, None),
    "equal calls in one step count once": ([[A, A, A], [A]], {}, None),
    "the limit can be raised": ([[A]] * 5, {"max_repeats": 4}, 4),
    "or lifted": ([[A]] * 5, {"max_repeats": None}, None),
}


@pytest.mark.parametrize(("steps", "options", "pauses_after"), RULES.values(), ids=list(RULES))
async def test_a_run_pauses_when_it_goes_in_circles(agent, steps, options, pauses_after):
    ticks = itertools.count()
    tools = [look, Tool(lambda: next(ticks), name="tick")]
    run = await agent([*(calling(*calls) for calls in steps), "Done."], tools, **{"max_repeats": 3} | options).run(
        "Go."
    )
    expected = ("repetition", pauses_after) if pauses_after else (None, len(steps) + 1)
    assert (run.paused_for, len(agent.server.requests)) == expected


async def test_the_pause_says_why_and_the_run_can_be_saved_and_go_on(agent):
    looking = agent([*[calling(A)] * 6, "Done."], [look], max_steps=2, max_repeats=3)
    run = looking.resume((await looking.run("Go.")).save())
    run.max_steps = 20
    [notice] = [event async for event in run if isinstance(event, Notice) and event.kind == "paused"]
    assert "'look' 3 times with the same arguments and the same result" in notice.message
    run = looking.resume(run.save())
    assert (run.paused_for, len(run.steps)) == ("repetition", 3)
    assert ((await run).paused_for, len(run.steps)) == ("repetition", 6)
    assert ((await run).paused_for, run.text) == (None, "Done.")


@pytest.mark.parametrize("read_only", [False, True])
async def test_by_default_a_tool_can_be_polled(agent, read_only):
    states = ["running"] * 5 + ["finished"]
    answers = iter(states)
    tick = Tool(lambda: next(answers), name="tick", read_only=read_only)
    run = await agent([*[calling(TICK)] * 6, "Done."], [tick]).run("Go.")
    assert ([result.content for result in run.results], run.text) == (states, "Done.")
