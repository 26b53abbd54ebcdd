"""The one error that a stream ends in."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamkit.step import Step

_STATUS = {"stalled": 504, "limit": 422, "truncated_call": 422}


class StreamError(Exception):
    """A response failed. Programs read `kind`; the message gives a person the cause and the remedy."""

    kind: str
    """`http`, `upstream`, `incomplete`, `malformed`, `empty`, `truncated_call`, `invalid_arguments`,
    `stalled` or `limit`. Later releases may add kinds."""
    remedy: str
    """What to change. Unlike the message, it never quotes the server."""
    status: int
    """The server's own status if it gave one, or else the one that a gateway would answer with."""
    original: str
    """The input at fault. It may be private, so the message leaves it out."""
    partial: Step | None
    """What had arrived before the failure. It has no calls."""

    def __init__(
        self, cause: str, *, kind: str, remedy: str = "", status: int | None = None, original: str = ""
    ) -> None:
        super().__init__(f"{cause} {remedy}".rstrip())
        self.kind = kind
        self.remedy = remedy
        self.status = status or _STATUS.get(kind, 502)
        self.original = original
        self.partial = None

    def __reduce__(self) -> tuple[Any, ...]:
        # The default would call __init__ without `kind`, and break process pools.
        return Exception.__new__, (type(self), *self.args), self.__dict__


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


def stalled(cause: str) -> StreamError:
    return StreamError(
        cause,
        kind="stalled",
        remedy="Check the server's load, or raise the client's read timeout and Limits(idle_timeout=...).",
    )
