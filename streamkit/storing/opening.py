"""Opens the store that the options name."""

from pathlib import Path
from typing import TypedDict

from streamkit.advice import option
from streamkit.errors import StreamError
from streamkit.extras import needs_extra
from streamkit.limits import MIB
from streamkit.storing.records import Records
from streamkit.storing.sqlite import SqliteRecords

NO_STORE = "none"

_SECONDS_A_DAY = 24 * 60 * 60
_MOST_DAYS = 36_500
_REDIS_SCHEMES = {"redis": "redis", "rediss": "rediss", "valkey": "redis", "valkeys": "rediss"}


class StoreOptions(TypedDict, total=False):
    """The keywords that `Middleware` takes besides `Options`."""

    store: str
    """A SQLite file, a Redis or Valkey URL, or `none`. By default, a store that ends with the process."""
    store_days: float
    """How long a response is kept after its last use: 30 by default."""
    store_limit: int
    """The most bytes that a SQLite store may hold: 128 MiB by default."""


def open_records(options: StoreOptions) -> Records | None:
    """None if nothing is to be stored. A store that cannot be opened is a `ValueError`, like any wrong option."""
    place, days, limit = (
        str(options.get("store", "")),
        options.get("store_days", 30),
        options.get("store_limit", 128 * MIB),
    )
    if not 0 < days <= _MOST_DAYS:
        raise ValueError(f"{option('store_days')} must be above 0 and at most {_MOST_DAYS:,}, not {days}.")
    if limit < MIB:
        raise ValueError(f"{option('store_limit')} counts bytes, and must be at least {MIB}, not {limit}.")
    if place == NO_STORE:
        return None
    try:
        return _open(place, days * _SECONDS_A_DAY, limit)
    except StreamError as error:
        raise ValueError(str(error)) from error


def _open(place: str, seconds: float, limit: int) -> Records:
    scheme, is_url, rest = place.partition("://")
    if not is_url:
        return SqliteRecords(Path(place).expanduser().absolute() if place else None, seconds, limit)
    if scheme.lower() not in _REDIS_SCHEMES:
        raise ValueError(
            f"{option('store')} takes a SQLite file's path, or a URL that begins with redis, rediss, valkey or valkeys."
        )
    with needs_extra("serve"):
        from streamkit.storing.redis import RedisRecords
    return RedisRecords(f"{_REDIS_SCHEMES[scheme.lower()]}://{rest}", seconds)
