"""How a way in wants its requests treated."""

from dataclasses import dataclass

from streamkit.limits import Limits
from streamkit.pipeline import Pipeline
from streamkit.profiles import Profile
from streamkit.stages import SurfaceErrors


@dataclass(frozen=True, slots=True)
class Setup:
    pipeline: Pipeline
    limits: Limits
    profile: Profile | None = None
    """By default the one that fits each request's model."""
    is_sent: bool = False
    """The first request has left already, so no stage can prepare it."""
    has_server: bool = True
    only_observes: bool = False
    for_framework: bool = False
    """The result goes back on the wire, so nobody will ask for a `Step`."""
    streams_calls: bool = False
    mends_history: bool = False
    fills_defaults: bool = False

    @property
    def refuses_empty(self) -> bool:
        return any(isinstance(stage, SurfaceErrors) and not stage.allow_empty for stage in self.pipeline.stages)
