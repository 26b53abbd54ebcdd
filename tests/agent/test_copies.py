"""A saved run's waiting calls run once, however often it is resumed."""

import pytest

from streamkit import Tool
from streamkit.agent import copies
from tests.agent.support import calling, once

pytestmark = [pytest.mark.anyio, once]


@pytest.fixture
def paid():
    return []


@pytest.fixture
def payer(agent, paid):
    def make(*replies, **options):
        return agent(replies, [Tool(lambda: paid.append(1), name="pay", needs_approval=True)], **options)

    return make


def approved(run):
    for call in run.pending:
        run.approve(call)
    return run


@pytest.mark.parametrize("is_approved", [False, True], ids=["approved in each copy", "approved before the save"])
async def test_only_the_first_copy_runs_the_call(payer, paid, is_approved):
    original = await payer(calling(("pay",))).run("Pay.")
    saved = (approved(original) if is_approved else original).save()
    assert (await approved(payer("Paid.").resume(saved))).text == "Paid."
    for copy in (payer("Paid.").resume(saved), original):
        with pytest.raises(RuntimeError, match="already called 'pay'"):
            await approved(copy)
    assert paid == [1]


async def test_a_copy_that_denies_the_call_does_not_use_it_up(payer, paid):
    saved = (await payer(calling(("pay",))).run("Pay.")).save()
    denied = payer("Not paid.").resume(saved)
    denied.deny(*denied.pending)
    assert [(await run).text for run in (denied, approved(payer("Paid.").resume(saved)))] == ["Not paid.", "Paid."]
    assert paid == [1]


async def test_equal_calls_of_one_run_are_each_their_own(payer, paid):
    paying = payer(calling(("pay",)), calling(("pay",)), "Paid twice.")
    run = await paying.run("Pay twice.")
    while run.pending:
        run = await approved(paying.resume(run.save()))
    assert paid == [1, 1]


async def test_processes_agree_through_claim_call(payer, paid):
    async def claim(key):
        shared_store.append(key)
        return shared_store.count(key) == 1

    shared_store, saved = [], (await payer(calling(("pay",))).run("Pay.")).save()
    await approved(payer("Paid.", claim_call=claim).resume(saved))
    copies._keys.clear()
    with pytest.raises(RuntimeError, match="already called"):
        await approved(payer("Paid.", claim_call=claim).resume(saved))
    assert paid == [1]
