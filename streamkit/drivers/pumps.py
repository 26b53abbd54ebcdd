"""The loop that feeds an exchange, sync and async. A way in supplies the function that sends."""

import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import ExitStack, aclosing, closing, nullcontext
from typing import Any

import anyio

from streamkit.drivers.async_stages import through_async_stages
from streamkit.drivers.sources import AsyncSource, FeedingFailed, SyncSource, as_bytes
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.sends import Send

SendSync = Callable[[Send], SyncSource]
SendAsync = Callable[[Send], Awaitable[AsyncSource]]
"""Gives the body of a 2xx response, and raises for any other."""


def pump_sync(exchange: Exchange, send: SendSync) -> Generator[Any, None, None]:
    to_drain: list[SyncSource] = []
    with exchange, ExitStack() as sources:
        while request := exchange.next_request():
            while to_drain and not request.timeout:  # On a full pool, the next request would wait for ever.
                to_drain.pop().close()
            if request.delay:
                time.sleep(request.delay)
            if exchange.was_left:
                break
            try:
                source, fault = sources.enter_context(closing(send(request))), None
            except Exception as error:
                yield from exchange.receive_end(error)
                continue
            yield from exchange.receive_head()
            while exchange.wants_input:
                try:
                    part = next(source.parts)
                except Exception as error:
                    fault = None if isinstance(error, StopIteration) else error
                    break
                yield from exchange.receive(part if type(part) is bytes else as_bytes(part))
            if source.drains and request.is_first and exchange.response_is_whole:
                to_drain.append(source)
            else:
                source.close()
            yield from exchange.receive_end(fault)
        yield from exchange.close(exchange.ending)
        # No timer can end a sync read. But a client that reads on after [DONE] would wait for the body's end anyway.
        for source in to_drain:
            source.drain()


def pump(exchange: Exchange, send: SendAsync) -> AsyncGenerator[Any, None]:
    if exchange.setup.pipeline.async_stages:
        return through_async_stages(exchange, _pump(exchange, send, closes=False))
    return _pump(exchange, send, closes=True)


async def _within(request: Send, send: SendAsync) -> AsyncSource:
    with anyio.fail_after(request.timeout):
        async with aclosing(await send(request)) as source:
            return AsyncSource([part async for part in source.parts])


async def _pump(exchange: Exchange, send: SendAsync, *, closes: bool) -> AsyncGenerator[Any, None]:
    with exchange if closes else nullcontext():
        while request := exchange.next_request():
            if request.delay:
                await anyio.sleep(request.delay)
            if exchange.was_left:
                break
            try:
                source, fault = await (_within(request, send) if request.timeout else send(request)), None
            except Exception as error:
                for item in exchange.receive_end(error):
                    yield item
                continue
            async with aclosing(source):
                for item in exchange.receive_head():
                    yield item
                read = source.parts.__anext__
                while exchange.wants_input:
                    try:
                        part = await read()
                    except FeedingFailed as failed:
                        raise failed.crash from failed.crash.__cause__
                    except Exception as error:
                        fault = None if isinstance(error, StopAsyncIteration) else error
                        break
                    if not exchange.wants_input:  # The source has fed it the rest meanwhile.
                        break
                    for item in exchange.receive(part if type(part) is bytes else as_bytes(part)):
                        yield item
                    part = item = b""  # Such a source may take the rest of the stream, and these may be large.
                if exchange.response_is_whole:
                    await source.drain()
            for item in exchange.receive_end(fault):
                yield item
        for item in exchange.close(exchange.ending) if closes else ():
            yield item
