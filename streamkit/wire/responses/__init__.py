"""OpenAI's Responses API, served through chat completions."""

from streamkit.wire.api import Api
from streamkit.wire.responses.failures import error_body
from streamkit.wire.responses.reader import read
from streamkit.wire.responses.writer import ResponsesWriter


class _Responses:
    name = "responses"
    read = staticmethod(read)
    writer = staticmethod(ResponsesWriter)
    error_body = staticmethod(error_body)


RESPONSES: Api = _Responses()
