"""Runs the proxy's answers as plain asyncio tasks, on one clock.

The middleware's way, a task group and a timer for each stream, costs 9 KB a stream, and more CPU than the stages.
"""

import asyncio
import time
from collections.abc import Coroutine
from contextvars import Context, copy_context
from typing import Any

from streamkit.asgi.answer import SHORTEST_TICK, Answer
from streamkit.asgi.messages import Receive, client_left


async def until_client_leaves(work: Coroutine[Any, Any, None], receive: Receive) -> None:
    working, listening = asyncio.create_task(work), asyncio.create_task(client_left(receive))
    working.add_done_callback(lambda _: listening.cancel())
    listening.add_done_callback(lambda _: working.cancel())
    try:
        await working
    except asyncio.CancelledError:
        if (own := asyncio.current_task()) and own.cancelling():  # by the server, and not by the client's leaving
            raise


class OpenAnswers:
    def __init__(self) -> None:
        self._contexts: dict[Answer, Context] = {}
        """What each logs with."""
        self._due: dict[Answer, float] = {}
        """When each may next need a tick. To ask all of them on each stroke would cost as much as their stages."""
        self._ticks: dict[Answer, asyncio.Task[None]] = {}
        self._timer: asyncio.TimerHandle | None = None

    async def run(self, answer: Answer, receive: Receive) -> None:
        self._contexts[answer], self._due[answer] = copy_context(), 0.0
        self._wind()
        try:
            async with answer:
                await until_client_leaves(answer.run(), receive)
        finally:
            del self._contexts[answer], self._due[answer]
            if tick := self._ticks.pop(answer, None):
                tick.cancel()

    def _wind(self) -> None:
        if self._contexts and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(SHORTEST_TICK, self._strike, context=Context())

    def _strike(self) -> None:
        self._timer = None
        self._wind()
        self._ticks = {answer: tick for answer, tick in self._ticks.items() if not tick.done()}
        now = time.monotonic()
        for answer in [answer for answer, due in self._due.items() if due <= now]:
            seconds = answer.seconds_to_tick
            self._due[answer] = now + seconds
            if seconds <= 0 and answer not in self._ticks:
                # Each in a task, since a client that does not read would hold up all the others.
                self._ticks[answer] = asyncio.create_task(answer.tick(), context=self._contexts[answer])
