"""Tools from a schema, what tools may return, and tools that are slow."""

import asyncio
import itertools
import sqlite3
import threading
from collections import deque
from functools import partial
from ipaddress import ip_network
from pathlib import PurePosixPath

import anyio
import pytest

from streamkit import Tool, tool
from tests.agent.support import calling, once

pytestmark = pytest.mark.anyio

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 9}}, "required": ["n"]}


def plain(n, admin=False):
    return [n, admin]


def open_ended(admin=False, **arguments):
    return arguments


ARGUMENTS = {
    "valid arguments arrive as keywords": (plain, {"n": 3}, "[3,false]"),
    "the schema is checked": (plain, {"n": 10}, "greater than the maximum of 9 - at `n`"),
    "a required one must be there": (plain, {}, '"n" is a required property'),
    "a parameter outside the schema is not the model's": (plain, {"n": 3, "admin": True}, "no parameter `admin`"),
    "nor beside **arguments": (open_ended, {"n": 3, "admin": True}, "no parameter `admin`"),
    "nor is one that was bound": (partial(open_ended, user="ana"), {"n": 3, "user": "root"}, "no parameter `user`"),
    "**arguments takes the further keys that a schema allows": (open_ended, {"n": 3, "m": 4}, '{"n":3,"m":4}'),
}


@once
@pytest.mark.parametrize(("function", "arguments", "expected"), ARGUMENTS.values(), ids=list(ARGUMENTS))
async def test_a_tool_from_a_schema(agent, function, arguments, expected):
    counting = Tool(function, name="count", description="Count.", schema=SCHEMA)
    run = await agent([calling(("count", arguments)), "Done."], [counting]).run("Go.")
    assert expected in run.results[0].content
    sent = agent.server.requests[0]["tools"][0]["function"]
    assert sent == {"name": "count", "description": "Count.", "parameters": SCHEMA}


UNUSABLE = {
    "a whole tool definition": ({"type": "function", "function": {}}, '"type": "object"'),
    "an invalid schema": (SCHEMA | {"required": "n"}, "array"),
    "a reference to a file": (SCHEMA | {"$ref": "file:///no/such/schema.json"}, "schema.json"),
    "a key that the function lacks": (SCHEMA | {"required": ["n", "m"]}, "'m'"),
    "a parameter that the schema lacks": ({"type": "object"}, "'n'"),
}


@pytest.mark.parametrize(("schema", "cause"), UNUSABLE.values(), ids=list(UNUSABLE))
def test_a_schema_that_cannot_work_is_refused_at_once(schema, cause):
    with pytest.raises(TypeError, match=f"tool plain.*{cause}"):
        tool(plain, schema=schema)


async def lines():
    yield "a"


def rows(query):
    (database := sqlite3.connect(":memory:")).row_factory = sqlite3.Row
    return database.execute(query).fetchall()


class QuerySet:
    def __iter__(self):
        return iter([{"a": 1}])


class Frame(QuerySet):
    __array__ = None

    def __repr__(self):
        return "a table"


RESULTS = {
    "bytes are text": (lambda: "é.txt\n".encode(), "é.txt\n"),
    "also inside a value": (lambda: {"out": [b"a"]}, '{"out":["a"]}'),
    "a byte that is no UTF-8 shows as such": (lambda: b"caf\xe9", "caf\\xe9"),
    "a file name that is no UTF-8 is no error": (lambda: ["caf\udce9"], '["caf\ufffd"]'),
    "a generator is a list": (lambda: (PurePosixPath(name) for name in "ab"), '["a","b"]'),
    "so are a dict's keys": (lambda: {"a": 1}.keys(), '["a"]'),
    "a cursor is read in its own thread": (lambda: sqlite3.connect(":memory:").execute("select 1"), "[[1]]"),
    "a deque is a list": (lambda: deque([{"a": 1}]), '[{"a":1}]'),
    "so is any other collection": (lambda: QuerySet(), '[{"a":1}]'),
    "a row has its columns' names": (lambda: rows("select 1 a, 'x' b"), '[{"a":1,"b":"x"}]'),
    "unless one is there twice": (lambda: rows("select 1 a, 2 a"), "[[1,2]]"),
    "a collection with a text of its own keeps it": (lambda: ip_network("10.0.0.0/8"), '"10.0.0.0/8"'),
    "so does a data frame": (lambda: Frame(), '"a table"'),
    "an endless one is an error": (lambda: itertools.count(), "Error: ValueError: The tool gave more than 100,000"),
    "an async one is an error": (lambda: lines(), "Error: TypeError: The tool gave an async iterator"),
    "text that looks like bytes stays": (lambda: "b'\\xe9'", "b'\\xe9'"),
    "plain values stay JSON": (lambda: {1: (None, 1.5, {True})}, '{"1":[null,1.5,[true]]}'),
}


@once
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(("function", "expected"), RESULTS.values(), ids=list(RESULTS))
async def test_what_the_model_gets_for_a_result(agent, function, expected):
    [result] = (await agent([calling(("f",)), "Done."], [Tool(function, name="f")]).run("Go.")).results
    assert result.content.startswith(expected) if result.failed else result.content == expected


@once
@pytest.mark.parametrize("read_only", [False, True])
async def test_a_tool_whose_own_task_was_cancelled_fails_alone(agent, read_only):
    async def cancelled() -> None:
        (task := asyncio.ensure_future(asyncio.sleep(9))).cancel()
        await task

    async def sound() -> str:
        await asyncio.sleep(0.01)
        return "Fine."

    tools = [tool(function, read_only=read_only) for function in (cancelled, sound)]
    run = await agent([calling(("cancelled",), ("sound",)), "Done."], tools).run("Go.")
    assert [result.content for result in run.results] == ["Error: CancelledError", "Fine."]


@pytest.mark.parametrize("read_only", [False, True])
async def test_a_timeout_ends_a_run_whose_sync_tool_hangs(agent, read_only):
    release, ended = threading.Event(), []

    def fetch() -> str:
        if not release.is_set():
            anyio.from_thread.run_sync(timeout.cancel)
        ended.append(release.wait(10))
        return "A page."

    run = agent([calling(("fetch",)), "Done."], [tool(fetch, read_only=read_only)]).run("Go.")
    with anyio.CancelScope() as timeout:
        await run
    assert ended == []
    release.set()
    assert ("A page." if read_only else "may or may not") in (await run).results[0].content


async def test_sync_tools_take_none_of_the_threads_that_requests_need(agent):
    shared = anyio.to_thread.current_default_thread_limiter()
    borrowed = Tool(lambda: shared.borrowed_tokens, name="borrowed")
    assert (await agent([calling(("borrowed",)), "Done."], [borrowed]).run("Go.")).results[0].content == "0"
