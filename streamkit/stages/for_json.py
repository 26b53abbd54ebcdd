"""The stages for an answer that is all JSON."""

from streamkit.pipeline import Context
from streamkit.stages.split_reasoning import SplitReasoning
from streamkit.stages.surface_errors import SurfaceErrors


class _SplitOffReasoning(SplitReasoning):
    def _leaves_tokens(self, context: Context) -> bool:
        return True  # the whole text is arguments


FOR_JSON = SurfaceErrors() | _SplitOffReasoning()
