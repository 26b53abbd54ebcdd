"""Runs one choice's events through fresh copies of the stages."""

import copy
from collections import deque
from collections.abc import Generator, Iterable, Iterator

from streamkit.errors import Failure, StreamError
from streamkit.events import Answered, Ask, Event, Finish, Notice, ToolCall, Usage
from streamkit.pipeline.stage import Context, Handler, Output, RoutedStage, Stage


def withheld(call: ToolCall) -> Notice:
    message = "A tool call was not delivered, because its step failed."
    return Notice("withheld_call", message, f"{call.name}({call.raw or call.arguments_json})", choice=call.choice)


class Chain:
    def __init__(self, context: Context) -> None:
        self._finished: tuple[int, Finish] | None = None
        self._choice = context.choice
        self._stages = [copy.copy(stage) for stage in context.stages]
        self._routes: dict[type[Event], list[tuple[int, Handler]]] = {}
        self._asked: dict[int, list[Event]] = {}
        for stage in self._stages:
            if isinstance(stage, RoutedStage):
                stage._on_change = self._routes.clear
            stage.begin(context)

    @property
    def has_finished(self) -> bool:
        """Whether a stage has ended the step before the server did."""
        return self._finished is not None

    def push(self, event: Event, first: int = 0) -> list[Event]:
        try:
            route = self._routes[type(event)]
        except KeyError:
            route = self._routes[type(event)] = list(self._route(type(event)))
        for place, handler in route:
            if place >= first and (output := handler(event)) is not event:
                if type(output) is not type(event) or output.choice != event.choice:
                    return [] if output == [] else self._pass_on(output, place)
                event = output
        return [event]

    def end(self, ending: list[Event]) -> Generator[Ask, Answered, list[Event]]:
        """Run the last events through each stage in turn, and flush it. They end in `Finish` or `Failure`."""
        events, first = _settled(ending, ending[-1]), 0
        if self._finished:  # what the stages up to that one still hold came after the end
            first, finish = self._finished
            for stage in self._stages[:first]:
                deque(stage.flush(), maxlen=0)
            usage = [event for event in ending if isinstance(event, Usage)]
            events = [*usage, ending[-1] if isinstance(ending[-1], Failure) else finish]
        for place in range(first, len(self._stages)):
            output: list[Event] = []
            if self._finished and place == first:
                output, events, last = events, [], events[-1]
            else:
                last = events[-1]
            try:
                for event in self._asked.get(place, ()):
                    yield from self._answer(place, event, output)
                yield from self._feed(place, events, output)
                yield from self._answer(place, self._stages[place].flush(), output)
            except StreamError as error:
                output.append(Failure(error, choice=self._choice))
            events = _settled(output, last)
        return events

    def _feed(self, place: int, events: list[Event], into: list[Event]) -> Generator[Ask, Answered, None]:
        """What earlier stages held may still make this one end the step, as it would have in mid-stream."""
        for number, event in enumerate(events, 1):
            start = len(into)
            yield from self._answer(place, self._stages[place].feed(event), into)
            finish = next((given for given in into[start:] if type(given) is Finish), None)
            if finish and number < len(events):
                self._finished = place, finish
                into += (later for later in events[number:] if isinstance(later, Usage))
                return

    def _route(self, kind: type[Event]) -> Iterator[tuple[int, Handler]]:
        if self._finished:
            yield len(self._stages), lambda _: []
            return
        for place, stage in enumerate(self._stages):
            if type(stage).feed is Stage.feed:
                continue
            if not (isinstance(stage, RoutedStage) and type(stage).feed is RoutedStage.feed):
                yield place, stage.feed
            elif kind in stage._handlers:
                yield place, stage._handlers[kind]

    def _pass_on(self, output: Output, place: int) -> list[Event]:
        events: list[Event] = []
        for event in self._checked(output, place):
            if self._finished:
                break
            if type(event) is Failure:
                events.append(event)
            elif type(event) is Finish:
                self._finished = place, event
                self._routes.clear()
                events.append(event)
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
