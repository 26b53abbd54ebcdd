"""Turns that the runs of different threads and event loops can share, as they cannot share anyio's semaphore."""

import asyncio
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

import anyio

# Nothing tells a run that its reader has left for good. So one that has been unread for this long gives way to a run
# that waits, and queues again if it is read again.
_SECONDS_UNREAD = 0.5


class Turns:
    """A queue whose first `at_once` members have a turn."""

    def __init__(self, at_once: int) -> None:
        self._at_once = at_once
        self._queue: dict[Taker, Callable[[], object]] = {}
        """In order, each with the function that wakes it."""
        self._lock = threading.RLock()

    def is_held_by(self, taker: "Taker") -> bool:
        with self._lock:
            return taker in self._holders()

    async def wait(self, taker: "Taker") -> None:
        woken = anyio.Event()
        with self._lock:
            self._queue[taker] = _from_any_thread(woken.set)
        while not self.is_held_by(taker):
            with anyio.move_on_after(_SECONDS_UNREAD):
                await woken.wait()
            self._drop_the_unread()

    def leave(self, taker: "Taker") -> None:
        with self._lock:
            had_a_turn = self.is_held_by(taker)
            self._queue.pop(taker, None)
            if had_a_turn and len(self._queue) >= self._at_once:
                wake = self._queue[self._holders()[-1]]
                with suppress(RuntimeError):  # Its loop may have been closed.
                    wake()

    def _holders(self) -> list["Taker"]:
        return list(islice(self._queue, self._at_once))

    def _drop_the_unread(self) -> None:
        with self._lock:
            for taker in self._holders():
                if time.monotonic() - taker.unread_since >= _SECONDS_UNREAD:
                    self.leave(taker)


class Taker:
    """One run's place in each of its queues."""

    def __init__(self, queues: Sequence[Turns]) -> None:
        self._queues = sorted(queues, key=id)  # In any other order, two runs could wait for each other.
        self.unread_since = math.inf

    async def take(self) -> None:
        """Wait until the run has all of its turns."""
        self.unread_since = math.inf
        if all(queue.is_held_by(self) for queue in self._queues):
            return
        self.leave()
        for queue in self._queues:
            await queue.wait(self)

    def wait_for_the_reader(self) -> None:
        self.unread_since = time.monotonic()

    def leave(self) -> None:
        for queue in self._queues:
            queue.leave(self)


def _from_any_thread(function: Callable[[], None]) -> Callable[[], object]:
    """anyio's own way waits for the other loop, which may be waiting for this one."""
    with suppress(RuntimeError):
        return partial(asyncio.get_running_loop().call_soon_threadsafe, function)
    import trio

    return partial(trio.lowlevel.current_trio_token().run_sync_soon, function)
