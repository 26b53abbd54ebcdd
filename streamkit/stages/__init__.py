"""The default stages, and the pipeline that they make."""

from streamkit.pipeline import Pipeline, Stage
from streamkit.pipeline.stage import StageLike
from streamkit.stages.catch_loops import CatchLoops
from streamkit.stages.drop_repeated_text import DropRepeatedText
from streamkit.stages.extract_tool_calls import ExtractToolCalls
from streamkit.stages.read_raw_tokens import ReadRawTokens
from streamkit.stages.repair_arguments import RepairArguments
from streamkit.stages.split_reasoning import SplitReasoning
from streamkit.stages.surface_errors import SurfaceErrors
from streamkit.stages.unwrap_answer import UnwrapAnswer

__all__ = [
    "CatchLoops",
    "DropRepeatedText",
    "ExtractToolCalls",
    "ReadRawTokens",
    "RepairArguments",
    "SplitReasoning",
    "SurfaceErrors",
    "UnwrapAnswer",
    "default_pipeline",
]

_DEFAULTS = (
    SurfaceErrors(),
    SplitReasoning(),
    ExtractToolCalls(),
    ReadRawTokens(),
    UnwrapAnswer(),
    RepairArguments(),
    DropRepeatedText(),
    CatchLoops(),
)


def default_pipeline(*replacements: Stage) -> Pipeline:
    """All the default stages. Each of `replacements` takes the place of the stage of its class."""
    stages: dict[type[Stage], Stage] = {type(stage): stage for stage in _DEFAULTS}
    for replacement in replacements:
        kind = next((kind for kind in stages if isinstance(replacement, kind)), None)
        if kind is None:
            raise TypeError(
                f"{replacement!r} replaces none of the default stages. Add it with `default_pipeline() | stage`."
            )
        stages[kind] = replacement
    return Pipeline(*stages.values())


def whole_pipeline(subject: StageLike) -> Pipeline:
    """For testing: a lone stage is put where it will run, after the default ones."""
    return subject if isinstance(subject, Pipeline) else default_pipeline() | subject
