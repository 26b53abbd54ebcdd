"""OpenAI's Responses API, served through chat completions."""

from streamkit.jsontext import Json
from streamkit.wire.api import Api
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.responses.failures import error_body, status_of
from streamkit.wire.responses.reader import read
from streamkit.wire.responses.writer import ResponsesWriter


class Responses:
    name = "responses"
    read = staticmethod(read)
    status_of = staticmethod(status_of)
    error_body = staticmethod(error_body)

    def writer(self, body: Json, envelope: Envelope) -> ResponsesWriter:
        return ResponsesWriter(body, envelope)


RESPONSES: Api = Responses()
