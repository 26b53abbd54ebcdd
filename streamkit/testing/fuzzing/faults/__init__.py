"""The kinds of fault. Each module adds its own to `FAULTS`."""

from streamkit.testing.fuzzing.faults import arguments, failures, healthy, not_calls, second_tries, text, text_calls
from streamkit.testing.fuzzing.faults.kinds import FAULTS, scenario

__all__ = ["FAULTS", "arguments", "failures", "healthy", "not_calls", "scenario", "second_tries", "text", "text_calls"]
