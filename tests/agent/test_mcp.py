import sys
from pathlib import Path

import anyio
import mcp
import pytest
from mcp import types
from mcp.server import Server

from streamkit import Agent, SyncClient, mcp_tools
from streamkit.testing import ScriptedServer
from tests.agent.support import calling, once

pytestmark = [pytest.mark.anyio, once]


async def freed_tools(session):
    tools = await mcp_tools(session)
    for tool in tools:
        tool.needs_approval = False
    return tools


async def test_an_agent_uses_the_tools_of_a_server_in_another_process(agent):
    server = mcp.StdioServerParameters(command=sys.executable, args=[str(Path(__file__).with_name("mcp_server.py"))])
    calls = [("shop_price", {"item": "tea", "count": 2}), ("shop_price", {"item": "gin"}), ("shop_price",), ("photo",)]
    async with mcp.stdio_client(server, errlog=sys.__stderr__) as streams, mcp.ClientSession(*streams) as session:
        await session.initialize()
        run = await agent([calling(*calls), "Six euros."], await freed_tools(session)).run("How much?")
    expected = [("6 euros", False), ("We sell no gin.", True), ('"item" is a required', True)]
    for result, (words, failed) in zip(
        run.results, [*expected, ("A teapot.\n[A part of type image", False)], strict=True
    ):
        assert (words in result.content, result.failed) == (True, failed), result
    offered = agent.server.requests[0]["tools"][0]["function"]
    assert (offered["description"], offered["parameters"]["required"]) == ("Give the price of an item.", ["item"])


async def test_every_page_of_tools_is_read_and_so_is_a_result_that_is_only_structured(agent):
    async def list_tools(_, params):
        name, cursor = ("second", None) if params and params.cursor else ("first", "more")
        return types.ListToolsResult(tools=[types.Tool(name=name, input_schema={"type": "object"})], next_cursor=cursor)

    async def call_tool(_, params):
        return types.CallToolResult(content=[], structured_content={params.name: params.arguments})

    async with mcp.Client(Server("pages", on_list_tools=list_tools, on_call_tool=call_tool)) as session:
        tools = await freed_tools(session)
        run = await agent([calling(("second", {"arguments": 1})), "Done."], tools).run("Go.")
    assert ([tool.name for tool in tools], run.results[0].content) == (
        ["first", "second"],
        '{"second":{"arguments":1}}',
    )


async def one_sloppy_tool(*_):
    sloppy = {"type": "object", "properties": {"a": {"type": "string", "required": True}}}
    schemas = {"odd": sloppy, "good": {"type": "object"}}
    return types.ListToolsResult(tools=[types.Tool(name=name, input_schema=each) for name, each in schemas.items()])


async def test_each_tool_is_offered_and_waits_for_approval_even_if_its_schema_is_not_valid(agent):
    async def call_tool(_, params):
        return types.CallToolResult(content=[], structured_content=params.arguments)

    async with mcp.Client(Server("sloppy", on_list_tools=one_sloppy_tool, on_call_tool=call_tool)) as session:
        run = await agent([calling(("odd", {"a": "b"}), ("good",)), "Done."], await mcp_tools(session)).run("Go.")
        assert ([call.name for call in run.pending], run.results) == (["odd", "good"], [])
        run.approve(run.pending[0])
        assert [result.content for result in (await run).results] == ['{"a":"b"}']
    assert "a" in agent.server.requests[0]["tools"][0]["function"]["parameters"]["properties"]


@pytest.mark.parametrize("read_only", [False, True])
async def test_a_run_in_another_event_loop_raises(read_only):
    def run():
        with SyncClient("m", transport=ScriptedServer(calling(("good",)), "Done.")) as client:
            Agent(client, [good]).run_sync("Go.", timeout=10)

    async with mcp.Client(Server("sloppy", on_list_tools=one_sloppy_tool)) as session:
        [_, good] = await freed_tools(session)
        good.read_only = read_only
        with pytest.raises(RuntimeError, match="its session's event loop"):
            await anyio.to_thread.run_sync(run)
