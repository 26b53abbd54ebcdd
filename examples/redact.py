"""A stage as a class: redact a pattern that may span chunks, in every place where the model's words appear."""

import re
from collections.abc import Iterator
from typing import Any

import streamkit
from streamkit import Event, Extra, Failure, Notice, Reasoning, Text, ToolCall, ToolCallDelta

EMAIL = re.compile(r"[\w.+-]{1,64}@(?:[\w-]{1,63}\.){1,3}[A-Za-z]{2,24}")


class Redact(streamkit.Stage):
    """A match must hold no white space and be at most `longest` characters long."""

    def __init__(self, pattern: re.Pattern[str] = EMAIL, longest: int = 320) -> None:
        self.pattern, self.longest = pattern, longest

    def begin(self, context: streamkit.Context) -> None:
        self.held = {Text: "", Reasoning: ""}
        self.count = 0

    def feed(self, event: Event) -> Iterator[Event]:
        match event:
            case Text() | Reasoning():
                yield from self.release(event)
            case ToolCall(arguments=arguments):
                redacted = self.redact(arguments)
                yield event if redacted == arguments else event.replace(arguments=redacted)
            case Notice(original=original):
                yield event.replace(original=self.redact(original))
            case Failure(error=error):
                error.original = self.redact(error.original)
                yield event
            case ToolCallDelta() | Extra():
                pass  # previews and logprobs spell the same words in pieces, so they cannot be kept
            case _:
                yield event

    def flush(self) -> Iterator[Event]:
        yield from (kind(self.redact(text)) for kind, text in self.held.items() if text)
        if self.count:
            yield Notice("redacted", f"{self.count} matches were redacted.")

    def release(self, event: Text | Reasoning) -> Iterator[Event]:
        """Hold the last word, which more text could turn into a match."""
        text = self.held[type(event)] + event.text
        last_word = "" if text[-1:].isspace() or not text else text.rsplit(maxsplit=1)[-1]
        cut = len(text) - min(len(last_word), self.longest)
        cut = next((match.start() for match in self.pattern.finditer(text) if match.start() < cut < match.end()), cut)
        self.held[type(event)] = text[cut:]
        if cut:
            yield event.replace(text=self.redact(text[:cut]))

    def redact(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.redact(key): self.redact(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.redact(item) for item in value]
        if isinstance(value, str):
            value, count = self.pattern.subn("[redacted]", value)
            self.count += count
        return value


pipeline = streamkit.default_pipeline() | Redact()

if __name__ == "__main__":
    chunks = [{"choices": [{"delta": {"content": piece}}]} for piece in ("Write to ana", "@exam", "ple.org today.")]
    chunks.append({"choices": [{"delta": {}, "finish_reason": "stop"}]})
    print(streamkit.wrap_sync(chunks, pipeline=pipeline).result().text)
