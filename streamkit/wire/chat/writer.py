"""Events back to chat completions."""

from collections.abc import Sequence

from streamkit.errors import Failure, Refusal, StreamError
from streamkit.events import Event, Extra, Finish, Notice, Text, ToolCallDelta
from streamkit.jsontext import Json, dump_bytes
from streamkit.wire.chat.completion import completion_body
from streamkit.wire.chat.encode import Encoder
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.failures import error_body
from streamkit.wire.framing import DONE, framed


class ChatWriter(Encoder):
    def stream(self, events: Sequence[Event]) -> bytes:
        if len(events) == 1 and type(only := events[0]) is Text:  # what a stage has held for a moment
            return self.text_event(only)
        if len(events) == 1 and type(events[0]) is ToolCallDelta:
            return b""
        payloads = list(map(dump_bytes, self.chunks(events)))
        if events and isinstance(last := events[-1], Finish | Failure):
            payloads += [error_body(last.error), DONE] if isinstance(last, Failure) else [DONE]
        return b"".join(map(framed, payloads))

    def heartbeat(self) -> bytes:
        # A comment would not do: LangChain's timeout counts only chunks.
        return self.stream([Extra()])

    def whole(self, events: Sequence[Event], original: bytes) -> bytes:
        return completion_body(self.chunks(events), original)


class Chat:
    name = "chat"

    def read(self, body: Json) -> tuple[Json, list[Notice]]:
        return body, []

    def writer(self, body: Json, envelope: Envelope) -> ChatWriter:
        return ChatWriter(envelope, body)

    def status_of(self, error: StreamError) -> int:
        return error.http_status if isinstance(error, Refusal) else error.status

    def error_body(self, error: StreamError) -> bytes:
        return error.body if isinstance(error, Refusal) else error_body(error)


CHAT = Chat()
