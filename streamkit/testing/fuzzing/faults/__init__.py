"""The kinds of fault. Each module adds its own to `FAULTS` when it is imported."""

from streamkit.testing.fuzzing.faults import (  # noqa: F401
    arguments,
    broken_off,
    failures,
    healthy,
    not_calls,
    overload,
    raw_tokens,
    refusals,
    second_tries,
    text,
    text_calls,
)
from streamkit.testing.fuzzing.faults.kinds import FAULTS, scenario, single_responses

__all__ = ["FAULTS", "scenario", "single_responses"]
