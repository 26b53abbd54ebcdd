"""How long to pause before a request is sent again."""

import random
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

from streamkit.errors import StreamError

_LONGEST_ASKED_PAUSE = 120


def pause_after(error: StreamError, earlier_retries: int) -> float | None:
    """As the vendors' SDKs do it. None if the error would only come again, or the server asks for too much patience."""
    if not _may_pass(error):
        return None
    asked = _asked_for(error.headers)
    if asked is None:
        return min(0.5 * 2.0**earlier_retries, 8) * random.uniform(0.75, 1)
    return asked if asked <= _LONGEST_ASKED_PAUSE else None


def pause_for_restart(earlier_pauses: int) -> float:
    """The wide spread keeps the waiting requests from all reaching the new server in the same instant."""
    return min(0.5 * 2.0 ** min(earlier_pauses, 3), 4) * random.uniform(0.25, 1)


def _may_pass(error: StreamError) -> bool:
    advice = error.headers.get("x-should-retry")
    if advice in ("true", "false"):
        return advice == "true"
    is_transient = error.status in (408, 409, 429) or error.status >= 500
    return is_transient and error.kind in ("http", "upstream", "incomplete", "stalled")


def _asked_for(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) * unit) >= 0:
                return seconds
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(mktime_tz((*date[:9], date[9] or 0)) - time.time(), 0)
    return None
