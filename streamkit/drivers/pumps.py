"""The two loops that feed an exchange.

Each gives the events of every read, even if there are none, to `write`, and yields what that returns.
"""

from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from contextlib import aclosing, closing
from typing import Any

import anyio

from streamkit.drivers.async_stages import through_async_stages
from streamkit.drivers.sources import AsyncSource, SyncSource, as_bytes, read_failure
from streamkit.events import Event
from streamkit.exchange.core import Exchange
from streamkit.jsontext import Json

Write = Callable[[list[Event]], Iterable[Any]]

# After [DONE] the body's end is normally in the same packet, and reading it keeps the connection.
_DRAIN_SECONDS = 0.05


def each_read(events: list[Event]) -> Iterable[list[Event]]:
    return (events,)


def pump_sync(
    exchange: Exchange, source: SyncSource, ask: Callable[[Json], SyncSource], write: Write = each_read
) -> Generator[Any, None, None]:
    intake, admit, error = exchange.intake, exchange.gate.admit, None
    with closing(source):
        while not intake.done:
            try:
                part = next(source.parts)
            except StopIteration:
                break
            except Exception as fault:
                error = read_failure(fault)
                break
            events = intake.feed(part if type(part) is bytes else as_bytes(part))
            if events is None:
                yield part
            else:
                yield from write(admit(events))
    yield from write(admit(intake.close(error)))
    for child in exchange.regenerations():
        with closing(pump_sync(child, ask(child.request.body), ask)) as reads:
            for _ in reads:
                yield from write([])
    yield from write(admit(exchange.ending) + exchange.close())


def pump(
    exchange: Exchange, source: AsyncSource, ask: Callable[[Json], AsyncSource], write: Write = each_read
) -> AsyncGenerator[Any, None]:
    if exchange.pipeline.async_stages:
        return through_async_stages(exchange, _pump(exchange, source, ask, each_read, gated=False), write)
    return _pump(exchange, source, ask, write, gated=True)


async def _pump(
    exchange: Exchange, source: AsyncSource, ask: Callable[[Json], AsyncSource], write: Write, *, gated: bool
) -> AsyncGenerator[Any, None]:
    intake, read, error = exchange.intake, source.parts.__anext__, None
    admit = exchange.gate.admit if gated else list
    async with aclosing(source):
        while not intake.done:
            try:
                part = await read()
            except StopAsyncIteration:
                break
            except Exception as fault:
                error = read_failure(fault)
                break
            events = intake.feed(part if type(part) is bytes else as_bytes(part))
            if events is None:
                yield part
            else:
                for item in write(admit(events)):
                    yield item
        if intake.done and not intake.error:
            with anyio.move_on_after(_DRAIN_SECONDS):
                await source.drain()
    for item in write(admit(intake.close(error))):
        yield item
    for child in exchange.regenerations():
        async with aclosing(pump(child, ask(child.request.body), ask)) as reads:
            async for _ in reads:
                for item in write([]):
                    yield item
    for item in write(admit(exchange.ending) + (exchange.close() if gated else [])):
        yield item
