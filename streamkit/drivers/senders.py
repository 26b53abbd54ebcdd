"""The types of httpx's and httpx2's transports, which share no base class."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Never, Protocol

if TYPE_CHECKING:
    import httpx
    import httpx2

    # Either library's client takes any object with a transport's methods, but its annotations ask for its own class.
    class EitherTransport(httpx.BaseTransport, httpx2.BaseTransport): ...  # type: ignore[misc]

    class EitherAsyncTransport(httpx.AsyncBaseTransport, httpx2.AsyncBaseTransport): ...  # type: ignore[misc]
else:
    EitherTransport = EitherAsyncTransport = object


class Sender(Protocol):
    """A transport for a sync client of either library. `Never` lets it name the request of its own."""

    def handle_request(self, request: Never, /) -> object: ...


class AsyncSender(Protocol):
    """A transport for an async client of either library."""

    def handle_async_request(self, request: Never, /) -> Awaitable[object]: ...
