"""Events to a Messages stream, or to one message."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from streamkit.digits import dump_exact, load_exact
from streamkit.errors import Failure, StreamError
from streamkit.events import FILTER, Event, Finish, ToolCall, Usage
from streamkit.jsontext import Json, dump_bytes
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.messages.failures import error_body, error_fields
from streamkit.wire.translation.reports import cached_tokens, reasoning_tokens
from streamkit.wire.translation.writer import PartWriter, Prose, named_event, new_id, prose_of

# Clients send thinking back as thinking only if it is signed. Nothing checks the signature.
_SIGNATURE = "streamkit"


def _delta_template(kind: str, field: str) -> bytes:
    """An event with gaps for the block's index and the JSON of a string."""
    event = named_event("content_block_delta", index=0, delta={"type": kind, field: ""})
    return event.replace(b"0", b"%d").replace(b'""', b"%b")


_TEXT_DELTA = _delta_template("text_delta", "text")
_THINKING_DELTA = _delta_template("thinking_delta", "thinking")
_SIGNATURE_DELTA = _delta_template("signature_delta", "signature")
_ARGUMENTS_DELTA = _delta_template("input_json_delta", "partial_json")


class MessagesWriter(PartWriter):
    """One message. A stream keeps none of its text."""

    def __init__(self, body: Json, envelope: Envelope) -> None:
        super().__init__(body, envelope)
        self._index = -1
        self._prose_delta = _TEXT_DELTA
        self._has_refused = False

    def whole(self, events: Sequence[Event], original: bytes) -> bytes:
        """The message that a stream of these events adds up to."""
        if events and isinstance(events[-1], Failure):
            return error_body(events[-1].error)
        prose = [(kind, text) for kind, text in map(prose_of, events) if text]
        self._has_refused = any(kind == "refusal" for kind, _ in prose)
        self._calls = [event for event in events if isinstance(event, ToolCall)]
        self._usage = next((event for event in events if isinstance(event, Usage)), self._usage)
        finish = next((event for event in events if isinstance(event, Finish)), Finish("stop"))
        blocks = [_prose_block(kind, "".join(text for _, text in run)) for kind, run in groupby(prose, itemgetter(0))]
        blocks += [_call_block(call.id, call.name, load_exact(call.arguments_json)) for call in self._calls]
        return dump_exact(self._message(blocks) | self._stop(finish)).encode("utf-8", "backslashreplace")

    def _message(self, content: list[Json]) -> Json:
        head = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": self._model}
        return head | {"content": content, "stop_reason": None, "stop_sequence": None, "usage": self._usage_fields()}

    def _open(self) -> bytes:
        return named_event("message_start", message=self._message([]))

    def _pulse(self) -> bytes:
        return named_event("ping")

    def _open_block(self, block: Json) -> bytes:
        self._index += 1
        return named_event("content_block_start", index=self._index, content_block=block)

    def _open_prose(self, kind: Prose) -> bytes:
        self._has_refused |= kind == "refusal"
        self._prose_delta = _THINKING_DELTA if kind == "reasoning" else _TEXT_DELTA
        return self._open_block(_prose_block(kind, "", signature=""))

    def _add_prose(self, text: str) -> bytes:
        return self._prose_delta % (self._index, dump_bytes(text))

    def _close_prose(self, kind: Prose, *, is_cut: bool) -> bytes:
        signed = _SIGNATURE_DELTA % (self._index, dump_bytes(_SIGNATURE)) if kind == "reasoning" else b""
        return signed + named_event("content_block_stop", index=self._index)

    def _open_call(self, call_id: str, name: str) -> bytes:
        return self._open_block(_call_block(call_id, name, {}))

    def _add_arguments(self, call_id: str, arguments: str) -> bytes:
        return _ARGUMENTS_DELTA % (self._index, dump_bytes(arguments))

    def _close_call(self, call: ToolCall, rest: str) -> bytes:
        last = self._add_arguments(call.id, rest) if rest else b""
        return last + named_event("content_block_stop", index=self._index)

    def _close(self, finish: Finish) -> bytes:
        ending = named_event("message_delta", delta=self._stop(finish), usage=self._usage_fields())
        return ending + named_event("message_stop")

    def _fail(self, error: StreamError) -> bytes:
        return named_event("error", error=error_fields(error))

    def _stop(self, finish: Finish) -> Json:
        if self._calls:
            reason = "tool_use"
        elif self._has_refused or finish.cut_by == FILTER:
            reason = "refusal"
        elif finish.cut_by:
            reason = "max_tokens"
        else:
            reason = "stop_sequence" if finish.stop_string else "end_turn"
        return {"stop_reason": reason, "stop_sequence": finish.stop_string if reason == "stop_sequence" else None}

    def _usage_fields(self) -> Json:
        """Here the input's count leaves out what came from the cache."""
        cached = cached_tokens(self._usage)
        return {
            "input_tokens": self._usage.prompt_tokens - cached,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": cached,
            "output_tokens": self._usage.completion_tokens,
            "output_tokens_details": {"thinking_tokens": reasoning_tokens(self._usage)},
        }


def _prose_block(kind: Prose, text: str, signature: str = _SIGNATURE) -> Json:
    if kind == "reasoning":
        return {"type": "thinking", "thinking": text, "signature": signature}
    return {"type": "text", "text": text}


def _call_block(call_id: str, name: str, arguments: Json) -> Json:
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
