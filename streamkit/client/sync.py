"""The client for code without an event loop. It runs the async one in a thread, so the two cannot differ."""

import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from functools import cache, partial
from typing import Any, Self, TypeVar

import anyio
from anyio.from_thread import BlockingPortal

from streamkit.client.answer import Answer
from streamkit.client.client import Client
from streamkit.client.requests import Messages
from streamkit.events import Event, Step, Text
from streamkit.profiles import Profile

T = TypeVar("T")

_lock = threading.Lock()


@cache
def _portal(process: int) -> BlockingPortal:
    """One event loop serves all of a process's clients. It is never stopped, so one that is left open cannot hang."""
    started: Future[BlockingPortal] = Future()

    async def serve() -> None:
        async with BlockingPortal() as portal:
            started.set_result(portal)
            await portal.sleep_until_stopped()

    threading.Thread(target=anyio.run, args=(serve,), name="streamkit", daemon=True).start()
    return started.result()


def wait(function: Callable[[], Awaitable[T]]) -> T:
    with _lock:
        portal = _portal(os.getpid())
    future = portal.start_task_soon(function)
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C, the request must not run on


class SyncAnswer:
    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        async def next_event() -> Event | None:
            return await anext(self._answer, None)

        if (event := wait(next_event)) is None:
            raise StopIteration
        return event

    def text(self, choice: int = 0) -> Iterator[str]:
        with self:
            yield from (event.text for event in self if isinstance(event, Text) and event.choice == choice)

    def result(self, choice: int = 0) -> Step:
        return wait(partial(self._answer.result, choice))

    def close(self) -> None:
        if not self._answer._events.ag_running:  # type: ignore[attr-defined]
            wait(self._answer.aclose)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class SyncClient:
    """`Client`'s twin, with the same arguments."""

    def __init__(self, name: str | None = None, **options: Any) -> None:
        self._client = Client(name, **options)
        self.ledger = self._client.ledger

    def stream(self, messages: Messages, **fields: Any) -> SyncAnswer:
        return SyncAnswer(self._client.stream(messages, **fields))

    def complete(self, messages: Messages, **fields: Any) -> Step:
        return self.stream(messages, **fields).result()

    def extract(self, messages: Messages, kind: type[T], **fields: Any) -> T:
        return wait(partial(self._client.extract, messages, kind, **fields))

    def title(self, messages: Messages) -> str:
        return wait(partial(self._client.title, messages))

    def context_size(self) -> int | None:
        return wait(self._client.context_size)

    def model(self) -> str:
        return wait(self._client.model)

    def profile(self) -> Profile:
        return wait(self._client.profile)

    def close(self) -> None:
        wait(self._client.aclose)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
