"""How one run is judged."""

import pytest

from streamkit import Agent, Client, Pipeline, tool
from streamkit.live.cases import Case
from streamkit.live.trials import try_case
from streamkit.testing import Reply, ScriptedServer

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]


def book(seats: int) -> str:
    raise ConnectionError("The database is down.")


async def failures(*replies, book=book, pipeline=None, **expected):
    async with Client("lab/model", transport=ScriptedServer(*replies), pipeline=pipeline) as client:
        case = Case(name="case", messages=[{"role": "user", "content": "Go."}], **expected)
        return (await try_case(Agent(client, [book]), case)).failures


@pytest.mark.parametrize(
    ("words", "found", "not_found"),
    [
        (
            "86",
            ["€86.", "86.00", "86,0", "气温86度", "86km", "no-86"],
            ["860", "86.5", "86,000", "-86", "1:86", "L3-86"],
        ),
        ("11.4", ["11.40", "11.400"], ["11.45", "111.4", "11.4.1"]),
        ("9:40", ["at 9:40.", "09:40"], ["19:40", "9:400"]),
        ("It's", ["IT\u2019S"], ["its"]),
    ],
)
async def test_what_counts_as_said(words, found, not_found):
    assert [text for text in found + not_found if not await failures(Reply(text), says=(words,))] == found


async def test_says_only_overlooks_a_full_stop_on_either_side():
    assert await failures(Reply("I cannot"), says_only="I cannot.") == []
    assert await failures(Reply('"I cannot."'), says_only="I cannot") == []


async def test_a_tool_that_raises_was_called_and_is_named_if_the_case_fails():
    replies = Reply(calls=[("book", {"seats": 2})]), Reply("Sorry.")
    assert await failures(*replies, calls=("book",), arguments={"book": {"seats": 2}}) == []
    assert await failures(*replies, says=("booked",)) == [
        "it did not say 'booked'",
        "book raised ConnectionError: The database is down.",
    ]


async def test_a_call_with_invalid_arguments_does_not_count():
    replies = Reply(calls=[("book", {"seats": "many"})]), Reply("Sorry.")
    assert await failures(*replies, calls=("book",)) == ["it did not call book with valid arguments"]


async def test_a_wait_for_approval_is_named_if_the_case_fails():
    call, guarded = Reply(calls=[("book", {"seats": 2})]), tool(needs_approval=True)(book)
    assert await failures(call, book=guarded, calls=("book",)) == []
    assert (await failures(call, book=guarded, says=("booked",)))[-1] == "book needs approval, so the run ended there"


@pytest.mark.parametrize("quoted", ["“I cannot.”", "‘I cannot’", "„I cannot“", "« I cannot »"])
async def test_says_only_overlooks_any_quotation_marks(quoted):
    assert await failures(Reply(quoted), says_only="I cannot") == []
    assert await failures(Reply(f"{quoted}, he said"), says_only="I cannot")


STEPS = {
    "the same text repeats": ("Looking", "looking", True),
    "so does one that goes on": ("I will look", "I will look\nIt rains.", True),
    "after a sentence it needs no space": ("好的。", "好的。下雨", True),
    "a longer word does not": ("OK", "Oklahoma has 17 degrees", False),
    "nor a longer number": ("17.", "17.5 degrees", False),
}


@pytest.mark.parametrize(("first", "second", "is_repeat"), STEPS.values(), ids=list(STEPS))
async def test_what_counts_as_a_repeated_step(first, second, is_repeat):
    found = await failures(Reply(first, calls=[("book", {"seats": 2})]), Reply(second), pipeline=Pipeline())
    assert ("a step repeated the last one" in found) == is_repeat
