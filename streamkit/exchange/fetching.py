"""Exchanges that fetch one JSON object from the server, and generate nothing."""

from collections.abc import Iterable

from streamkit.errors import Refusal, StreamError
from streamkit.events import Event
from streamkit.exchange.bodies import WholeBody
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.sends import SECONDS_FOR_A_FETCH, Fetch, Send
from streamkit.exchange.server import ServerFacts
from streamkit.exchange.setup import Setup
from streamkit.jsontext import dump_bytes
from streamkit.request import Request
from streamkit.wire.failures import could_not_connect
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
    """Learns the server's list of models, where that has to be known before a request's way is chosen."""

    def __init__(self, setup: Setup, server: ServerFacts) -> None:
        super().__init__(Send(Request(), "models", timeout=SECONDS_FOR_A_FETCH, is_aside=True), setup)
        self._server = server
        server.asks_for_list()

    def close(self, ending: list[Event]) -> Iterable[bytes]:
        error = self._fetch.error
        if error is None or error.status in (404, 405):
            self._server.listed(self._fetch.answer)
        elif not could_not_connect(error):
            self._server.gave_no_list()
        return b"", b""
