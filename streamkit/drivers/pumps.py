"""The two loops that feed an exchange. Each yields the events of one read, which may be none."""

from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, closing

import anyio

from streamkit.drivers.async_stages import through_async_stages
from streamkit.drivers.sources import AsyncSource, SyncSource, as_bytes, read_failure
from streamkit.events import Event
from streamkit.exchange.core import Exchange
from streamkit.jsontext import Json

# After [DONE] the body's end is normally in the same packet, and reading it keeps the connection.
_DRAIN_SECONDS = 0.05


def pump_sync(
    exchange: Exchange, source: SyncSource, ask: Callable[[Json], SyncSource]
) -> Generator[list[Event], None, None]:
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
            yield admit(intake.feed(part if type(part) is bytes else as_bytes(part)))
    yield admit(intake.close(error))
    for child in exchange.regenerations():
        with closing(pump_sync(child, ask(child.request.body), ask)) as reads:
            yield from ([] for _ in reads)
    yield admit(exchange.ending) + exchange.close()


def pump(
    exchange: Exchange, source: AsyncSource, ask: Callable[[Json], AsyncSource]
) -> AsyncGenerator[list[Event], None]:
    if exchange.pipeline._async_stages:
        return through_async_stages(exchange, _pump(exchange, source, ask, gated=False))
    return _pump(exchange, source, ask, gated=True)


async def _pump(
    exchange: Exchange, source: AsyncSource, ask: Callable[[Json], AsyncSource], *, gated: bool
) -> AsyncGenerator[list[Event], None]:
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
            yield admit(intake.feed(part if type(part) is bytes else as_bytes(part)))
        if intake.done and not intake.error:
            with anyio.move_on_after(_DRAIN_SECONDS):
                await source.drain()
    yield admit(intake.close(error))
    for child in exchange.regenerations():
        async with aclosing(pump(child, ask(child.request.body), ask)) as reads:
            async for _ in reads:
                yield []
    yield admit(exchange.ending) + (exchange.close() if gated else [])
