"""Runs one choice's events through fresh copies of the stages, and at their end has the stages review the step."""

import copy
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial

from streamkit.errors import Failure, StreamError
from streamkit.events import Event, Extra, Finish, Notice, Reasoning, SecondTry, Text, ToolCall, Usage
from streamkit.pipeline.draft import Draft, Fault
from streamkit.pipeline.reviewing import events_after_review, with_events
from streamkit.pipeline.stage import Context, Handler, Output, Passage, RoutedStage, Stage
from streamkit.pipeline.text_log import TextLog

# A passage's text is copied for each piece that is added to it.
_LONGEST_PASSAGE = 500


def withheld(call: ToolCall) -> Notice:
    message = "A tool call was not delivered, because its step failed. See the step's error."
    return Notice("withheld_call", message, f"{call.name}({call.raw or call.arguments_json})", choice=call.choice)


def _handler_of(stage: Stage, kind: type[Event]) -> Handler | None:
    if isinstance(stage, RoutedStage) and type(stage).feed is RoutedStage.feed:
        return stage._handlers.get(kind)
    return None if type(stage).feed is Stage.feed else stage.feed


def _reviews(stage: Stage) -> bool:
    return type(stage).review is not Stage.review


class Chain:
    def __init__(self, context: Context) -> None:
        self.texts = TextLog(context.limits.held_size)
        self.draft = Draft(request=context.request)
        """Once the chain has ended, the step as the last stage left it. One that failed still has its calls."""
        self._choice = context.choice
        self._stages = [copy.copy(stage) for stage in context.stages]
        self._exit = len(self._stages)
        self._routes: dict[type[Event], list[tuple[int, Handler]]] = {}
        self._early_finish: tuple[int, Finish] | None = None
        self._early_calls: dict[int, list[Event]] = {}
        self._withheld: list[ToolCall] = []
        self._reviewed_calls: dict[int, tuple[ToolCall, ...]] = {}
        self._objection: Fault | None = None
        self._earlier: Chain | None = None
        self._is_all_routed = all(type(stage).feed in (Stage.feed, RoutedStage.feed) for stage in self._stages)
        for stage in self._stages:
            if isinstance(stage, RoutedStage):
                stage._on_change = self._routes.clear
            stage.begin(context)

    @property
    def has_finished(self) -> bool:
        """Whether a stage has ended the step before the server did."""
        return self._early_finish is not None

    # In mid-stream

    def push(self, event: Event, first: int = 0) -> list[Event]:
        """Feed the event to the stages from the place `first` on, and give what comes out. This is the hot path."""
        kind = type(event)
        try:
            route = self._routes[kind]
        except KeyError:
            route = self._routes[kind] = list(self._route(kind))
        for place, handler in route:
            if place >= first and (output := handler(event)) is not event:
                if type(event) is Text and not self._early_finish:
                    self.texts.add(event.text, first, place)
                if type(output) is not kind or output.choice != event.choice:
                    return [] if output == [] else self._pass_on(output, place)
                event, first = output, place + 1
        if type(event) is Text:
            self.texts.add(event.text, first, self._exit)
        return [event]

    def passage(self, kind: type[Event], most: float) -> Passage | None:
        """The text that all stages would let pass. There is none with a stage that has its own `feed`."""
        route = self._routes.get(kind)
        if route is None or not self._is_all_routed:
            return None
        size, watch = int(min(most, _LONGEST_PASSAGE, self.texts.room)), None
        for place, _ in route:
            stage = self._stages[place] if place < self._exit else None
            own = stage._passage(kind) if isinstance(stage, RoutedStage) else None
            if own is None or (own.watch and watch):
                return None
            size, watch = min(size, own.size), watch or own.watch
        return Passage(size, watch) if size > 0 else None

    def _route(self, kind: type[Event]) -> Iterator[tuple[int, Handler]]:
        """The handlers that want this kind of event, each with its stage's place."""
        if self._early_finish:
            yield self._exit, lambda _: []
            return
        for place, stage in enumerate(self._stages):
            if handler := _handler_of(stage, kind):
                yield place, handler
            if kind is ToolCall and (_reviews(stage) or place + 1 == self._exit):
                yield place + 1, partial(self._keep_for_review, place)
        if kind in (Extra, SecondTry) or (kind is Reasoning and not self.draft.has_reasoned):
            yield self._exit, self._note

    def _keep_for_review(self, place: int, call: ToolCall) -> Output:
        """A call that a stage gives in mid-stream must not get past a review."""
        self._early_calls.setdefault(place, []).append(call)
        return []

    def _note(self, event: Event) -> Event:
        """Keep what a draft must know of the events that are neither text nor calls."""
        if isinstance(event, Reasoning) and not self.draft.has_reasoned:
            self.draft = self.draft.replace(has_reasoned=True)
            self._routes.pop(Reasoning, None)
        elif isinstance(event, Extra) and event.delta and not event.output_fields <= self.draft.other_output:
            self.draft = self.draft.replace(other_output=self.draft.other_output | event.output_fields)
        elif isinstance(event, SecondTry) and not self._objection:
            self._objection = Fault(event.cause, event.message)
        return event

    def _pass_on(self, output: Output, place: int) -> list[Event]:
        events: list[Event] = []
        for event in self._checked(output, place):
            if self._early_finish:
                break
            if type(event) is Failure:
                events.append(event)
            elif type(event) is Finish:
                self._early_finish = place, event
                self._routes.clear()
                events.append(event)
            else:
                events += self.push(event, place + 1)
        return events

    # At the end

    def end(self, ending: list[Event], earlier: "Chain | None" = None, **known: object) -> list[Event]:
        """Each stage in turn gets the last events, is flushed, and reviews the step.

        So a stage's `feed` sees the calls as the reviews before it have left them. `ending` and the result end in
        `Finish` or `Failure`. `earlier` is the first try's chain, and `known` are the fields of the draft that no event
        carries, such as the raw text.
        """
        self._earlier = earlier
        self.draft = self.draft.replace(**known)
        if isinstance(ending[-1], Finish):
            self.draft = self.draft.replace(finish=ending[-1])
        events = self._through_each_stage(ending)
        for place, stage in enumerate(self._stages):
            if stage.reviews_last:
                events = self._review(place, events, text_place=self._exit)

        self.draft = self._draft_of(events, self._exit)
        if isinstance(events[-1], Failure):
            self.draft = self.draft.replace(calls=tuple(self._withheld))
        elif self._objection:  # It was given in mid-stream, and no review can overrule it.
            self.draft = self.draft.replace(fault=self._objection)
        self.release()
        return events

    def _through_each_stage(self, ending: list[Event]) -> list[Event]:
        if self._early_finish:
            finisher, events = self._end_early(self._early_finish, ending)
        else:
            finisher, events = -1, self._settled(ending, ending[-1])
        for place, stage in enumerate(self._stages):
            if place < finisher:
                continue
            events = self._drain(place, events, has_seen_them=place == finisher)
            if not stage.reviews_last:
                events = self._review(place, events, text_place=place + 1)
        return events

    def release(self) -> None:
        """Handlers refer back to their owners. That would keep the request in memory until a full collection."""
        self._routes.clear()
        for stage in self._stages:
            if isinstance(stage, RoutedStage):
                stage._handlers = {}

    def _end_early(self, early_finish: tuple[int, Finish], ending: list[Event]) -> tuple[int, list[Event]]:
        """What the stages before the one that finished still hold came after the end, and is dropped."""
        finisher, finish = early_finish
        for stage in self._stages[:finisher]:
            deque(stage.flush(), maxlen=0)
        usage = [event for event in ending if isinstance(event, Usage)]
        last = ending[-1] if isinstance(ending[-1], Failure) else finish
        return finisher, [*usage, last]

    def _drain(self, place: int, events: list[Event], *, has_seen_them: bool) -> list[Event]:
        """Feed the last events to one stage, and flush it."""
        output = self._early_calls.pop(place, [])
        try:
            if has_seen_them:
                output += events
            else:
                self._feed(place, events, into=output)
            output += self._checked(self._stages[place].flush(), place)
        except StreamError as error:
            output.append(Failure(error, choice=self._choice))
        return self._settled(output, events[-1])

    def _feed(self, place: int, events: list[Event], into: list[Event]) -> None:
        """What earlier stages held may still make this one end the step, as it would have in mid-stream."""
        for number, event in enumerate(events, 1):
            start = len(into)
            into += self._checked(self._stages[place].feed(event), place)
            finish = next((given for given in into[start:] if type(given) is Finish), None)
            if finish and number < len(events):
                self._early_finish = place, finish
                into += (later for later in events[number:] if isinstance(later, Usage))
                return

    def _review(self, place: int, events: list[Event], text_place: int) -> list[Event]:
        stage, last = self._stages[place], events[-1]
        if not _reviews(stage) or isinstance(last, Failure):
            return events
        before = self._draft_of(events, text_place)
        if self._earlier:
            before = before.replace(earlier=self._earlier.as_left_by(place))
        try:
            after = stage.review(before)
        except StreamError as error:
            return self._settled([*events, Failure(error, choice=self._choice)], last)
        if not isinstance(after, Draft):
            raise TypeError(
                f"{type(stage).__name__}.review gave {type(after).__name__}. Return the draft, or draft.replace(...)."
            )
        self._reviewed_calls[place] = after.calls
        if after is before:
            return events
        self.draft = self.draft.replace(fault=after.fault, finish=after.finish)
        return self._settled(list(self._checked(events_after_review(events, before, after), place)), last)

    def as_left_by(self, place: int) -> Draft:
        """The draft with the calls as one stage's review left them, so that later stages never get a call twice."""
        return self.draft.replace(calls=self._reviewed_calls.get(place, self.draft.calls))

    def _draft_of(self, events: list[Event], text_place: int) -> Draft:
        for event in events:
            if isinstance(event, Reasoning | Extra):
                self._note(event)
        draft = self.draft.replace(said=self.texts.text_at(text_place), was_ended_by_stage=self.has_finished)
        return with_events(draft, events)

    def _settled(self, events: list[Event], given: Event) -> list[Event]:
        """Put the one closing event last. No stage can take back a failure, and no call goes on beside one."""
        closing: list[Event] = [event for event in events if isinstance(event, Finish | Failure)] or [given]
        last = next((event for event in (*closing, given) if isinstance(event, Failure)), closing[-1])
        others = [event for event in events if not isinstance(event, Finish | Failure)]
        if isinstance(last, Failure):
            self._withheld += (event for event in others if isinstance(event, ToolCall))
            others = [withheld(event) if isinstance(event, ToolCall) else event for event in others]
        return [*others, last]

    def _checked(self, output: Output, place: int) -> Iterator[Event]:
        for event in output if type(output) is list or isinstance(output, Iterable) else (output,):
            if not isinstance(event, Event):
                raise TypeError(
                    f"The stage {self._stages[place]!r} gave {type(event).__name__} in place of an event. "
                    "Return or yield the event to keep it, and return () to drop it."
                )
            # A stage works on one choice, so it need not say which.
            yield event if event.choice == self._choice else event.replace(choice=self._choice)
