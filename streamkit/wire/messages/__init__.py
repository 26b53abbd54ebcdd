"""Anthropic's Messages API, served through chat completions."""

from streamkit.wire.api import Api
from streamkit.wire.messages.counting import estimate_tokens
from streamkit.wire.messages.failures import error_body, status_of
from streamkit.wire.messages.reader import read
from streamkit.wire.messages.writer import MessagesWriter

__all__ = ["MESSAGES", "estimate_tokens"]


class _Messages:
    name = "messages"
    read = staticmethod(read)
    writer = staticmethod(MessagesWriter)
    status_of = staticmethod(status_of)
    error_body = staticmethod(error_body)


MESSAGES: Api = _Messages()
