"""A server on MCP's own SDK, for test_mcp.py to start."""

from mcp.server import MCPServer
from mcp.server.mcpserver import Image
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("shop")


@server.tool(name="shop.price")
def price(item: str, count: int = 1) -> str:
    """Give the price of an item."""
    if item != "tea":
        raise ToolError(f"We sell no {item}.")
    return f"{3 * count} euros"


@server.tool()
def photo() -> list:
    return ["A teapot.", Image(data=b"GIF89a", format="gif")]


if __name__ == "__main__":
    server.run()
