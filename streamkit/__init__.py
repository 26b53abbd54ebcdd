"""Clean text, valid tool calls or a clear error from any OpenAI-compatible chat stream."""

import importlib
from typing import TYPE_CHECKING

from streamkit.drivers.streams import AsyncStream, Stream
from streamkit.drivers.transport import AsyncTransport, Transport, async_http_client, http_client
from streamkit.drivers.wrap import wrap, wrap_sync
from streamkit.errors import Failure, StreamError
from streamkit.events import (
    Event,
    Extra,
    Finish,
    Notice,
    Reasoning,
    SecondTry,
    Step,
    Text,
    ToolCall,
    ToolCallDelta,
    Usage,
)
from streamkit.fitting import Remedy
from streamkit.limits import Limits
from streamkit.observing.hook import RequestNotice
from streamkit.pipeline import Context, Draft, Fault, Pipeline, Stage
from streamkit.profiles import Profile, profile_for, register_profile
from streamkit.request import Request
from streamkit.stages import (
    CatchLoops,
    DropRepeatedText,
    ExtractToolCalls,
    ReadRawTokens,
    RepairArguments,
    SplitReasoning,
    SurfaceErrors,
    UnwrapAnswer,
    default_pipeline,
)

if TYPE_CHECKING:
    from streamkit.agent.agent import Agent
    from streamkit.agent.mcp import mcp_tools
    from streamkit.agent.results import ToolResult
    from streamkit.agent.run import Run
    from streamkit.agent.tools import Tool, tool
    from streamkit.client.attachments import Attachment
    from streamkit.client.client import Client
    from streamkit.client.sync import SyncClient
    from streamkit.spending.budget import Budget
    from streamkit.spending.ledger import Ledger
    from streamkit.spending.prices import Price

__all__ = [
    "Agent",
    "AsyncStream",
    "AsyncTransport",
    "Attachment",
    "Budget",
    "CatchLoops",
    "Client",
    "Context",
    "Draft",
    "DropRepeatedText",
    "Event",
    "Extra",
    "ExtractToolCalls",
    "Failure",
    "Fault",
    "Finish",
    "Ledger",
    "Limits",
    "Notice",
    "Pipeline",
    "Price",
    "Profile",
    "ReadRawTokens",
    "Reasoning",
    "Remedy",
    "RepairArguments",
    "Request",
    "RequestNotice",
    "Run",
    "SecondTry",
    "SplitReasoning",
    "Stage",
    "Step",
    "Stream",
    "StreamError",
    "SurfaceErrors",
    "SyncClient",
    "Text",
    "Tool",
    "ToolCall",
    "ToolCallDelta",
    "ToolResult",
    "Transport",
    "UnwrapAnswer",
    "Usage",
    "async_http_client",
    "default_pipeline",
    "http_client",
    "mcp_tools",
    "profile_for",
    "register_profile",
    "tool",
    "wrap",
    "wrap_sync",
]

# Loaded at first use, since the proxy and the middleware need none of them.
_LATE = {
    "Agent": "agent.agent",
    "Run": "agent.run",
    "Tool": "agent.tools",
    "tool": "agent.tools",
    "ToolResult": "agent.results",
    "mcp_tools": "agent.mcp",
    "Attachment": "client.attachments",
    "Client": "client.client",
    "SyncClient": "client.sync",
    "Budget": "spending.budget",
    "Ledger": "spending.ledger",
    "Price": "spending.prices",
}

if not TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> object:
        if name not in _LATE:
            raise AttributeError(f"module 'streamkit' has no attribute {name!r}")
        return getattr(importlib.import_module(f"streamkit.{_LATE[name]}"), name)
