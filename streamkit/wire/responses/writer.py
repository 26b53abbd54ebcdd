"""Events to a Responses stream, or to the response that it adds up to."""

import itertools
import time
from collections.abc import Sequence

from streamkit.errors import Failure, StreamError
from streamkit.events import FILTER, Event, Finish, ToolCall
from streamkit.jsontext import Json, as_dict, dump_bytes
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.responses.failures import error_body, error_fields
from streamkit.wire.responses.ids import ItemPlace, new_response_id
from streamkit.wire.responses.items import FORMS, CallItem, ProseItem, SearchItem
from streamkit.wire.responses.reader import parse
from streamkit.wire.responses.settings import settings_of
from streamkit.wire.responses.tools import SEARCH, FlatTools
from streamkit.wire.translation.reports import cached_tokens, reasoning_tokens
from streamkit.wire.translation.writer import PartWriter, Prose, named_event


class ResponsesWriter(PartWriter):
    """One response. It keeps the text, because the last event repeats it."""

    _speaking: ProseItem

    def __init__(
        self, body: Json, envelope: Envelope, *, previous_id: str | None = None, is_stored: bool = False
    ) -> None:
        super().__init__(body, envelope)
        self.finished: Json | None = None
        """The response object, from the moment that its last bytes are written, unless it has failed."""
        self._numbers = itertools.count()
        self._items: list[ProseItem | CallItem | SearchItem] = []
        self._call_items: dict[str, CallItem | SearchItem] = {}
        self._tools: FlatTools | None = None
        self._response: Json = {
            "id": new_response_id(),
            "object": "response",
            "created_at": int(time.time()),
            "completed_at": None,
            "model": self._model,
            "status": "in_progress",
            "output": [],
            "error": None,
            "incomplete_details": None,
            "usage": None,
            "previous_response_id": previous_id,
            **settings_of(body),
            "store": is_stored,  # `as_unstored` needs it to come last
        }

    def whole(self, events: Sequence[Event], original: bytes) -> bytes:
        """The response object that a stream of these events ends with."""
        if events and isinstance(events[-1], Failure):
            return error_body(events[-1].error)
        self.stream(events)
        return dump_bytes(self._response)

    def _response_event(self, kind: str, **changes: object) -> bytes:
        self._response |= changes
        return named_event(f"response.{kind}", response=self._response, sequence_number=next(self._numbers))

    @property
    def _next_place(self) -> ItemPlace:
        return ItemPlace(self._response["id"], len(self._items))

    def _open(self) -> bytes:
        return self._response_event("created", model=self._model) + self._pulse()

    def _pulse(self) -> bytes:
        return self._response_event("in_progress")

    def _open_prose(self, kind: Prose) -> bytes:
        # A client that asks for a summary of the reasoning shows nothing else of it.
        as_summary = kind == "reasoning" and as_dict(self._body.get("reasoning")).get("summary")
        self._speaking = ProseItem(self._numbers, self._next_place, FORMS["summary" if as_summary else kind])
        self._items.append(self._speaking)
        return self._speaking.open()

    def _add_prose(self, text: str) -> bytes:
        return self._speaking.add(text)

    def _close_prose(self, kind: Prose, *, is_cut: bool) -> bytes:
        return self._speaking.close("incomplete" if is_cut else "completed")

    def _open_call(self, call_id: str, name: str) -> bytes:
        self._tools = self._tools or FlatTools(parse(self._body))
        tool = self._tools.restore(name)
        item: CallItem | SearchItem
        if tool.kind == SEARCH:
            item = SearchItem(self._numbers, self._next_place, call_id)
        else:
            item = CallItem(self._numbers, self._next_place, call_id, tool)
        self._call_items[call_id] = item
        self._items.append(item)
        return item.open()

    def _add_arguments(self, call_id: str, arguments: str) -> bytes:
        return self._call_items[call_id].add_arguments(arguments)

    def _continues(self, call: ToolCall) -> bool:
        return super()._continues(call) and self._call_items[call.id].leads_to(call)

    def _close_call(self, call: ToolCall, rest: str) -> bytes:
        return self._call_items[call.id].close(call)

    def _close(self, finish: Finish) -> bytes:
        self._response |= {"output": [item.fields for item in self._items], "usage": self._usage_fields()}
        self.finished = self._response
        if self._calls or not finish.cut_by:
            return self._response_event("completed", status="completed", completed_at=int(time.time()))
        reason = "content_filter" if finish.cut_by == FILTER else "max_output_tokens"
        return self._response_event("incomplete", status="incomplete", incomplete_details={"reason": reason})

    def _fail(self, error: StreamError) -> bytes:
        """The openai SDK raises only for a nested `error`, and Codex reads only `response.failed`."""
        if self._prose:
            self._speaking.settle("incomplete")
        fields = error_fields(error)
        flat = {name: fields[name] for name in ("code", "message", "param")}
        event = named_event("error", **flat, error=fields, sequence_number=next(self._numbers))
        prose = [item.fields for item in self._items if isinstance(item, ProseItem)]
        return event + self._response_event(
            "failed", status="failed", error=fields, output=prose, usage=self._usage_fields(), store=False
        )

    def _usage_fields(self) -> Json:
        return {
            "input_tokens": self._usage.prompt_tokens,
            "input_tokens_details": {"cached_tokens": cached_tokens(self._usage), "cache_write_tokens": 0},
            "output_tokens": self._usage.completion_tokens,
            "output_tokens_details": {"reasoning_tokens": reasoning_tokens(self._usage)},
            "total_tokens": self._usage.total_tokens,
        }


def as_unstored(last_bytes: bytes) -> bytes:
    """The last bytes of a finished response, changed to say that it was not stored after all."""
    before, found, after = last_bytes.rpartition(b'"store":true')
    return before + b'"store":false' + after if found else last_bytes
