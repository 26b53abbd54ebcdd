"""How a way in wants its requests treated."""

from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from streamkit.limits import Limits
from streamkit.pipeline import Pipeline, Stage
from streamkit.profiles import Profile
from streamkit.stages import ReadRawTokens, RepairArguments, SurfaceErrors


@dataclass(frozen=True)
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
    """As in `Context`. Nobody will then ask for a `Step`."""
    raw_tokens: bool = True
    streams_calls: bool = False
    mends_history: bool = False
    fills_defaults: bool = False

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        # The raw text would bring back what a user's earlier stage has taken out, as one that redacts does.
        earlier = takewhile(lambda stage: not isinstance(stage, ReadRawTokens), self.pipeline.stages)
        may_read = self.raw_tokens and self.may_ask and not any(map(_is_users_filter, earlier))
        return tuple(stage for stage in self.pipeline.stages if may_read or not isinstance(stage, ReadRawTokens))

    @property
    def may_edit(self) -> bool:
        return not (self.is_sent or self.only_observes)

    @cached_property
    def may_ask(self) -> bool:
        """Whether any further request may be sent."""
        is_forbidden = any(isinstance(s, RepairArguments) and not s.regenerate for s in self.pipeline.stages)
        return self.has_server and not (self.only_observes or is_forbidden)

    @cached_property
    def reads_raw_tokens(self) -> bool:
        return any(isinstance(stage, ReadRawTokens) for stage in self.stages)

    @cached_property
    def judges_steps(self) -> bool:
        return any(isinstance(stage, SurfaceErrors) for stage in self.stages)

    @cached_property
    def refuses_empty(self) -> bool:
        return any(isinstance(stage, SurfaceErrors) and not stage.allow_empty for stage in self.stages)

    @cached_property
    def keeps_text(self) -> bool:
        """For a `Step`, or for the message that a user's stage may add to it in a second try."""
        return not self.for_framework or any(map(_is_users_filter, self.stages))


def _is_users_filter(stage: Stage) -> bool:
    is_built_in = type(stage).__module__.startswith("streamkit.stages.")
    return not is_built_in and (type(stage).feed is not Stage.feed or type(stage).flush is not Stage.flush)
