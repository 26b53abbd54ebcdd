"""Events to strict chunks, and to the message that they add up to."""

import json
import time
from collections.abc import Sequence

from streamkit.errors import Failure
from streamkit.events import CallPart, Event, Extra, Finish, Reasoning, Text, ToolCall, Usage, new_call_id
from streamkit.jsontext import Json, as_str, dump_bytes, merge
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.framing import framed


def call_fields(call: ToolCall, *, for_history: bool = False) -> Json:
    if call.extra.get("type") == "custom":
        return {"id": call.id, **call.extra, "custom": {"name": call.name, **call.arguments}}
    arguments = call.raw if call.broken and not for_history else call.arguments_json
    function = {"name": call.name, "arguments": arguments, **call.extra.get("function", {})}
    return {"id": call.id, "type": "function", **call.extra, "function": function}


def usage_fields(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "total_tokens": usage.total_tokens,
        **usage.extra,
    }


class Encoder:
    def __init__(self, envelope: Envelope, body: Json) -> None:
        self._envelope, self._model = envelope, as_str(body.get("model"))
        self._begun: set[int] = set()
        """The choices whose role has left."""
        self._met: set[int] = set()
        """The same, but for those begun by a heartbeat, until the server's own first chunk has come."""
        self._stand_in_head: Json = {}
        self._open_calls: dict[str, tuple[int, int]] = {}
        """For each call that has begun to leave: its index, and how much of its arguments has."""
        self._around_text: dict[int, tuple[bytes, bytes]] = {}

    def chunks(self, events: Sequence[Event]) -> list[Json]:
        """A chunk for each piece of text, with the fields that follow it. Notices and previews have no wire form."""
        chunks: list[Json] = []
        last: Event | None = None
        for event in events:
            if isinstance(event, CallPart):
                chunks.append(self._chunk(event.choice, {"tool_calls": [self._part(event)]}))
            if not isinstance(event, Text | Reasoning | Extra):
                continue
            joins = isinstance(event, Extra) and isinstance(last, Text | Reasoning) and last.choice == event.choice
            if not joins:
                chunks.append(self._chunk(event.choice, {}))
            last = event
            choice = chunks[-1]["choices"][0]
            if isinstance(event, Extra):
                merge(choice["delta"], event.delta, join_text=True)
                merge(choice, event.choice_fields)
                merge(chunks[-1], event.chunk_fields)
            else:
                names = ("content",) if isinstance(event, Text) else self._envelope.reasoning_fields
                for name in names or ("reasoning",):
                    choice["delta"][name] = event.text
        return (
            chunks + self._last_chunks(events)
            if events and isinstance(events[-1], Finish | Usage | Failure)
            else chunks
        )

    def text_event(self, text: Text) -> bytes:
        """`chunks([text])` as framed bytes, with the JSON around the text written only once."""
        if text.choice not in self._begun:
            return framed(dump_bytes(self.chunks([text])[0]))
        if text.choice not in self._around_text:
            before, _, after = framed(dump_bytes(self._chunk(text.choice, {"content": ""}))).rpartition(b'""')
            self._around_text[text.choice] = before, after
        before, after = self._around_text[text.choice]
        return before + dump_bytes(text.text) + after

    def _last_chunks(self, ending: Sequence[Event]) -> list[Json]:
        chunks: list[Json] = []
        for finish in (event for event in ending if isinstance(event, Finish)):
            calls = (e for e in ending if isinstance(e, ToolCall) and e.choice == finish.choice)
            for index, call in enumerate(calls):
                chunks.append(self._chunk(finish.choice, {"tool_calls": [{"index": index, **self._rest(call)}]}))
            chunks.append(self._chunk(finish.choice, {}))
            beside = self._envelope.finish_fields.get(finish.choice, {})
            chunks[-1]["choices"][0] |= {"finish_reason": finish.reason, **beside}
        for usage in (event for event in ending if isinstance(event, Usage)):
            if self._envelope.usage_stands_alone:
                chunks.append(self._head() | {"choices": []})
            elif not chunks:
                chunks.append(self._chunk(usage.choice, {}))
            chunks[-1]["usage"] = usage_fields(usage)
        if chunks:
            chunks[-1] |= self._envelope.closing_fields
        return chunks

    def _part(self, part: CallPart) -> Json:
        index, size = self._open_calls.get(part.id, (len(self._open_calls), 0))
        self._open_calls[part.id] = index, size + len(part.arguments)
        if size:
            return {"index": index, "function": {"arguments": part.arguments}}
        function = {"name": part.name, "arguments": part.arguments}
        return {"index": index, "id": part.id, "type": "function", "function": function}

    def _rest(self, call: ToolCall) -> Json:
        """Clients join what comes twice, so a call that has begun says only what is left."""
        if call.id not in self._open_calls:
            return call_fields(call)
        rest = call.arguments_json[self._open_calls[call.id][1] :]
        return call.extra | {"function": {"arguments": rest, **call.extra.get("function", {})}}

    def passed(self, event: bytes) -> bytes:
        """A chunk leaves as it came. Its choice must not get a second role: the openai SDK would join the two."""
        return self._with_one_role(event) if len(self._met) < len(self._envelope.streamed_choices) else event

    def _with_one_role(self, event: bytes) -> bytes:
        chunk = json.loads(event.removeprefix(b"data:"))
        choices = {choice["index"]: choice["delta"] for choice in chunk["choices"]}
        second_roles = [choices[index].pop("role", None) for index in choices.keys() & self._begun]
        self._begun.update(choices)
        self._met.update(choices)
        return framed(dump_bytes(chunk)) if any(second_roles) else event

    def _chunk(self, choice: int, delta: Json) -> Json:
        if choice not in self._begun:
            self._begun.add(choice)
            self._met |= self._envelope.streamed_choices & {choice}
            delta = {"role": "assistant", **delta}
        return self._head() | {"choices": [{"index": choice, "delta": delta, "finish_reason": None}]}

    def _head(self) -> Json:
        if not self._stand_in_head:
            made_up = {"id": f"chatcmpl-{new_call_id()}", "object": "", "created": int(time.time())}
            self._stand_in_head = made_up | {"model": self._model}
        return self._stand_in_head | self._envelope.head | {"object": "chat.completion.chunk"}
