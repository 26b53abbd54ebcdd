"""A semaphore that tasks of different threads and event loops can share, as anyio's cannot be."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

import anyio


class Turns:
    """A queue whose first `at_once` members have a turn."""

    def __init__(self, at_once: int) -> None:
        self._at_once = at_once
        self._queue: list[Callable[[], object]] = []
        self._lock = threading.Lock()

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        ready = anyio.Event()
        wake = _from_any_thread(ready.set)
        with self._lock:
            self._queue.append(wake)
            must_wait = len(self._queue) > self._at_once
        try:
            if must_wait:
                await ready.wait()
            yield
        finally:
            with self._lock, suppress(RuntimeError):  # the next one's loop may have been closed
                del self._queue[place := self._queue.index(wake)]
                if place < self._at_once <= len(self._queue):
                    self._queue[self._at_once - 1]()


def _from_any_thread(function: Callable[[], None]) -> Callable[[], object]:
    """anyio's own way waits for the other loop, which may be waiting for this one."""
    with suppress(RuntimeError):
        return partial(asyncio.get_running_loop().call_soon_threadsafe, function)
    import trio

    return partial(trio.lowlevel.current_trio_token().run_sync_soon, function)
