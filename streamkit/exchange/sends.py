"""What an exchange asks a driver to send, and the answers that are no chat completions."""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from streamkit.errors import StreamError
from streamkit.jsontext import Json, load_object
from streamkit.limits import Limits, exceeded
from streamkit.request import Request
from streamkit.wire.headers import JSON, Headers, with_type, without

SECONDS_FOR_A_FETCH = 2.0

_CLIENTS_ROUTE = re.compile(r"/(?:chat/+completions|(responses|messages(?:/count_tokens)?))/*\Z")


class Send(NamedTuple):
    request: Request
    route: Literal["chat/completions", "tokenize", "detokenize", "models", "messages/count_tokens"] = "chat/completions"
    is_first: bool = False
    """Whether the client is to get this response's headers, as for each request of the first try but a continuation."""
    timeout: float | None = None
    """Where it is not worth a long wait: seconds for the whole answer, or with a sync client for each read."""
    delay: float = 0
    """Seconds to wait before it is sent."""
    is_aside: bool = False
    """Whether it only learns something of the server, and so is no part of a recording of the step."""

    @property
    def is_clients_own(self) -> bool:
        return self.is_first and bool(self.request.content) and self.route == "chat/completions"

    @property
    def method(self) -> str:
        return "GET" if self.route == "models" else "POST"

    @property
    def content(self) -> bytes:
        return b"" if self.route == "models" else self.request.to_bytes()

    def path(self, clients: str) -> str:
        found = _CLIENTS_ROUTE.search(clients)
        is_translated = bool(found and found[1])
        if self.route == "chat/completions" and not is_translated:  # `wrap` takes a route of any name.
            return clients
        base = clients[: found.start()] if found else clients
        if self.route in ("tokenize", "detokenize"):  # vLLM serves these beside /v1.
            base = base.removesuffix("/v1")
        return f"{base}/{self.route}"

    def headers(self, clients: Headers) -> Headers:
        if self.is_clients_own:
            return clients
        return with_type(clients if self.is_first else without(clients, b"idempotency-key"), JSON)


class Fetch:
    """One JSON object, read as an `Attempt` is."""

    is_whole = False
    lane = None

    def __init__(self, send: Send, limits: Limits) -> None:
        self.send, self.done = send, False
        self.error: StreamError | None = None
        self._limits, self._body = limits, bytearray()

    def read(self, data: bytes) -> Sequence[Any]:
        self._body += data
        if len(self._body) > self._limits.event_size:
            self.abort(exceeded(self._limits, "event_size"))
        return ()

    def read_end(self, error: StreamError | None) -> Sequence[Any]:
        self.error = self.error or error
        return ()

    def abort(self, error: StreamError) -> None:
        self.done, self.error = True, error

    @property
    def answer(self) -> Json:
        """Empty if there is none."""
        return {} if self.error else load_object(self._body.decode(errors="replace")) or {}
