"""Holds a response to `held_size` where its form keeps all the text, as the last event of Responses does."""

from streamkit.errors import Failure
from streamkit.events import Event, Reasoning, Text
from streamkit.limits import exceeded
from streamkit.pipeline.stage import Context, Passage, RoutedStage


class LimitText(RoutedStage):
    def begin(self, context: Context) -> None:
        self._handlers = {Text: self._count, Reasoning: self._count}
        self._limits, self._room = context.limits, context.limits.held_size

    def _passage(self, kind: type[Event]) -> Passage | None:
        return Passage(self._room)

    def _count(self, event: Text | Reasoning) -> Event:
        self._room -= len(event.text)
        return event if self._room >= 0 else Failure(exceeded(self._limits, "held_size"))
