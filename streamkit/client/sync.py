"""The client for code without an event loop. It runs the async one in a thread, so the two cannot differ."""

import os
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from typing import Self, TypeVar, Unpack

import anyio
from anyio.from_thread import BlockingPortal

from streamkit.client.answer import Answer
from streamkit.client.client import Client
from streamkit.client.options import Fields
from streamkit.client.requests import Messages
from streamkit.drivers.senders import AsyncSender
from streamkit.events import Event, Step, Text
from streamkit.fitting import Remedy
from streamkit.limits import Limits
from streamkit.pipeline.stage import StageLike
from streamkit.profiles import Profile
from streamkit.providers import Aws, Google, Provider
from streamkit.spending.ledger import Ledger
from streamkit.spending.prices import Price

T = TypeVar("T")

_THREAD = "streamkit"
_lock = threading.Lock()


@cache
def _portal(process: int) -> BlockingPortal:
    """One event loop serves all of a process's clients. It is never stopped, so one that is left open cannot hang."""
    started: Future[BlockingPortal] = Future()

    async def serve() -> None:
        async with BlockingPortal() as portal:
            started.set_result(portal)
            await portal.sleep_until_stopped()

    threading.Thread(target=anyio.run, args=(serve,), name=_THREAD, daemon=True).start()
    return started.result()


def is_in_a_loop() -> bool:
    """Whether an event loop runs in this thread."""
    with suppress(RuntimeError):
        anyio.get_current_task()
        return True
    return False


def is_in_the_shared_loop() -> bool:
    """Whether this is the thread that `wait` runs things in."""
    return threading.current_thread().name == _THREAD


def wait(function: Callable[[], Awaitable[T]], timeout: float | None = None) -> T:
    """Run an async function on the process's one loop, and block until it returns."""
    with _lock:
        portal = _portal(os.getpid())
    outcome: Future[T] = Future()
    ended = threading.Event()

    async def run() -> None:
        try:
            outcome.set_result(await function())
        except BaseException as fault:  # left to the loop, a tool's `sys.exit` would stop it for every caller
            outcome.set_exception(fault)
        finally:
            ended.set()

    task = portal.start_task_soon(run)
    try:
        if not ended.wait(timeout):
            raise TimeoutError(f"There was no result within {timeout} s, so the work was stopped.")
        return outcome.result()
    finally:
        # After Ctrl-C or a timeout the request must not run on, and the caller may want to save the run or go on.
        if not outcome.done():
            task.cancel()
            ended.wait(1)


class SyncAnswer:
    """`Answer` for a `for` loop."""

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
        # Another thread may be in a read, which cannot be closed from here.
        if not aiter(self._answer).ag_running:  # type: ignore[attr-defined]
            wait(self._answer.aclose)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ClientOptions(Fields, total=False):
    """`Client`'s keyword arguments."""

    base_url: str | None
    api_key: str | None
    credentials: Aws | Google | None
    provider: Provider | None
    profile: Profile | None
    pipeline: StageLike | None
    limits: Limits | None
    retries: int
    tools_in_prompt: bool | None
    fast: Client | str | None
    ledger: Ledger | None
    price: Price | None
    context_size: int | None
    transport: AsyncSender | None
    raw_tokens: bool
    remedies: Sequence[Remedy] | None


class SyncClient:
    """`Client`'s twin, with the same arguments."""

    def __init__(self, name: str | None = None, **options: Unpack[ClientOptions]) -> None:
        self.async_client = Client(name, **options)
        """The `Client` that does the work."""
        self.ledger = self.async_client.ledger
        """What its requests have used and cost."""

    def stream(self, messages: Messages, **fields: Unpack[Fields]) -> SyncAnswer:
        """As `Client.stream`."""
        return SyncAnswer(self.async_client.stream(messages, **fields))

    def complete(self, messages: Messages, **fields: Unpack[Fields]) -> Step:
        """As `Client.complete`."""
        return self.stream(messages, **fields).result()

    def extract(self, messages: Messages, kind: type[T], **fields: Unpack[Fields]) -> T:
        """As `Client.extract`."""
        return wait(partial(self.async_client.extract, messages, kind, **fields))

    def read(self, step: Step, kind: type[T]) -> T:
        """As `Client.read`."""
        return wait(partial(self.async_client.read, step, kind))

    def title(self, messages: Messages) -> str:
        """As `Client.title`."""
        return wait(partial(self.async_client.title, messages))

    def context_size(self) -> int | None:
        """As `Client.context_size`."""
        return wait(self.async_client.context_size)

    def model(self) -> str:
        """As `Client.model`."""
        return wait(self.async_client.model)

    def profile(self) -> Profile:
        """As `Client.profile`."""
        return wait(self.async_client.profile)

    def close(self) -> None:
        """As `Client.aclose`."""
        wait(self.async_client.aclose)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
