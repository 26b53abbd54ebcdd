"""What one choice has delivered so far."""

from streamkit.events import Event, Extra, Finish, Notice, Reasoning, Step, Text, ToolCall, Usage
from streamkit.jsontext import Json, dump, merge
from streamkit.wire.chat.encode import call_fields

_FOR_HISTORY = ("refusal", "reasoning_details", "extra_content", "thinking_blocks", "function_call", "audio")


class Transcript:
    """Past `room` characters it keeps no more, so that an endless stream can still be read event by event."""

    def __init__(self, room: int) -> None:
        self.room = room
        self._reasoning: list[str] = []
        self._text: list[str] = []
        self._calls: list[ToolCall] = []
        self._notices: list[Notice] = []
        self._extra: list[Json] = []
        self._finish_reason: str | None = None
        self._has_other_output = False

    @property
    def has_output(self) -> bool:
        return self._has_other_output or any(map(str.strip, self._text))

    @property
    def text(self) -> str:
        return "".join(self._text)

    def forget_fields(self) -> None:
        """Signed thinking blocks belong to one response, and a server refuses two sets in one message."""
        self._extra.clear()

    def add_text(self, text: str) -> None:
        self.room -= len(text)
        if self.room >= 0:
            self._text.append(text)
        elif not self._has_other_output and text.strip():
            self._has_other_output = True

    def add(self, event: Event) -> None:
        # Not `match`, which takes several times as long, and each chunk of reasoning or of a call comes here.
        if isinstance(event, Text):
            self.add_text(event.text)
        elif isinstance(event, Reasoning):
            if self._fits(len(event.text)):
                self._reasoning.append(event.text)
        elif isinstance(event, Extra):
            if event.delta:
                self._add_fields(event)
        elif isinstance(event, ToolCall):
            self._calls.append(event)
        elif isinstance(event, Finish):
            self._finish_reason = event.reason
        elif isinstance(event, Notice) and self._fits(len(event.message)):
            self._notices.append(event)

    def _add_fields(self, extra: Extra) -> None:
        self._has_other_output |= bool(extra.output_fields)
        kept = {key: extra.delta[key] for key in _FOR_HISTORY if key in extra.delta}
        if kept and self._fits(len(dump(kept))):
            self._extra.append(kept)

    def _fits(self, size: int) -> bool:
        self.room -= size
        return self.room >= 0

    def step(self, usage: Usage | None, reasoning_fields: tuple[str, ...]) -> Step:
        text, reasoning = self.text, "".join(self._reasoning)
        message: Json = {"role": "assistant", "content": text or (None if self._calls else "")}
        # Only under a name that this server uses itself: others refuse a field that they do not know.
        if reasoning and reasoning_fields:
            message[reasoning_fields[0]] = reasoning
        for fields in self._extra:
            merge(message, fields, join_text=True)
        if self._calls:
            message["tool_calls"] = [call_fields(call, for_history=True) for call in self._calls]
        return Step(
            text=text,
            reasoning=reasoning,
            calls=tuple(self._calls),
            notices=tuple(self._notices),
            finish_reason=self._finish_reason,
            usage=usage,
            message=message,
        )
