"""Whether to send a request again, and when."""

import random
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

from streamkit.errors import StreamError

LONGEST_WAIT = 120


def seconds_to_wait(error: StreamError, headers: Mapping[str, str], attempt: int) -> float | None:
    """None when another try would not help, or when the server asks for more patience than a caller expects."""
    may_pass = error.kind in ("http", "upstream", "incomplete", "stalled") and (
        error.status in (408, 409, 429) or error.status >= 500
    )
    if not {"true": True, "false": False}.get(headers.get("x-should-retry", ""), may_pass):
        return None
    if (asked := _asked_for(headers)) is not None:
        return asked if asked <= LONGEST_WAIT else None
    return min(0.5 * 2.0**attempt, 8) * random.uniform(0.75, 1)


def _asked_for(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) * unit) >= 0:
                return seconds
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(mktime_tz((*date[:9], date[9] or 0)) - time.time(), 0)
    return None
