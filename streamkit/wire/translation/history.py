"""Builds chat messages from a history that comes in pieces."""

from dataclasses import dataclass, field

from streamkit.jsontext import Json
from streamkit.wire.translation.requests import given, refusal

Part = str | Json
"""Text, or a chat content part of another type."""


def image(url: str, detail: str | None = None) -> Json:
    """A chat content part. `auto` is the default, and chat completions knows no `original`."""
    return {"type": "image_url", "image_url": given(url=url, detail=detail if detail in ("low", "high") else None)}


def file(data_url: str, name: str | None) -> Json:
    """A chat content part."""
    return {"type": "file", "file": {"filename": name or "document.pdf", "file_data": data_url}}


@dataclass(slots=True)
class _Answer:
    reasoning: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    calls: list[Json] = field(default_factory=list)

    def message(self) -> Json:
        reasoning = "".join(self.reasoning) or None
        # Ollama reads only the first name, and llama.cpp only the second.
        others = given(reasoning=reasoning, reasoning_content=reasoning, tool_calls=self.calls or None)
        return {"role": "assistant", "content": "".join(self.text) or (None if self.calls else ""), **others}


class ChatHistory:
    """No piece changes an earlier turn, so a history that grows keeps its prefix in the server's cache."""

    def __init__(self) -> None:
        self._system: list[str] = []
        self._turns: list[Json | _Answer] = []
        self._said: list[Part] = []
        """The user's turn so far. It follows the results, which templates want straight after their calls."""

    def add_system(self, parts: list[Part]) -> None:
        """A later one stays in place as user text: many templates refuse it, and moving it changes the prefix."""
        if not (text := "\n\n".join(filter(None, _only_text(parts, "A system")))):
            return
        if self._turns or self._said:
            self._said.append(f"<system>\n{text}\n</system>")
        else:
            self._system.append(text)

    def add_user(self, parts: list[Part]) -> None:
        """Messages in a row become one, since some templates demand that roles alternate."""
        self._said += parts or [""]

    def add_result(self, call_id: str, parts: list[Part]) -> None:
        """A tool message holds only text, so its images and files go into the user's turn."""
        text = "\n\n".join(part for part in parts if isinstance(part, str))
        if attached := [part for part in parts if not isinstance(part, str)]:
            self._said += [f"Attached to the result of call {call_id}:", *attached]
            text = text or "The result is attached to the next message."
        self._turns.append({"role": "tool", "tool_call_id": call_id, "content": text})

    def add_reasoning(self, text: str) -> None:
        """Reasoning, text and calls in a row are one step, and become one assistant message."""
        if text:
            self._answer().reasoning.append(text)

    def add_answer(self, parts: list[Part]) -> None:
        """The model's text."""
        self._answer().text += _only_text(parts, "An assistant")

    def add_call(self, call_id: str, name: str, arguments: str) -> None:
        """`arguments` is JSON as text."""
        function = {"name": name, "arguments": arguments or "{}"}
        self._answer().calls.append({"id": call_id, "type": "function", "function": function})

    def messages(self) -> list[Json]:
        """The chat messages, once every piece is in."""
        self._end_user_turn()
        system = [{"role": "system", "content": "\n\n".join(self._system)}] if self._system else []
        if not (system or self._turns):
            raise refusal("The request has no message.")
        return system + [turn.message() if isinstance(turn, _Answer) else turn for turn in self._turns]

    def _answer(self) -> _Answer:
        self._end_user_turn()
        if not (self._turns and isinstance(answer := self._turns[-1], _Answer)):
            self._turns.append(answer := _Answer())
        return answer

    def _end_user_turn(self) -> None:
        said, self._said = self._said, []
        texts = [part for part in said if isinstance(part, str)]
        if len(texts) < len(said):
            parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in said if part]
            self._turns.append({"role": "user", "content": parts})
        elif said:
            self._turns.append({"role": "user", "content": "\n\n".join(filter(None, texts))})


def _only_text(parts: list[Part], whose: str) -> list[str]:
    texts = [part for part in parts if isinstance(part, str)]
    if len(texts) < len(parts):
        raise refusal(f"{whose} message can hold only text.", "Put images and files in a user message.")
    return texts
