"""Lets a call that takes long begin to leave. Its end still waits at the gate."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

from streamkit.arguments.certain import CertainArguments, continued
from streamkit.arguments.schema import Schema
from streamkit.errors import Failure, changed_call
from streamkit.events import CallPart, Event, Reasoning, Text, ToolCall, ToolCallDelta
from streamkit.exchange.gate import Gate
from streamkit.exchange.setup import Setup
from streamkit.limits import exceeded
from streamkit.observing.observer import Observer
from streamkit.request import Request

SHORT_CALL_SECONDS = 1.0


class _OpenCall:
    def __init__(self, call_id: str) -> None:
        self.id, self.name, self.began_at = call_id, "", time.monotonic()
        self.arguments: CertainArguments | None = None
        self.left: list[str] = []

    def may_repeat(self, other: Self) -> bool:
        """Some servers send a call both as text and parsed, and only one of the two is delivered."""
        return self.name == other.name and (self.arguments is None) != (other.arguments is None)

    def part(self, *, with_arguments: bool) -> Iterator[CallPart]:
        text = self.arguments.take() if self.arguments and with_arguments else ""
        # The brace leaves with the name, since some clients would run a call that has no arguments at all.
        text = text.lstrip().removeprefix("{") if len(self.left) < 2 else text
        for piece in filter(None, ["" if self.left else "{", text]):
            self.left.append(piece)
            yield CallPart(self.id, self.name, piece)


class ProgressGate(Gate):
    def __init__(self, setup: Setup, observer: Observer) -> None:
        super().__init__(setup, observer)
        self._drafts: dict[str, _OpenCall] = {}
        self._being_written: _OpenCall | None = None
        self._later_words: list[Event] = []
        self._room = setup.limits.held_size

    def admit(self, events: list[Event], original: bytes = b"") -> Sequence[Any]:
        leaving = [event for event in events if not self._takes(event)]
        leaving += self._parts()
        return super().admit(leaving, original if leaving == events else b"")

    def end_response(self) -> None:
        self._being_written = None
        self._drafts = {call_id: draft for call_id, draft in self._drafts.items() if draft.left}

    def close(self, ending: list[Event], request: Request, *, hides_usage: bool) -> Iterable[Any]:
        items = super().admit(self._later_words)
        begun = iter([draft for draft in self._drafts.values() if draft.left])
        ending = [_as_begun(event, next(begun, None)) if isinstance(event, ToolCall) else event for event in ending]
        ending += [Failure(changed_call()) for _ in begun]
        return [*items, *super().close(ending, request, hides_usage=hides_usage)]

    def _takes(self, event: Event) -> bool:
        if isinstance(event, ToolCallDelta):
            self._follow(event)
            return True
        if not isinstance(event, Text | Reasoning):
            return False
        self._being_written = self._being_written if event.text.isspace() else None
        if self.has_open_calls:  # words cannot come between a call's parts
            self._later_words.append(event)
            self._room -= len(event.text)
            if self._room < 0:
                raise exceeded(self._setup.limits, "held_size")
        return self.has_open_calls

    def _follow(self, preview: ToolCallDelta) -> None:
        if preview.id not in self._drafts:
            self._drafts[preview.id] = _OpenCall(preview.id)
        draft = self._being_written = self._drafts[preview.id]
        if not (preview.name or preview.arguments or draft.arguments or draft.left):  # markup that proved to be no call
            del self._drafts[preview.id]
            self._being_written = None
            return
        if draft.arguments is None:
            tools = self._observer.request.tools
            draft.name = draft.name if draft.left else tools.resolve(preview.name) or ""
            draft.arguments = CertainArguments(Schema(tools.get(draft.name))) if preview.arguments else None
        if draft.arguments:
            draft.arguments.add(preview.arguments)

    def _parts(self) -> Iterator[CallPart]:
        draft = self._being_written
        if draft is None or draft is not next(reversed(self._drafts.values())):
            return
        if not draft.left:
            is_short = time.monotonic() - draft.began_at < SHORT_CALL_SECONDS
            if is_short or (draft.arguments and draft.arguments.is_closed):
                return
            if not all(other.name and not draft.may_repeat(other) for other in self._drafts.values()):
                return
            self.has_open_calls = True
            # Earlier calls keep their places, and all their repairs, by leaving with no arguments.
            for earlier in self._drafts.values():
                yield from earlier.part(with_arguments=False)
        yield from draft.part(with_arguments=True)


def _as_begun(call: ToolCall, draft: _OpenCall | None) -> Event:
    if draft is None:
        return call
    raw = continued("".join(draft.left), call.arguments_json) if call.name == draft.name and not call.broken else None
    return Failure(changed_call()) if raw is None else call.replace(id=draft.id, raw=raw)
