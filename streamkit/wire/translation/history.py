"""Builds chat messages from a history that comes in pieces."""

from collections import defaultdict
from dataclasses import dataclass, field

from streamkit.jsontext import Json, dump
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
    results: list[Json] = field(default_factory=list)

    def message(self) -> Json:
        reasoning = "".join(self.reasoning) or None
        # Ollama reads only the first name, and llama.cpp only the second.
        others = given(reasoning=reasoning, reasoning_content=reasoning, tool_calls=self.calls or None)
        text = "".join(self.text)
        return {"role": "assistant", "content": None if self.calls and not text else text, **others}

    def add_result(self, call_id: str, text: str) -> None:
        self.results.append({"role": "tool", "tool_call_id": call_id, "content": text})


class ChatHistory:
    """No piece changes an earlier turn, so a history that grows keeps its prefix in the server's cache."""

    def __init__(self) -> None:
        self._system: list[str] = []
        self._turns: list[Json | _Answer] = []
        self._said: list[Part] = []
        """The user's turn so far. It follows the results, which templates want straight after their calls."""
        self._has_only_notes = True
        """Whether nobody has spoken in that turn."""
        self._waiting: defaultdict[str, list[_Answer]] = defaultdict(list)
        """By a call's id, the steps that lack its result."""

    def add_system(self, parts: list[Part]) -> None:
        """A later one stays in place as user text: many templates refuse it, and moving it changes the prefix."""
        texts, attached = _split(parts)
        text = "\n\n".join(filter(None, texts))
        if text and (self._turns or self._said):
            self.add_user([f"<system>\n{text}\n</system>"])
        elif text:
            self._system.append(text)
        self.add_note(attached)

    def add_user(self, parts: list[Part]) -> None:
        """Messages in a row become one, since some templates demand that roles alternate."""
        self._said += parts or [""]
        self._has_only_notes = False

    def add_note(self, parts: list[Part]) -> None:
        """For what only a user's turn can hold, though the user did not say it. It never parts a step's calls."""
        self._said += parts

    def add_result(self, call_id: str, parts: list[Part]) -> None:
        """A tool message holds only text, and must follow its call. All else goes into the user's turn."""
        texts, attached = _split(parts)
        text = "\n\n".join(texts)
        step = self._waiting[call_id].pop() if self._waiting[call_id] else None
        if step is None or step is not self._turns[-1]:
            if step:
                step.add_result(call_id, "The result comes in a later message.")
            self.add_note([f"<tool_result call={dump(call_id)}>\n{text}\n</tool_result>", *attached])
            return
        if attached:
            self.add_note([f"Attached to the result of call {call_id}:", *attached])
            text = text or "The result is attached to the next message."
        step.add_result(call_id, text)

    def add_reasoning(self, text: str) -> None:
        """Reasoning, text and calls in a row are one step, and become one assistant message."""
        if text:
            self._answer().reasoning.append(text)

    def add_answer(self, parts: list[Part]) -> None:
        """The model's text."""
        texts, attached = _split(parts)
        self._answer().text += texts
        self.add_note(attached)

    def add_call(self, call_id: str, name: str, arguments: str) -> None:
        """`arguments` is JSON as text."""
        function = {"name": name, "arguments": arguments or "{}"}
        step = self._answer()
        step.calls.append({"id": call_id, "type": "function", "function": function})
        self._waiting[call_id].append(step)

    def messages(self) -> list[Json]:
        """The chat messages, once every piece is in."""
        self._end_user_turn()
        messages = [{"role": "system", "content": "\n\n".join(self._system)}] if self._system else []
        for turn in self._turns:
            messages += [turn.message(), *turn.results] if isinstance(turn, _Answer) else [turn]
        if not messages:
            raise refusal("The request has no message.")
        return messages

    def _answer(self) -> _Answer:
        """The step that is being built, or else a new one."""
        last = self._turns[-1] if self._turns else None
        if isinstance(last, _Answer) and not last.results:
            has_only_notes_between_calls = bool(last.calls) and self._has_only_notes
            if not self._said or has_only_notes_between_calls:
                return last
        self._end_user_turn()
        step = _Answer()
        self._turns.append(step)
        return step

    def _end_user_turn(self) -> None:
        said, self._said, self._has_only_notes = self._said, [], True
        texts, attached = _split(said)
        if attached:
            parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in said if part]
            self._turns.append({"role": "user", "content": parts})
        elif said:
            self._turns.append({"role": "user", "content": "\n\n".join(filter(None, texts))})


def _split(parts: list[Part]) -> tuple[list[str], list[Part]]:
    """The texts, and the parts of other types."""
    return [part for part in parts if isinstance(part, str)], [part for part in parts if not isinstance(part, str)]
