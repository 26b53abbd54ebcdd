"""All that is known of one request, and those who listen to it."""

import logging
import time
from collections import Counter
from collections.abc import Sequence

from streamkit.errors import Refusal, StreamError
from streamkit.events import Notice, Usage
from streamkit.observing.ids import id_in, new_id, with_id
from streamkit.observing.outcomes import MENDS, ROUTINE, Verdict, verdict_on
from streamkit.request import Request
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.headers import Headers

log = logging.getLogger("streamkit")

_LONGEST_MODEL = 200

_IN_OUR_OWN_WORDS = (
    "incomplete",
    "stalled",
    "unreachable",
    "tool_choice",
    "empty",
    "loop",
    "limit",
    "changed_call",
    "stage",
)
# For the kinds whose own message may quote the server or the model.
_CAUSES = {
    "upstream": "The server reported a failure inside a 200 response.",
    "malformed": "The response is not a chat completion.",
    "truncated_call": "The step was cut inside a call, so no call was delivered.",
    "invalid_arguments": "A call's arguments could not be repaired, so the call was not delivered.",
}


class Listener:
    """Is told of each request as it goes. One listener serves them all, so it keeps nothing of any."""

    room = 0
    """How many bytes of the upstream's bodies it needs kept."""

    def began(self, seen: "Observer") -> None: ...

    def first_output(self, seen: "Observer") -> None: ...

    def notice(self, seen: "Observer", notice: Notice) -> None: ...

    def ended(self, seen: "Observer") -> None: ...


class Observer:
    def __init__(
        self,
        request: Request,
        listeners: Sequence[Listener] = (),
        headers: Headers | None = None,
        *,
        only_observes: bool = False,
        room: int = 0,
    ) -> None:
        self.request = request
        """The client's request, and from its sending on the one that the stages have prepared."""
        self.model = request.model[:_LONGEST_MODEL].encode(errors="replace").decode()
        """The name that the client asked for, fit for a label."""
        self.headers = headers or []
        """The client's, as they go to the upstream."""
        self._given_id = id_in(self.headers)
        self.request_id = "" if headers is None else self._given_id or new_id()
        """The client's, or else the upstream's, or else a new one. Empty where no HTTP request is guarded."""
        self.envelope = Envelope()
        self.finish_reasons: list[str] = []
        self.only_observes, self.began_at = only_observes, time.monotonic()
        self.is_accepted = False
        """Whether the server has answered with a 2xx."""
        self.has_left = False
        """Whether the client went away before the end."""
        self.counts: Counter[str] = Counter()
        """Of each kind of notice, in the order of their first coming."""
        self.error: StreamError | None = None
        self.usage: Usage | None = None
        self.bodies: list[tuple[str, bytearray]] = []
        """Of the upstream's responses, with their routes, as far as there was `room`. Below zero, it ran out."""
        self.room = max([room, *(listener.room for listener in listeners)])
        self.keeps_bodies = self.room > 0
        self._listeners, self._messages, self.has_ended = listeners, dict[str, str](), False
        for listener in listeners:
            listener.began(self)

    def answered(self, headers: Headers) -> None:
        """The upstream's first response has these headers, whatever its status."""
        self.request_id = self._given_id or id_in(headers) or self.request_id

    def began_again(self, request: Request) -> None:
        """The first try's request is being sent, so what earlier sendings of it got is of no more use."""
        self.request, self.bodies = request, []

    def begin_body(self, route: str) -> None:
        self.bodies.append((route, bytearray()))

    def keep(self, data: bytes) -> None:
        self.room -= len(data)
        if self.room >= 0:
            self.bodies[-1][1].extend(data)

    def first_output(self) -> None:
        for listener in self._listeners:
            listener.first_output(self)

    def notice(self, notice: Notice) -> None:
        self.counts[notice.kind] += 1
        self._messages.setdefault(notice.kind, notice.message)
        for listener in self._listeners:
            listener.notice(self, notice)

    def end(self, error: StreamError | None, usage: Usage | None) -> None:
        if self.has_ended:
            return
        self.error, self.usage, self.has_ended = error, usage, True
        # A model that loops may give the same notice a thousand times.
        for kind, count in self.counts.items():
            times = f" ({count:,} times)" if count > 1 else ""
            self._log(kind, self._messages[kind] + times, count=count)
        if error:
            status = error.http_status if isinstance(error, Refusal) else error.status
            self._log(error.kind, without_the_servers_words(error), count=1, status=status)
        for listener in self._listeners:
            listener.ended(self)

    def leave(self) -> None:
        if not self.has_ended:
            self.has_left = True
            self.end(None, None)

    @property
    def outcome(self) -> Verdict:
        return "abandoned" if self.has_left else verdict_on(self.counts, self.error)

    def marked(self, headers: Headers) -> Headers:
        """The response's headers with the id, and with what was changed if it has not been streamed."""
        headers = with_id(headers, self.request_id) if self.request_id else headers
        if self.request.is_streamed or self.only_observes or self.outcome != "mended":
            return headers
        return [*headers, (b"x-streamkit-mended", ", ".join(kind for kind in self.counts if kind in MENDS).encode())]

    @property
    def log_fields(self) -> dict[str, object]:
        return {"request_id": self.request_id, "model": self.model}

    def warn(self, message: str, **fields: object) -> None:
        level = logging.INFO if fields.get("kind") in ROUTINE else logging.WARNING
        log.log(level, "%s%s", message, self._suffix, extra=self.log_fields | fields)

    def log_crash(self, message: str) -> None:
        """With the exception that is being handled."""
        log.exception("%s%s", message, self._suffix, extra=self.log_fields)

    @property
    def _suffix(self) -> str:
        return f" [request {self.request_id}]" if self.request_id else ""

    def _log(self, kind: str, message: str, **fields: object) -> None:
        prefix = "observe-only, so not applied: " if self.only_observes and self.is_accepted else ""
        self.warn(f"{prefix}{kind} (model {self.model!r}): {message}", kind=kind, outcome=self.outcome, **fields)


def without_the_servers_words(error: StreamError) -> str:
    if isinstance(error, Refusal):
        return f"The server answered with HTTP {error.http_status}. {error.remedy}"
    if error.kind in _IN_OUR_OWN_WORDS:
        return str(error)
    return f"{_CAUSES.get(error.kind, 'The response failed.')} {error.remedy}"
