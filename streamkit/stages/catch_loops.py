"""Notices a model that says or does the same thing over and over."""

from dataclasses import dataclass

from streamkit.errors import Failure, StreamError
from streamkit.events import TOKEN_LIMIT, Event, Finish, Notice, Reasoning, Text
from streamkit.pipeline import Draft, Fault
from streamkit.pipeline.stage import Context, Output, Passage, RoutedStage
from streamkit.stages.duplicates import identity_of
from streamkit.stages.loops import LoopWatch, calls_loop, repeated_at_end
from streamkit.stages.past_calls import results_in_this_turn

_SAMPLING_ADVICE = "Use the sampling that the model's authors advise, or raise presence_penalty."


@dataclass(kw_only=True)
class CatchLoops(RoutedStage):
    """Finds reasoning, an answer or calls that go round in a loop.

    Text loops when it says the same, up to 3,000 characters, at least eight times in a row and over at least 4,000
    characters. Tables and grids do that too, so a loop is cut only once it has gone on for 48,000 characters.
    """

    cut_answer: bool = False
    """Cut an answer that loops, as reasoning is. By default it goes on, since it may be wanted."""

    def begin(self, context: Context) -> None:
        self._handlers = {Reasoning: self._watch_reasoning}
        self._answer, self._reasoning = LoopWatch(), LoopWatch()
        self._has_cut_answer = False
        if self.cut_answer or context.cuts_loops:
            self._handlers |= {Text: self._watch_answer, Finish: self._finish}

    def _passage(self, kind: type[Event]) -> Passage | None:
        if self._handlers[kind] is _dropped:
            return None
        watch = self._answer if kind is Text else self._reasoning
        return Passage(watch.due - len(watch.new) - 1)

    def _watch_reasoning(self, event: Reasoning) -> Output:
        watch = self._reasoning
        watch.new += event.text
        if len(watch.new) < watch.due or (excess := watch.excess()) is None:
            return event
        self._route(Reasoning, _dropped)
        return [_shortened(event, excess), Failure(_looping_reasoning(watch.copy))]

    def _watch_answer(self, event: Text) -> Output:
        watch = self._answer
        watch.new += event.text
        if len(watch.new) < watch.due or (excess := watch.excess()) is None:
            return event
        self._route(Text, _dropped)
        self._has_cut_answer = True
        message = (
            f"The answer said the same {len(watch.copy):,} characters in a loop, so it was cut. {_SAMPLING_ADVICE}"
        )
        return [_shortened(event, excess), Notice("cut_loop", message, watch.copy), Finish("length")]

    def _finish(self, finish: Finish) -> Event:
        return finish.replace(reason="length") if self._has_cut_answer else finish

    def review(self, draft: Draft) -> Draft:
        if draft.calls:
            return _review_calls(draft)
        if not draft.has_output and (copy := self._reasoning.copy):
            return draft.replace(fault=Fault.of(_looping_reasoning(copy)))
        return self._review_answer(draft)

    def _review_answer(self, draft: Draft) -> Draft:
        copy = repeated_at_end(draft.text)
        if not copy:
            return draft
        cause = f"The answer ends in a loop of the same {len(copy):,} characters."
        if not self._has_cut_answer:
            draft = draft.with_notice(Notice("looping_text", f"{cause} {_SAMPLING_ADVICE}", copy))
        # A model that leaves its loop by itself has written what it meant to, such as a file of equal rows.
        if draft.finish.cut_by == TOKEN_LIMIT and not draft.fault:
            return draft.replace(fault=Fault(cause, kind="looping_answer"))
        return draft


def _review_calls(draft: Draft) -> Draft:
    if calls_loop(draft.calls, draft.request.tools) and not _repeats_the_earlier_try(draft):
        cause = f"The model wrote the same calls in a loop, {len(draft.calls):,} in all, so none was delivered."
        error = StreamError(cause, kind="loop", remedy=_SAMPLING_ADVICE)
        return draft.replace(fault=Fault(cause, error=error, kind="looping_calls"))
    for call in draft.calls:
        results = results_in_this_turn(call, draft.request.as_given.messages)
        if results and results.count(results[-1]) > 1:
            message = (
                "A call was passed on that has already had the same result twice in this turn. "
                "Check that the result tells the model what it needs."
            )
            draft = draft.with_notice(Notice("looping_call", message, f"{call.name}({call.arguments_json})"))
    return draft


def _repeats_the_earlier_try(draft: Draft) -> bool:
    """A model that is told of its loop and makes exactly the same calls again means them, as for twelve dice."""
    earlier = draft.earlier
    if not (earlier and earlier.fault and earlier.fault.kind == "looping_calls"):
        return False
    tools = draft.request.tools
    return [identity_of(call, tools) for call in draft.calls] == [identity_of(call, tools) for call in earlier.calls]


def _shortened(event: Text | Reasoning, excess: int) -> Event:
    return event.replace(text=event.text[: len(event.text) - excess])


def _dropped(event: Event) -> Output:
    return []


def _looping_reasoning(copy: str) -> StreamError:
    cause = f"The model's reasoning said the same {len(copy):,} characters in a loop."
    return StreamError(cause, kind="loop", remedy=_SAMPLING_ADVICE, original=copy)
