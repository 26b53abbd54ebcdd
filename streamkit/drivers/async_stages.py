"""Runs the async generators that end a pipeline."""

import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, aclosing
from typing import Any

from streamkit.errors import Failure, StreamError
from streamkit.events import Event, Extra
from streamkit.exchange.attempt import ENDING
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.outputs import HEARTBEAT_SECONDS
from streamkit.limits import exceeded

_PULSE = Extra()


async def through_async_stages(
    exchange: Exchange, reads: AsyncGenerator[list[Event], None]
) -> AsyncGenerator[Any, None]:
    """A generator pulls, so two cannot share a source without tasks. Other choices wait until the first has ended."""
    waiting: dict[int, list[Event]] = {}
    held: list[Event] = []

    async def with_ending() -> AsyncGenerator[list[Event], None]:
        async with aclosing(reads):
            async for events in reads:
                yield events
        yield exchange.ending

    async def first_choice() -> AsyncGenerator[Event, None]:
        room, last_event = exchange.setup.limits.held_size, time.monotonic()
        async for events in batches:
            for event in events:
                if event.choice == 0:
                    last_event = time.monotonic()
                    yield event
                    continue
                waiting.setdefault(event.choice, []).append(event)
                if (room := room - len(getattr(event, "text", " "))) < 0:
                    yield Failure(exceeded(exchange.setup.limits, "held_size"))
                    return
            if time.monotonic() - last_event >= HEARTBEAT_SECONDS:  # lets the driver send a heartbeat
                last_event = time.monotonic()
                yield _PULSE

    async def replay(choice: int) -> AsyncGenerator[Event, None]:
        for event in waiting[choice]:
            yield event

    with exchange:
        async with aclosing(with_ending()) as batches:
            choice: int | None = 0
            while choice is not None:
                async with AsyncExitStack() as stack:
                    events = await _closed_by(stack, replay(choice) if choice else first_choice())
                    for stage in exchange.setup.pipeline.async_stages:
                        events = await _closed_by(stack, stage(events))
                    try:
                        async for event in events:
                            if isinstance(event, ENDING):
                                held.append(_checked(event, choice))
                                continue
                            for item in exchange.admit([] if event is _PULSE else [_checked(event, choice)]):
                                yield item
                    except StreamError as error:
                        held.append(Failure(error))
                choice = min((other for other in waiting if other > choice), default=None)
        for item in exchange.close(held):
            yield item


async def _closed_by(stack: AsyncExitStack, events: AsyncIterator[Event]) -> AsyncIterator[Event]:
    if isinstance(events, AsyncGenerator):
        stack.push_async_callback(events.aclose)
    return events


def _checked(event: object, choice: int) -> Event:
    if not isinstance(event, Event):
        raise TypeError(f"An async stage yielded {type(event).__name__} in place of an event.")
    return event if event.choice == choice else event.replace(choice=choice)
