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
        profile = self._profile_of(request.model)
        if self._defaults:
            request = _with_defaults(request, profile)
        messages = as_list(request.body.get("messages"))
        # A history of the wrong shape is the server's to refuse.
        if messages and all(isinstance(message, dict) for message in messages):
            mended_messages, notices = mended(messages, profile)
            yield from notices
            if mended_messages != messages:
                request = request.replace(messages=mended_messages)
        yield request


def _with_defaults(request: Request, profile: Profile) -> Request:
    # SDKs send null for what was left open.
    given = {key: value for key, value in request.body.items() if value is not None}
    body = with_defaults(given, profile)
    if body == request.body:
        return request
    left_out = dict.fromkeys(request.body.keys() - body.keys())
    return request.replace(**left_out, **body)
