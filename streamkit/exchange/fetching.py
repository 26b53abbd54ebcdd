"""Exchanges that fetch one JSON object from the server, and generate nothing."""

from collections.abc import Callable, Iterable

from streamkit.errors import Refusal, StreamError
from streamkit.events import Event
from streamkit.exchange.bodies import WholeBody
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.sends import SECONDS_FOR_A_FETCH, Fetch, Send
from streamkit.exchange.setup import Setup
from streamkit.jsontext import Json, dump_bytes
from streamkit.request import Request
from streamkit.wire.messages import MESSAGES, estimate_tokens


class _FetchingExchange(Exchange):
    def __init__(self, send: Send, setup: Setup) -> None:
        super().__init__(send.request, setup)
        self.body = WholeBody(MESSAGES, send.request.body, self.envelope, bytes)
        self._fetch = Fetch(send, setup.limits)
        self._legs = iter([self._fetch])
        self.write_to(self.body)


class CountingExchange(_FetchingExchange):
    """The Messages API's `count_tokens`: the server's own count, or else an estimate."""

    def __init__(self, request: Request, setup: Setup) -> None:
        super().__init__(Send(request, "messages/count_tokens", is_first=True), setup)

    def close(self, ending: list[Event]) -> Iterable[bytes]:
        count, error = self._fetch.answer.get("input_tokens"), self._fetch.error
        if error and (not isinstance(error, Refusal) or error.status in (401, 403)):
            return self.body.refuse(error)
        if not isinstance(count, int):
            try:
                count = estimate_tokens(self._fetch.send.request.body)
            except StreamError as refusal:
                return self.body.refuse(refusal)
        return b"", dump_bytes({"input_tokens": count})


class ListingExchange(_FetchingExchange):
    """Gives the server's list of models to `take`, where it has to be known before a request's way is chosen."""

    def __init__(self, setup: Setup, take: Callable[[Json], None]) -> None:
        super().__init__(Send(Request(), "models", timeout=SECONDS_FOR_A_FETCH), setup)
        self._take = take

    def close(self, ending: list[Event]) -> Iterable[bytes]:
        error = self._fetch.error
        # A refused key or a busy server says nothing of the models, so the next request asks again.
        if error is None or error.status in (404, 405):
            self._take(self._fetch.answer)
        return b"", b""
