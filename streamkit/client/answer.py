"""What `Client.stream` returns."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from typing import Self

from streamkit.events import Event, Step, Text
from streamkit.exchange.exchange import Exchange


class Answer:
    """One step's events, as `wrap` gives them. The request is sent at the first read."""

    def __init__(self, start: Callable[[list[Exchange]], AsyncGenerator[Event, None]]) -> None:
        self._attempts: list[Exchange] = []
        self._events = start(self._attempts)

    def __aiter__(self) -> AsyncIterator[Event]:
        return self._events

    async def __anext__(self) -> Event:
        return await anext(self._events)

    async def text(self, choice: int = 0) -> AsyncIterator[str]:
        async with self:
            async for event in self:
                if isinstance(event, Text) and event.choice == choice:
                    yield event.text

    async def result(self, choice: int = 0) -> Step:
        async for _ in self:
            pass
        if not self._attempts:
            raise RuntimeError("No request was sent, so there is no result.")
        return self._attempts[-1].result(choice)

    async def aclose(self) -> None:
        await self._events.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
