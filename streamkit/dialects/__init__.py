"""The ways in which models write tool calls as text, and what you need to add one."""

from streamkit.arguments.cursor import NotMine, NotYet
from streamkit.dialects import (
    deepseek,
    gemma,
    glm,
    harmony,
    invoke,
    json_calls,
    kimi,
    mistral,
    pythonic,
    qwen,
)
from streamkit.dialects.dialect import Call, Dialect
from streamkit.dialects.markup import Markup
from streamkit.dialects.reading import FENCE

__all__ = ["DIALECTS", "Call", "Dialect", "Markup", "NotMine", "NotYet"]

DIALECTS: tuple[Dialect, ...] = (
    *json_calls.DIALECTS,
    FENCE,
    *gemma.DIALECTS,
    *qwen.DIALECTS,
    *mistral.DIALECTS,
    *invoke.DIALECTS,
    *glm.DIALECTS,
    *deepseek.DIALECTS,
    *kimi.DIALECTS,
    *harmony.DIALECTS,
    *pythonic.DIALECTS,
)
"""Those that `ExtractToolCalls` knows by default. Where several share a marker, they are tried in this order."""
