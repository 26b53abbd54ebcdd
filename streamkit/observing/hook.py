"""The user's `on_notice` function."""

import inspect
from collections.abc import Callable
from typing import cast

from msgspec.structs import asdict

from streamkit.errors import Refusal
from streamkit.events import Notice
from streamkit.observing.observer import Listener, Observer


class RequestNotice(Notice, frozen=True, kw_only=True):
    """What `on_notice` gets: a notice with the request that it is about."""

    request_id: str
    """As in the log and the response's `x-request-id`."""
    model: str
    """The name in the request."""


class NoticeHook(Listener):
    def __init__(self, on_notice: Callable[[RequestNotice], object]) -> None:
        if not callable(on_notice) or inspect.iscoroutinefunction(on_notice):
            raise TypeError("on_notice must be a plain function that takes a Notice.")
        self._on_notice = on_notice

    def notice(self, seen: Observer, notice: Notice) -> None:
        try:
            self._on_notice(_about(seen, notice))
        except Exception:  # a fault in reporting must not cost the caller its answer
            seen.log_crash("The on_notice callback failed.")

    def ended(self, seen: Observer) -> None:
        if (error := seen.error) and not isinstance(error, Refusal):
            self.notice(seen, Notice(error.kind, str(error), error.original))


def _about(seen: Observer, notice: Notice) -> RequestNotice:
    if type(notice) is not Notice:  # a user's own subclass, whose hook expects just that
        return cast(RequestNotice, notice)
    return RequestNotice(**asdict(notice), request_id=seen.request_id, model=seen.model)
