"""How a way in wants its requests treated."""

from dataclasses import dataclass

from streamkit.fitting import REMEDIES, Remedy
from streamkit.limits import Limits
from streamkit.pipeline import Pipeline
from streamkit.profiles import Profile


@dataclass(frozen=True)
class Setup:
    """All that the core needs to know. It runs the pipeline's stages, and never looks at which they are."""

    pipeline: Pipeline
    limits: Limits
    profile: Profile | None = None
    """By default the one that fits each request's model."""
    is_sent: bool = False
    """Whether the first request has left already, so that no stage can prepare it."""
    has_server: bool = True
    """Whether there is a server that further requests can go to."""
    only_observes: bool = False
    for_framework: bool = False
    """As in `Context`. Nobody will then ask for a `Step`."""
    raw_tokens: bool = True
    trusts_raw_text: bool = False
    """Whether raw text counts as exact without a test of the tokenizer, which a recording does not hold."""
    streams_calls: bool = False
    cuts_loops: bool = False
    fills_defaults: bool = False
    """Whether a request gets its profile's sampling, and not only its history rules."""
    remedies: tuple[Remedy, ...] = REMEDIES
    retries: int = 0
    """How often a failure that may pass is sent again. Only `Client` does that: the other ways in have an SDK above."""

    @property
    def may_edit(self) -> bool:
        """Whether the first request may be changed."""
        return not (self.is_sent or self.only_observes)

    @property
    def may_send(self) -> bool:
        """Whether any further request may be sent."""
        return self.has_server and not self.only_observes
