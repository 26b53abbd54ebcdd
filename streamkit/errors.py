"""The one error that a stream ends in."""

from collections.abc import Mapping
from typing import Any

from streamkit.advice import advice
from streamkit.events import FILTER, STOP_STRING, TOKEN_LIMIT, Event, Step

KINDS = (
    "http",
    "upstream",
    "incomplete",
    "malformed",
    "empty",
    "truncated_call",
    "invalid_arguments",
    "changed_call",
    "tool_choice",
    "unreachable",
    "request",
    "stalled",
    "limit",
    "loop",
)
CUT_REMEDIES = {
    TOKEN_LIMIT: "Raise max_tokens, or ask for less in one step.",
    FILTER: "Reword the request, or look at the provider's filter settings.",
    STOP_STRING: "Send no stop string that a call may contain.",
}

_STATUS = {"stalled": 504, "limit": 422, "loop": 422, "truncated_call": 422, "unreachable": 503}


class StreamError(Exception):
    """A response failed. Programs read `kind`; the message gives a person the cause and the remedy."""

    kind: str
    """Such as `empty` or `truncated_call`; `docs/troubleshooting.md` has them all. Later releases may add kinds."""
    cause: str
    """What happened. It may quote the server."""
    remedy: str
    """What to change. Unlike the message, it never quotes the server."""
    status: int
    """The server's own status if it gave one, or else the one that a gateway would answer with."""
    original: str
    """The input at fault. It may be private, so the message leaves it out."""
    headers: Mapping[str, str]
    """Those of the response that failed, in lower case, such as `retry-after` and `x-should-retry`."""
    partial: Step | None
    """What had arrived before the failure. It has no calls."""

    def __init__(
        self, cause: str, *, kind: str, remedy: str = "", status: int | None = None, original: str = ""
    ) -> None:
        super().__init__(f"{cause} {remedy}".rstrip())
        self.kind = kind
        self.cause = cause
        self.remedy = remedy
        self.status = status or _STATUS.get(kind, 502)
        self.original = original
        self.headers = {}
        self.partial = None

    def __reduce__(self) -> tuple[Any, ...]:
        # The default would call __init__ without `kind`, and break process pools.
        return Exception.__new__, (type(self), *self.args), self.__dict__


class Refusal(StreamError):
    """The server's own answer with a status other than 2xx, kept whole so that it can be handed on."""

    http_status: int
    body: bytes
    raw_headers: list[tuple[bytes, bytes]]


class Failure(Event, frozen=True):
    """Takes the place of `Finish` on its way through the stages. The caller gets the error raised."""

    error: StreamError
    """What the caller will get."""


def malformed(fault: str, original: str | bytes) -> StreamError:
    return StreamError(
        f"The response is not a chat completion: {fault}.",
        kind="malformed",
        remedy="Check the base URL, and any proxy or login page in front of the server.",
        original=original if isinstance(original, str) else original.decode(errors="replace"),
    )


def incomplete(cause: str, original: str = "") -> StreamError:
    return StreamError(
        cause,
        kind="incomplete",
        remedy="Retry the request; if it recurs, look for a crash in the server's log or a proxy's timeout.",
        original=original,
    )


def truncated_call(cut_by: str, original: str, tool: str = "") -> StreamError:
    """`cut_by` is as in `Finish`. Without it, only the usage has shown the token limit."""
    cause = cut_by or TOKEN_LIMIT
    call = f"a call to {tool[:100]!r}" if tool else "a call written as text"
    return StreamError(
        f"{cause} ended a step with {call}, after {len(original):,} characters of it, so no call was delivered.",
        kind="truncated_call",
        remedy=CUT_REMEDIES[cause],
        original=original,
    )


def changed_call() -> StreamError:
    cause = "A call that had begun to leave was then changed or withdrawn, so it was not completed."
    return StreamError(cause, kind="changed_call", remedy="Retry the request.")


def no_credentials(cause: str, remedy: str) -> StreamError:
    return StreamError(cause, kind="credentials", remedy=remedy, status=401)


def stage_failed(fault: Exception) -> StreamError:
    cause = f"A stage of the pipeline raised {type(fault).__name__}."
    return StreamError(cause, kind="stage", remedy="Correct the stage. Its traceback is in the log.", status=500)


def stalled(cause: str) -> StreamError:
    remedy = advice(
        "Check the server's load, or raise {idle_timeout} and the client's own timeout.", "Check the server's load."
    )
    return StreamError(cause, kind="stalled", remedy=remedy)
