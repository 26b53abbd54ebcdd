"""Runs one choice's events through fresh copies of the stages."""

import copy
from collections import deque
from collections.abc import Generator, Iterable, Iterator

from streamkit.errors import Failure, StreamError
from streamkit.events import Answered, Ask, Event, Finish, Notice, ToolCall
from streamkit.pipeline.stage import Context, Handler, Output, RoutedStage


def withheld(call: ToolCall) -> Notice:
    message = "A tool call was not delivered, because its step failed."
    return Notice("withheld_call", message, f"{call.name}({call.raw or call.arguments_json})", choice=call.choice)


class Chain:
    def __init__(self, context: Context) -> None:
        self.error: StreamError | None = None
        """What a stage has failed with in mid-stream."""
        self._choice = context.choice
        self._stages = [copy.copy(stage) for stage in context.stages]
        self._routes: dict[type[Event], list[tuple[int, Handler]]] = {}
        self._asked: dict[int, list[Event]] = {}
        for stage in self._stages:
            if isinstance(stage, RoutedStage):
                stage._on_change = self._routes.clear
            stage.begin(context)

    def push(self, event: Event, first: int = 0) -> list[Event]:
        try:
            route = self._routes[type(event)]
        except KeyError:
            route = self._routes[type(event)] = list(self._route(type(event)))
        for place, handler in route:
            if place >= first and (output := handler(event)) is not event:
                return [] if output == [] else self._pass_on(output, place)
        return [event]

    def end(self, ending: list[Event]) -> Generator[Ask, Answered, list[Event]]:
        """Run the last events through each stage in turn, and flush it. They end in `Finish` or `Failure`."""
        events = _settled(ending, ending[-1])
        for place in range(len(self._stages)):
            output: list[Event] = []
            try:
                for event in self._asked.get(place, ()):
                    yield from self._answer(place, event, output)
                for event in events:
                    yield from self._answer(place, self._stages[place].feed(event), output)
                yield from self._answer(place, self._stages[place].flush(), output)
            except StreamError as error:
                output.append(Failure(error, choice=self._choice))
            events = _settled(output, events[-1])
        return events

    def _route(self, kind: type[Event]) -> Iterator[tuple[int, Handler]]:
        for place, stage in enumerate(self._stages):
            if not (isinstance(stage, RoutedStage) and type(stage).feed is RoutedStage.feed):
                yield place, stage.feed
            elif kind in stage._handlers:
                yield place, stage._handlers[kind]

    def _pass_on(self, output: Output, place: int) -> list[Event]:
        events: list[Event] = []
        for event in self._checked(output, place):
            if type(event) is Failure:
                self.error = self.error or event.error
            elif type(event) is Ask:  # the first response must end before another can be read
                self._asked.setdefault(place, []).append(event)
            else:
                events += self.push(event, place + 1)
        return events

    def _answer(self, place: int, output: Output, into: list[Event]) -> Generator[Ask, Answered, None]:
        waiting = deque(self._checked(output, place))
        while waiting:
            if isinstance(event := waiting.popleft(), Ask):
                answer = self._stages[place].feed((yield event))
                waiting.extendleft(reversed([e for e in self._checked(answer, place) if type(e) is not Answered]))
            else:
                into.append(event)

    def _checked(self, output: Output, place: int) -> Iterator[Event]:
        for event in output if type(output) is list or isinstance(output, Iterable) else (output,):
            if not isinstance(event, Event):
                raise TypeError(
                    f"The stage {self._stages[place]!r} gave {type(event).__name__} in place of an event. "
                    "Return or yield the event to keep it, and return () to drop it."
                )
            # A stage works on one choice, so it need not say which.
            yield event if event.choice == self._choice else event.replace(choice=self._choice)


def _settled(events: list[Event], given: Event) -> list[Event]:
    """Put the one closing event last. No stage can take back a failure, and no call goes on beside one."""
    closing: list[Event] = [event for event in events if isinstance(event, Finish | Failure)] or [given]
    last = next((event for event in (*closing, given) if isinstance(event, Failure)), closing[-1])
    others = (event for event in events if not isinstance(event, Finish | Failure))
    if isinstance(last, Failure):
        others = (withheld(event) if isinstance(event, ToolCall) else event for event in others)
    return [*others, last]
