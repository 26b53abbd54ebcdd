"""Tries the ways to answer one ASGI request, until an answer stands."""

from collections.abc import Awaitable, Callable, Iterable

from anyio.lowlevel import checkpoint

from streamkit.asgi.messages import Message, Send
from streamkit.drivers.guard import Guarded, Way

Take = Callable[[Guarded | None, Send], Awaitable[None]]
"""Answers the request through the guard, or with None by sending it on unchanged."""


async def try_ways(ways: Iterable[Way], take: Take, send: Send) -> bool:
    """False if no answer stood, so that the client still waits for one."""
    for guarded, stands in ways:
        if stands is None:
            await take(guarded, send)
            return True
        trial = _Trial(stands, send)
        await take(guarded, trial.send)
        if not trial.has_failed:
            return True
    return False


class _Trial:
    """Lets an answer reach the client only if its status stands."""

    def __init__(self, stands: Callable[[int], bool], send: Send) -> None:
        self._stands, self._send = stands, send
        self.has_failed = False

    def send(self, message: Message) -> Awaitable[None]:
        # It is no coroutine itself, since one more would cost each chunk of a stream.
        if message["type"] == "http.response.start":
            self.has_failed = not self._stands(message["status"])
        return checkpoint() if self.has_failed else self._send(message)
