"""The client for code without an event loop. It runs the async one in a thread, so the two cannot differ."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, Self, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from streamkit.client.client import Answer, Client
from streamkit.client.requests import Messages
from streamkit.events import Event, Text
from streamkit.profiles import Profile
from streamkit.step import Step

T = TypeVar("T")


def _wait(portal: BlockingPortal, function: Callable[[], Awaitable[T]]) -> T:
    future = portal.start_task_soon(function)
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C, the request must not run on


class SyncAnswer:
    def __init__(self, portal: BlockingPortal, answer: Answer) -> None:
        self._portal, self._answer = portal, answer

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        async def next_event() -> Event | None:
            return await anext(self._answer, None)

        if (event := _wait(self._portal, next_event)) is None:
            raise StopIteration
        return event

    def text(self, choice: int = 0) -> Iterator[str]:
        with self:
            yield from (event.text for event in self if isinstance(event, Text) and event.choice == choice)

    def result(self, choice: int = 0) -> Step:
        return _wait(self._portal, partial(self._answer.result, choice))

    def close(self) -> None:
        if not self._answer._events.ag_running:  # type: ignore[attr-defined]
            _wait(self._portal, self._answer.aclose)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class SyncClient:
    """`Client`'s twin, with the same arguments."""

    def __init__(self, name: str | None = None, **options: Any) -> None:
        self._client, self._stack = Client(name, **options), ExitStack()
        self._portal = self._stack.enter_context(start_blocking_portal())
        self._stack.callback(self._portal.call, self._client.aclose)

    def stream(self, messages: Messages, **fields: Any) -> SyncAnswer:
        return SyncAnswer(self._portal, self._client.stream(messages, **fields))

    def complete(self, messages: Messages, **fields: Any) -> Step:
        return self.stream(messages, **fields).result()

    def extract(self, messages: Messages, kind: type[T], **fields: Any) -> T:
        return _wait(self._portal, partial(self._client.extract, messages, kind, **fields))

    def model(self) -> str:
        return _wait(self._portal, self._client.model)

    def profile(self) -> Profile:
        return _wait(self._portal, self._client.profile)

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
