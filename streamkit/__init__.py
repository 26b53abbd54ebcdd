"""Clean text, valid tool calls or a clear error from any OpenAI-compatible chat stream."""

import importlib
import importlib.util
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamkit.agent.agent import Agent
    from streamkit.agent.mcp import mcp_tools
    from streamkit.agent.results import ToolResult
    from streamkit.agent.run import Run
    from streamkit.agent.tools import Tool, tool
    from streamkit.client.attachments import Attachment
    from streamkit.client.client import Client
    from streamkit.client.sync import SyncClient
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
    from streamkit.spending.budget import Budget
    from streamkit.spending.ledger import Ledger
    from streamkit.spending.prices import Price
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

# Each name is loaded at its first use, so that `streamkit --help` and the proxy pay only for what they need.
_HOMES = {
    "agent.agent": ["Agent"],
    "agent.mcp": ["mcp_tools"],
    "agent.results": ["ToolResult"],
    "agent.run": ["Run"],
    "agent.tools": ["Tool", "tool"],
    "client.attachments": ["Attachment"],
    "client.client": ["Client"],
    "client.sync": ["SyncClient"],
    "drivers.streams": ["AsyncStream", "Stream"],
    "drivers.transport": ["AsyncTransport", "Transport", "async_http_client", "http_client"],
    "drivers.wrap": ["wrap", "wrap_sync"],
    "errors": ["Failure", "StreamError"],
    "events": [
        "Event",
        "Extra",
        "Finish",
        "Notice",
        "Reasoning",
        "SecondTry",
        "Step",
        "Text",
        "ToolCall",
        "ToolCallDelta",
        "Usage",
    ],
    "fitting": ["Remedy"],
    "limits": ["Limits"],
    "observing.hook": ["RequestNotice"],
    "pipeline": ["Context", "Draft", "Fault", "Pipeline", "Stage"],
    "profiles": ["Profile", "profile_for", "register_profile"],
    "request": ["Request"],
    "spending.budget": ["Budget"],
    "spending.ledger": ["Ledger"],
    "spending.prices": ["Price"],
    "stages": [
        "CatchLoops",
        "DropRepeatedText",
        "ExtractToolCalls",
        "ReadRawTokens",
        "RepairArguments",
        "SplitReasoning",
        "SurfaceErrors",
        "UnwrapAnswer",
        "default_pipeline",
    ],
}

if not TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"streamkit.{module}"), name)
                return globals()[name]
        if name.isidentifier() and not name.startswith("_") and importlib.util.find_spec(f"streamkit.{name}"):
            return importlib.import_module(f"streamkit.{name}")
        raise AttributeError(f"module 'streamkit' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
