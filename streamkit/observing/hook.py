"""The user's `on_notice` function."""

import inspect
from collections.abc import Callable

from streamkit.errors import Refusal
from streamkit.events import Notice
from streamkit.observing.observer import Listener, Observer, log


class NoticeHook(Listener):
    def __init__(self, on_notice: Callable[[Notice], object]) -> None:
        if not callable(on_notice) or inspect.iscoroutinefunction(on_notice):
            raise TypeError("on_notice must be a plain function that takes a Notice.")
        self._on_notice = on_notice

    def notice(self, seen: Observer, notice: Notice) -> None:
        try:
            self._on_notice(notice)
        except Exception:  # a fault in reporting must not cost the caller its answer
            log.exception("The on_notice callback failed.")

    def ended(self, seen: Observer) -> None:
        if (error := seen.error) and not isinstance(error, Refusal):
            self.notice(seen, Notice(error.kind, str(error), error.original))
