"""The bounds on what one response may cost."""

from dataclasses import dataclass, fields

from streamkit.advice import advice, option
from streamkit.errors import StreamError

MIB = 1024 * 1024

_MAY_BE_ZERO = ("second_tries", "restart_wait")
_EXCESS = {
    "event_size": "One event is larger than {:,} bytes.",
    "held_size": "The response needs more than {:,} characters to be held in memory.",
    "depth": "JSON in the response is nested more than {:,} levels deep.",
    "calls": "The step has more than {:,} tool calls.",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """Past one of these, a stream ends with a `limit` or `stalled` error."""

    event_size: int = 16 * MIB
    """Bytes in one event, or in a body that is not streamed."""
    held_size: int = 16 * MIB
    """Characters in anything that waits in memory, such as a step's calls."""
    depth: int = 128
    """Levels of nesting in a call's arguments."""
    calls: int = 1024
    """Tool calls in one step."""
    idle_timeout: float = 300
    """Seconds without an event. Keep-alive comments are not events."""
    second_tries: int = 1
    """How often a step may be generated again."""
    restart_wait: float = 120
    """Seconds for which a request waits if a server that has answered before refuses connections."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name in _MAY_BE_ZERO:
                if not value >= 0:
                    raise ValueError(f"{option(field.name)} must be zero or more, not {value!r}.")
            elif not value > 0:
                raise ValueError(f"{option(field.name)} must be above zero, not {value!r}.")


def exceeded(limits: Limits, name: str) -> StreamError:
    return StreamError(
        _EXCESS[name].format(getattr(limits, name)),
        kind="limit",
        remedy=advice("If that is expected, raise {" + name + "}.", "Check that the model is not in a loop."),
    )
