"""Sound text, sound tool calls or a clear error from any OpenAI-compatible chat stream."""

from streamkit.drivers.streams import AsyncStream, Stream
from streamkit.drivers.wrap import wrap, wrap_sync
from streamkit.errors import StreamError
from streamkit.events import (
    Event,
    Extra,
    Failure,
    Finish,
    Notice,
    Reasoning,
    Text,
    ToolCall,
    ToolCallDelta,
    Usage,
)
from streamkit.guard.transport import AsyncTransport, Transport, async_http_client, http_client
from streamkit.limits import Limits
from streamkit.pipeline import Context, Pipeline, Stage
from streamkit.stages import (
    DropRepeatedText,
    ExtractToolCalls,
    RepairArguments,
    SplitReasoning,
    SurfaceErrors,
    default_pipeline,
)
from streamkit.step import Step

__all__ = [
    "AsyncStream",
    "AsyncTransport",
    "Context",
    "DropRepeatedText",
    "Event",
    "Extra",
    "ExtractToolCalls",
    "Failure",
    "Finish",
    "Limits",
    "Notice",
    "Pipeline",
    "Reasoning",
    "RepairArguments",
    "SplitReasoning",
    "Stage",
    "Step",
    "Stream",
    "StreamError",
    "SurfaceErrors",
    "Text",
    "ToolCall",
    "ToolCallDelta",
    "Transport",
    "Usage",
    "async_http_client",
    "default_pipeline",
    "http_client",
    "wrap",
    "wrap_sync",
]
