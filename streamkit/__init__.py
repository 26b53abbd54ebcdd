"""Sound text, sound tool calls or a clear error from any OpenAI-compatible chat stream."""

import logging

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
    "Usage",
    "default_pipeline",
    "wrap",
    "wrap_sync",
]

logging.getLogger("streamkit").addHandler(logging.NullHandler())
