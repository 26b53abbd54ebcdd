"""What a client's wire format must supply. The upstream always speaks chat completions."""

from collections.abc import Sequence
from typing import Protocol

from streamkit.errors import StreamError
from streamkit.events import Event, Notice
from streamkit.jsontext import Json
from streamkit.wire.chat.envelope import Envelope


class Writer(Protocol):
    """One response in the client's format.

    Text, reasoning, `Extra` and `CallPart` come as they leave. The last events come together: the calls, `Usage` and
    each `Finish`, or else one `Failure`. Events with no wire form, such as notices, are passed over.
    """

    def stream(self, events: Sequence[Event]) -> bytes:
        """The next part of an event stream, which may be empty."""

    def heartbeat(self) -> bytes:
        """An event that says nothing, but keeps the client from timing out."""

    def whole(self, events: Sequence[Event], original: bytes) -> bytes:
        """The body of a response that is not streamed, from all its events. `original` is the upstream's."""


class Api(Protocol):
    name: str

    def read(self, body: Json) -> tuple[Json, list[Notice]]:
        """The request as a chat request, and what was left out. Raises a `StreamError` with status 400."""

    def writer(self, body: Json, envelope: Envelope) -> Writer:
        """`body` is the client's. `envelope` fills as the upstream's response is read."""

    def status_of(self, error: StreamError) -> int:
        """The status that makes this API's clients retry the error only if it may pass."""

    def error_body(self, error: StreamError) -> bytes:
        """The body of a response that has the error's status."""
