"""The Messages API's `count_tokens`: the server's own count, or else an estimate."""

from collections.abc import Iterable

from streamkit.errors import Refusal, StreamError
from streamkit.events import Event
from streamkit.exchange.bodies import WholeBody
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.sends import Fetch, Send
from streamkit.exchange.setup import Setup
from streamkit.jsontext import dump_bytes
from streamkit.request import Request
from streamkit.wire.messages import MESSAGES, estimate_tokens


class CountingExchange(Exchange):
    def __init__(self, request: Request, setup: Setup) -> None:
        super().__init__(request, setup)
        self.body = WholeBody(MESSAGES, request.body, self.envelope, bytes)
        self._fetch = Fetch(Send(request, "messages/count_tokens", is_first=True), setup.limits)
        self._legs = iter([self._fetch])
        self.write_to(self.body)

    def close(self, ending: list[Event]) -> Iterable[bytes]:
        count, error = self._fetch.answer.get("input_tokens"), self._fetch.error
        try:
            if error and (not isinstance(error, Refusal) or error.status in (401, 403)):
                raise error
            count = count if isinstance(count, int) else estimate_tokens(self._fetch.send.request.body)
        except StreamError as refusal:
            return self.body.refuse(refusal)
        return b"", dump_bytes({"input_tokens": count})
