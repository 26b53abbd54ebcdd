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

# While no event comes, this one passes through the stages, so that the driver can send a heartbeat.
_PULSE = Extra()


async def through_async_stages(
    exchange: Exchange, reads: AsyncGenerator[list[Event], None]
) -> AsyncGenerator[Any, None]:
    """A generator pulls, so two cannot share a source without tasks. Other choices wait until the first has ended."""
    waiting: dict[int, list[Event]] = {}
    ending: list[Event] = []
    with exchange:
        async with aclosing(_with_ending(exchange, reads)) as batches:
            choice: int | None = 0
            while choice is not None:
                source = _replayed(waiting[choice]) if choice else _first_choice(exchange, batches, waiting)
                async with AsyncExitStack() as stack:
                    events = _closed_by(stack, source)
                    for stage in exchange.setup.pipeline.async_stages:
                        events = _closed_by(stack, stage(events))
                    try:
                        async for event in events:
                            if isinstance(event, ENDING):
                                ending.append(_checked(event, choice))
                                continue
                            leaving = [] if event is _PULSE else [_checked(event, choice)]
                            for item in exchange.admit(leaving):
                                yield item
                    except StreamError as error:
                        ending.append(Failure(error))
                if choice == 0 and not (exchange.has_one_choice or any(isinstance(e, Failure) for e in ending)):
                    # A stage that has ended the first choice early must not cut the others short.
                    async with aclosing(_first_choice(exchange, batches, waiting)) as rest:
                        ending += [event async for event in rest if isinstance(event, Failure)]
                choice = min((other for other in waiting if other > choice), default=None)
        for item in exchange.close(ending):
            yield item


async def _with_ending(
    exchange: Exchange, reads: AsyncGenerator[list[Event], None]
) -> AsyncGenerator[list[Event], None]:
    async with aclosing(reads):
        async for events in reads:
            yield events
    yield exchange.ending


async def _first_choice(
    exchange: Exchange, batches: AsyncIterator[list[Event]], waiting: dict[int, list[Event]]
) -> AsyncGenerator[Event, None]:
    """The events of the other choices are put into `waiting`."""
    limits = exchange.setup.limits
    room, last_event_at = limits.held_size, time.monotonic()
    async for events in batches:
        for event in events:
            if event.choice != 0:
                waiting.setdefault(event.choice, []).append(event)
                room -= len(getattr(event, "text", " "))
        if room < 0:
            yield Failure(exceeded(limits, "held_size"))
            return
        for event in events:
            if event.choice == 0:
                last_event_at = time.monotonic()
                yield event
        if time.monotonic() - last_event_at >= HEARTBEAT_SECONDS:
            last_event_at = time.monotonic()
            yield _PULSE


async def _replayed(events: list[Event]) -> AsyncGenerator[Event, None]:
    for event in events:
        yield event


def _closed_by(stack: AsyncExitStack, events: AsyncIterator[Event]) -> AsyncIterator[Event]:
    if isinstance(events, AsyncGenerator):
        stack.push_async_callback(events.aclose)
    return events


def _checked(event: object, choice: int) -> Event:
    if not isinstance(event, Event):
        raise TypeError(f"An async stage yielded {type(event).__name__} in place of an event.")
    return event if event.choice == choice else event.replace(choice=choice)
