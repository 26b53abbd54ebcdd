"""The items of a response's output, each with the events that open, fill and close it."""

import io
from collections.abc import Iterator
from typing import NamedTuple

from streamkit.events import ToolCall
from streamkit.jsontext import Json, dump_bytes
from streamkit.wire.responses.free_text import FreeTextDecoder, free_text
from streamkit.wire.responses.ids import ItemPlace
from streamkit.wire.responses.tools import ClientTool
from streamkit.wire.translation.requests import given
from streamkit.wire.translation.writer import named_event


class ProseForm(NamedTuple):
    """The names that one kind of prose has on the wire."""

    item: Json
    part_type: str
    text_events: str
    text_field: str = "text"
    parts_field: str = "content"
    part_events: str = "content_part"
    beside_text: Json = {}  # noqa: RUF012


_MESSAGE = {"type": "message", "role": "assistant"}
_REASONING = {"type": "reasoning", "summary": []}
FORMS = {
    "text": ProseForm(_MESSAGE, "output_text", "output_text", beside_text={"annotations": [], "logprobs": []}),
    "refusal": ProseForm(_MESSAGE, "refusal", "refusal", text_field="refusal"),
    "reasoning": ProseForm(_REASONING, "reasoning_text", "reasoning_text"),
    "summary": ProseForm(
        _REASONING, "summary_text", "reasoning_summary_text", "text", "summary", "reasoning_summary_part"
    ),
}


class OutputItem:
    """`numbers` gives the sequence numbers of the whole response."""

    def __init__(self, numbers: Iterator[int], place: ItemPlace, fields: Json, text_events: str, at_text: Json) -> None:
        self.fields = fields | {"status": "in_progress"}
        self._numbers, self._index, self._text_events = numbers, place.index_in_list, text_events
        self._at_text = {"item_id": fields["id"], "output_index": self._index, **at_text}
        self._text = io.StringIO()
        empty = named_event(f"response.{text_events}.delta", **self._at_text)
        self._delta = empty.removesuffix(b"}\n\n") + b',"delta":%b,"sequence_number":%d}\n\n'

    def add(self, text: str) -> bytes:
        """A delta."""
        self._text.write(text)
        return self._delta % (dump_bytes(text), next(self._numbers))

    def _event(self, kind: str, **fields: object) -> bytes:
        return named_event(f"response.{kind}", **fields, sequence_number=next(self._numbers))

    def _item_event(self, kind: str) -> bytes:
        return self._event(f"output_item.{kind}", output_index=self._index, item=self.fields)


class ProseItem(OutputItem):
    """A message or reasoning, with one part."""

    def __init__(self, numbers: Iterator[int], place: ItemPlace, form: ProseForm) -> None:
        self._form = form
        fields = {"id": place.item_id("msg" if form.item is _MESSAGE else "rs"), **form.item, form.parts_field: []}
        at_part = {f"{form.parts_field}_index": 0} | given(logprobs=form.beside_text.get("logprobs"))
        super().__init__(numbers, place, fields, form.text_events, at_part)

    def open(self) -> bytes:
        """The events before the first delta."""
        return self._item_event("added") + self._part_event("added", "")

    def settle(self, status: str) -> str:
        """Moves the text into `fields`, and returns it."""
        text = self._text.getvalue()
        self._text.close()
        self.fields |= {"status": status, self._form.parts_field: [self._part(text)]}
        return text

    def close(self, status: str) -> bytes:
        """The events after the last delta."""
        text = self.settle(status)
        done = self._event(f"{self._text_events}.done", **self._at_text, **{self._form.text_field: text})
        return done + self._part_event("done", text) + self._item_event("done")

    def _part(self, text: str) -> Json:
        return {"type": self._form.part_type, self._form.text_field: text, **self._form.beside_text}

    def _part_event(self, kind: str, text: str) -> bytes:
        at_part = {name: value for name, value in self._at_text.items() if name != "logprobs"}
        return self._event(f"{self._form.part_events}.{kind}", **at_part, part=self._part(text))


class CallItem(OutputItem):
    """Each client takes a call from another place: the deltas, the item or the snapshot. Here all three agree."""

    def __init__(self, numbers: Iterator[int], place: ItemPlace, call_id: str, tool: ClientTool) -> None:
        self._decoder: FreeTextDecoder | None
        if tool.kind == "custom":
            prefix, kind, self._field, self._decoder = "ctc", "custom_tool_call", "input", FreeTextDecoder()
        else:
            prefix, kind, self._field, self._decoder = "fc", "function_call", "arguments", None
        fields = given(id=place.item_id(prefix), type=kind, call_id=call_id, name=tool.name, namespace=tool.namespace)
        super().__init__(numbers, place, fields | {self._field: ""}, f"{kind}_{self._field}", {})

    def open(self) -> bytes:
        """The event that names the tool."""
        return self._item_event("added")

    def add_arguments(self, arguments: str) -> bytes:
        """A delta, if this piece of the model's JSON makes more of the call certain."""
        text = self._decoder.feed(arguments) if self._decoder else arguments
        return self.add(text) if text else b""

    def leads_to(self, call: ToolCall) -> bool:
        """Whether the call continues the deltas."""
        return self._whole(call).startswith(self._text.getvalue())

    def close(self, call: ToolCall) -> bytes:
        """The rest of the call, and its end."""
        whole = self._whole(call)
        rest = whole[self._text.tell() :]
        last = self.add(rest) if rest else b""
        self._text.close()
        self.fields |= {"status": "completed", self._field: whole}
        done = self._event(
            f"{self._text_events}.done", **self._at_text, name=self.fields["name"], **{self._field: whole}
        )
        return last + done + self._item_event("done")

    def _whole(self, call: ToolCall) -> str:
        return free_text(call) if self._decoder else call.arguments_json


class SearchItem(OutputItem):
    """A search for tools, which the client runs. Its arguments are an object, and have no deltas."""

    def __init__(self, numbers: Iterator[int], place: ItemPlace, call_id: str) -> None:
        fields = {"id": place.item_id("tsc"), "type": "tool_search_call", "call_id": call_id, "execution": "client"}
        super().__init__(numbers, place, fields | {"arguments": {}}, "tool_search_call", {})

    def open(self) -> bytes:
        return self._item_event("added")

    def add_arguments(self, arguments: str) -> bytes:
        return b""

    def leads_to(self, call: ToolCall) -> bool:
        return True

    def close(self, call: ToolCall) -> bytes:
        self.fields |= {"status": "completed", "arguments": call.arguments}
        return self._item_event("done")
