"""The tools of an MCP server."""

from __future__ import annotations

import re
from functools import partial
from typing import TYPE_CHECKING, Any

from anyio.lowlevel import current_token

from streamkit.agent.tools import Tool, WrongLoop
from streamkit.jsontext import dump

if TYPE_CHECKING:  # or `from streamkit import *` would need the extra
    import mcp
    from mcp import types


class McpToolError(Exception):
    """The server says that a call has failed."""


async def mcp_tools(session: mcp.Client | mcp.ClientSession) -> list[Tool]:
    """The tools of an open MCP session, for an `Agent`. They work while it is open, and in its event loop.

    Each waits for approval until you set its `needs_approval` to False, whatever the server says of it.
    """
    import mcp

    lister = session.session if isinstance(session, mcp.Client) else session
    listed = list((page := await lister.list_tools()).tools)
    while page.next_cursor:
        page = await lister.list_tools(params=mcp.types.PaginatedRequestParams(cursor=page.next_cursor))
        listed += page.tools
    return [_as_tool(session, remote) for remote in listed]


def _as_tool(session: mcp.Client | mcp.ClientSession, remote: types.Tool) -> Tool:
    own_loop = current_token()

    async def call(**arguments: Any) -> str:
        if current_token() != own_loop:  # the answer would never come
            raise WrongLoop(f"The MCP tool {name} works only in its session's event loop. Await the run there.")
        result = await session.call_tool(remote.name, arguments)
        text = "\n".join(map(_text_of, result.content))
        if not text and result.structured_content is not None:
            text = dump(result.structured_content)
        if result.is_error:
            raise McpToolError(text)
        return text

    name = re.sub(r"[^A-Za-z0-9_-]", "_", remote.name)[:64]  # MCP allows dots and longer names, and chat APIs do not
    with_schema = partial(Tool, call, name=name, description=remote.description or "", needs_approval=True)
    try:
        return with_schema(schema=remote.input_schema)
    except TypeError:
        # A model can still read a schema that is not valid, and the server checks the arguments itself.
        unchecked = with_schema(schema={"type": "object"})
        unchecked.definition["function"]["parameters"] = remote.input_schema | {"type": "object"}
        return unchecked


def _text_of(block: types.ContentBlock) -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource" and hasattr(block.resource, "text"):
        return block.resource.text
    if block.type == "resource_link":
        return f"{block.name}: {block.uri}"
    return f"[A part of type {block.type} is left out here, since a result can hold only text]"
