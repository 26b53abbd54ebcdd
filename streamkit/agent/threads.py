"""Calls a function of the user's, sync or async, without blocking the event loop."""

import inspect
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import anyio

T = TypeVar("T")

_busy_threads: set[int] = set()
_changed = threading.Condition()


async def call_aside(function: Callable[[], object], read: Callable[[Any], T]) -> T:
    """What `read` makes of the function's result."""

    def call_and_read() -> Any:
        # An iterator does its work as it is read, and a database's cursor must stay in its thread.
        return result if inspect.isawaitable(result := function()) else read(result)

    result: Any = function() if inspect.iscoroutinefunction(function) else await _in_a_thread(call_and_read)
    return read(await result) if inspect.isawaitable(result) else result


async def _in_a_thread(function: Callable[[], T]) -> T:
    """A cancelled run does not wait for it, and it takes none of the 40 threads that the rest of a program shares."""

    def tracked() -> T:
        with _changed:
            _busy_threads.add(threading.get_ident())
        try:
            return function()
        finally:
            with _changed:
                _busy_threads.discard(threading.get_ident())
                _changed.notify_all()

    return await anyio.to_thread.run_sync(tracked, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))


def wait_for_threads(timeout: float | None = None) -> bool:
    """Wait for the functions that cancelled runs have left behind, and say whether all have ended."""
    with _changed:
        return _changed.wait_for(lambda: not _busy_threads, timeout)
