"""Whether a server has refused a request for having tools."""

from streamkit.fitting import lacks_tool_support as lacks_parser

__all__ = ["lacks_parser"]
