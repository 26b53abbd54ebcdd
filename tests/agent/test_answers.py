"""A typed final answer."""

from dataclasses import dataclass

import pytest

from streamkit import Budget, StreamError
from streamkit.testing import Reply
from tests.agent.support import calling, once

pytestmark = [pytest.mark.anyio, once]

LOOK, FITS = calling(("look",), text="Looking."), '{"city": "Lyon"}'


@dataclass
class Trip:
    city: str


def look() -> str:
    return "Lyon."


RULES = {
    # rule: what the model says after its call, and how many requests there are in all
    "an answer that fits needs no further request": ([FITS], 2),
    "nor does one in a fence after a preamble": ([f"Here it is:\n```json\n{FITS}\n```"], 2),
    "prose is asked for again": (["It is Lyon.", FITS], 3),
    "so is a value of another type": (['{"city": 7}', FITS], 3),
    "so is an answer that was cut": ([Reply('{"city": "Ly', finish_reason="length"), FITS], 3),
}


@pytest.mark.parametrize(("replies", "requests"), RULES.values(), ids=list(RULES))
async def test_a_run_ends_with_a_value(agent, replies, requests):
    run = await agent([LOOK, *replies], [look], instructions="Plan.").run("Where?", answer_type=Trip)
    assert ((await run).answer, len(agent.server.requests)) == (Trip("Lyon"), requests)
    assert run.ledger.totals.requests == requests
    for number, request in enumerate(agent.server.requests):
        assert ("tools" in request, "response_format" in request) == (number < 2, number == 2)
    assert '"required":["city"]' in agent.server.requests[0]["messages"][0]["content"]


async def test_there_is_no_answer_until_one_fits(agent):
    planner = agent([LOOK, "Lyon.", "Lyon!", "Lyon, I said.", FITS], [look], max_steps=1)
    run = await planner.run("Where?", answer_type=Trip)
    with pytest.raises(RuntimeError, match="paused for steps"):
        _ = run.answer
    run = planner.resume(run.save(), answer_type=Trip)
    run.max_steps = 2
    with pytest.raises(StreamError, match="does not fit the type"):
        await run
    run.budget = Budget(tokens=1)
    assert (await run).paused_for == "tokens"
    run.budget = None
    assert (await run).answer == Trip("Lyon")


async def test_a_run_without_a_type_points_to_its_text(agent):
    with pytest.raises(RuntimeError, match="no answer_type"):
        _ = (await agent([FITS], []).run("Where?")).answer
