"""The body that the client gets: mended by a pump, or only observed."""

import logging
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator
from contextlib import aclosing, closing, suppress
from itertools import chain

from streamkit.drivers.pumps import pump, pump_sync
from streamkit.drivers.relay import Relay
from streamkit.drivers.sources import AsyncSource, SyncSource
from streamkit.errors import StreamError
from streamkit.jsontext import Json

log = logging.getLogger("streamkit")


def guarded_sync(relay: Relay, source: SyncSource, ask: Callable[[Json], SyncSource]) -> Generator[bytes, None, None]:
    """Its first part is empty, and comes when `relay.status` is final."""

    def observed() -> Generator[bytes, None, None]:
        with closing(source), _Observer(relay) as observer:
            yield b""
            yield from map(observer.feed, source.parts)

    def mended() -> Generator[bytes, None, None]:
        with closing(source):
            first = _taped_sync(relay, SyncSource(chain(source.parts)))  # a chain cannot be closed
            yield from pump_sync(relay.exchange, first, lambda body: _taped_sync(relay, ask(body)), relay.write)
            # A client that reads on after [DONE] would wait for the body's end anyway, and keeps its connection so.
            with suppress(Exception):
                deque(() if relay.exchange.gate.error else source.parts, maxlen=0)

    return observed() if relay.guard.observe_only else mended()


def guarded(relay: Relay, source: AsyncSource, ask: Callable[[Json], AsyncSource]) -> AsyncGenerator[bytes, None]:
    async def observed() -> AsyncGenerator[bytes, None]:
        async with aclosing(source):
            with _Observer(relay) as observer:
                yield b""
                async for part in source.parts:
                    yield observer.feed(part)

    if relay.guard.observe_only:
        return observed()
    return pump(relay.exchange, _taped(relay, source), lambda body: _taped(relay, ask(body)), relay.write)


def _taped_sync(relay: Relay, source: SyncSource) -> SyncSource:
    if not relay.records:
        return source
    relay.tapes.append(bytearray())
    return SyncSource(map(relay.record, source.parts), source)


def _taped(relay: Relay, source: AsyncSource) -> AsyncSource:
    async def parts() -> AsyncIterator[bytes]:
        async for part in source.parts:
            yield relay.record(part)

    if not relay.records:
        return source
    relay.tapes.append(bytearray())
    return AsyncSource(parts(), source, drains=True)


class _Observer:
    """Turns the sync pump by hand, one read for each part. Nothing that happens in it reaches the client."""

    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._next: bytes | Exception | None = None
        self._reads = pump_sync(relay.exchange, _taped_sync(relay, SyncSource(self._parts())), _refuse_to_ask)

    def feed(self, part: bytes) -> bytes:
        self._turn(part)
        if self._relay.exchange.intake.done:  # clients stop reading at [DONE]
            self._turn(None)
        return part

    def __enter__(self) -> "_Observer":
        return self

    def __exit__(self, _: object, fault: BaseException | None, __: object) -> None:
        if fault is None or isinstance(fault, Exception):
            self._turn(fault)
        self._reads.close()

    def _turn(self, given: bytes | Exception | None) -> None:
        self._next = given
        try:
            for events in self._reads:
                self._relay.watch(events)
                if isinstance(given, bytes):
                    break
        except Exception:
            log.exception("A stage failed, so the rest of this response is not observed.")

    def _parts(self) -> Iterator[bytes]:
        while isinstance(self._next, bytes):
            yield self._next
        if self._next:
            raise self._next


def _refuse_to_ask(body: Json) -> SyncSource:
    def parts() -> Iterator[bytes]:
        raise StreamError("Observe-only mode sends no request.", kind="incomplete")
        yield

    return SyncSource(parts())
