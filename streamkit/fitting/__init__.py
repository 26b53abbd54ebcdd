"""Fits a request to a server that has refused it. Nothing here sends or remembers anything."""

from streamkit.fitting.choosing import fit_for, fitted
from streamkit.fitting.remedy import Fit, Remedy
from streamkit.fitting.table import NO_TOOL_SUPPORT, REMEDIES, TOOLS_IN_PROMPT, lacks_tool_support
from streamkit.fitting.token_limit import is_final

__all__ = [
    "NO_TOOL_SUPPORT",
    "REMEDIES",
    "TOOLS_IN_PROMPT",
    "Fit",
    "Remedy",
    "fit_for",
    "fitted",
    "is_final",
    "lacks_tool_support",
]
