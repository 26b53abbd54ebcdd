"""Fits a request to its model."""

from collections.abc import Callable, Iterator

from streamkit.events import Notice
from streamkit.jsontext import as_list
from streamkit.pipeline import Stage
from streamkit.profiles import Profile
from streamkit.profiles.defaults import with_defaults
from streamkit.profiles.history import mended
from streamkit.request import Request


class ApplyProfile(Stage):
    """Mends the history by the profile's rules, and with `defaults` fills in what the request leaves open."""

    def __init__(self, profile_of: Callable[[str], Profile], *, defaults: bool) -> None:
        self._profile_of, self._defaults = profile_of, defaults

    def prepare(self, request: Request) -> Iterator[Request | Notice]:
        profile, body = self._profile_of(request.model), request.body
        if self._defaults:  # SDKs send null for what was left open
            body = with_defaults({key: value for key, value in body.items() if value is not None}, profile)
        messages = as_list(body.get("messages"))
        # A history of the wrong shape is the server's to refuse.
        if messages and all(isinstance(message, dict) for message in messages):
            messages, notices = mended(messages, profile)
            body = body | {"messages": messages}
            yield from notices
        yield request if body == request.body else request.replace(**dict.fromkeys(request.body) | body)
