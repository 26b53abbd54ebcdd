"""Records in Redis or Valkey, which replicas can share. Each is a hash: its data, and a field for each holder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from streamkit.storing.records import Change, store_failed

_PREFIX = "streamkit:"
_DATA = "data"
_SECONDS_TO_WAIT = 2
_RELEASE = f"""
redis.call('HDEL', KEYS[1], ARGV[1])
if redis.call('HLEN', KEYS[1]) > redis.call('HEXISTS', KEYS[1], '{_DATA}') then return 0 end
return redis.call('DEL', KEYS[1])
"""


class RedisRecords:
    def __init__(self, url: str, seconds: float) -> None:
        """It connects when it is first used, so a proxy starts while its store is down."""
        self._milliseconds = max(round(seconds * 1000), 1)
        try:
            self._client = redis.Redis.from_url(
                url,
                socket_timeout=_SECONDS_TO_WAIT,
                socket_connect_timeout=_SECONDS_TO_WAIT,
                # One more try replaces a connection that a restart has closed.
                retry=Retry(NoBackoff(), 1, (redis.ConnectionError,)),
            )
            pool = self._client.connection_pool
            pool.connection_class(**pool.connection_kwargs)  # only this finds an unknown option in the URL's query
        except (ValueError, TypeError, redis.RedisError):
            # The library's message may quote the password.
            remedy = "Its form is redis://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded."
            raise store_failed("its URL is not valid", remedy) from None

    def read(self, names: Sequence[str]) -> dict[str, bytes]:
        with _reporting_failure(), self._client.pipeline(transaction=False) as commands:
            for name in names:
                commands.hget(_PREFIX + name, _DATA)
            return {name: data for name, data in zip(names, commands.execute(), strict=True) if data is not None}

    def write(self, change: Change) -> None:
        with _reporting_failure(), self._client.pipeline() as commands:
            for name, data in change.written.items():
                commands.hset(_PREFIX + name, mapping={_DATA: data})
            for name, holder in change.holds:
                commands.hset(_PREFIX + name, holder, "")
            for name in {*change.written, *change.renewed, *(name for name, _ in change.holds)}:
                commands.pexpire(_PREFIX + name, self._milliseconds)
            commands.execute()

    def release(self, name: str, holder: str) -> bool:
        with _reporting_failure():
            return bool(self._client.eval(_RELEASE, 1, _PREFIX + name, holder))


@contextmanager
def _reporting_failure() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as fault:
        # Its message quotes the command, which holds a conversation, or else the store's address.
        raise store_failed(f"Redis or Valkey failed with {type(fault).__name__}") from fault
