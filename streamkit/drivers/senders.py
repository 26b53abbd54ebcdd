"""The types of httpx's and httpx2's transports, which share no base class."""

from collections.abc import Awaitable
from typing import Never, Protocol


class Sender(Protocol):
    """A transport for a sync client of either library. `Never` lets it name the request of its own."""

    def handle_request(self, request: Never, /) -> object: ...


class AsyncSender(Protocol):
    """A transport for an async client of either library."""

    def handle_async_request(self, request: Never, /) -> Awaitable[object]: ...
