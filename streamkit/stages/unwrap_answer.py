"""Finds a structured answer that the model or its server has put in the wrong place."""

from collections.abc import Iterator

from streamkit.arguments.validation import fits
from streamkit.errors import Failure
from streamkit.events import Event, Finish, Notice, Reasoning, Text, ToolCall
from streamkit.jsontext import load
from streamkit.markdown import may_open_fence, opening_fence, unfenced
from streamkit.pipeline.stage import Context, Output, RoutedStage

_LONGEST_OPENER = 40


class UnwrapAnswer(RoutedStage):
    """Takes the JSON that `response_format` asks for out of a fence, or out of reasoning that is the whole step.

    Only JSON that fits the request's schema is moved. An answer that opens with no fence streams on untouched.
    """

    def begin(self, context: Context) -> None:
        self._handlers = {}
        self._schema = context.request.answer_schema
        if self._schema is None:
            return
        self._handlers = {
            Text: self._opening,
            Reasoning: self._reasoning,
            ToolCall: self._call,
            Finish: self._finish,
            Failure: self._failure,
        }
        self._most_held = context.limits.held_size
        self._held: list[str] = []
        self._thoughts: list[str] = []
        self._held_size = self._thought_size = 0

    def _reasoning(self, event: Reasoning) -> Event:
        self._thoughts.append(event.text)
        self._thought_size += len(event.text)
        if self._thought_size > self._most_held:
            self._forget_reasoning()
        return event

    def _call(self, call: ToolCall) -> Event:
        self._forget_reasoning()
        return call

    def _forget_reasoning(self) -> None:
        if Reasoning in self._handlers:
            self._thoughts.clear()
            self._route(Reasoning, None)

    def _opening(self, event: Text) -> Output:
        """Hold the text for as long as it may be a fence around JSON."""
        so_far = "".join(self._held) + event.text
        text = so_far.lstrip()
        if not text:
            return event
        self._forget_reasoning()

        is_undecided = may_open_fence(text[:_LONGEST_OPENER])
        if not (is_undecided or _opens_fenced_json(text)):
            self._route(Text, None)
            output = Text(so_far) if self._held else event
            self._held = []
            return output
        self._held = [text]
        self._held_size = len(text)
        if not is_undecided or len(text) > _LONGEST_OPENER:
            self._route(Text, self._fenced)
        space = so_far.removesuffix(text)
        return [Text(space)] if space else []

    def _fenced(self, event: Text) -> Output:
        self._held.append(event.text)
        self._held_size += len(event.text)
        if self._held_size <= self._most_held:
            return []
        self._route(Text, None)
        return self._release()

    def _release(self) -> list[Event]:
        text, self._held = "".join(self._held), []
        return [Text(text)] if text else []

    def _failure(self, failure: Failure) -> list[Event]:
        return [*self._release(), failure]

    def _finish(self, finish: Finish) -> Iterator[Event]:
        fenced = "".join(self._held)
        in_fence = self._answer_in(fenced) if self._held_size <= self._most_held else ""
        in_reasoning = "" if finish.cut_by else self._answer_in("".join(self._thoughts))
        if in_fence:
            message = "The structured answer came in a fence, which was removed. No action is needed."
            yield Notice("fenced_answer", message, fenced)
            yield Text(in_fence)
        elif in_reasoning:
            message = "The structured answer came as reasoning, and was copied. Check the server's reasoning parser."
            yield Notice("answer_in_reasoning", message, in_reasoning)
            yield Text(in_reasoning)
        else:
            yield from self._release()
        yield finish

    def _answer_in(self, text: str) -> str:
        """All of `text` apart from a fence, if that is JSON which fits."""
        answer = unfenced(text).strip()
        try:
            return answer if fits(load(answer), self._schema) else ""
        except (ValueError, RecursionError):
            return ""


def _opens_fenced_json(text: str) -> bool:
    fence = opening_fence(text)
    if fence is None:
        return False
    is_for_json = not fence.label or fence.label.lower().startswith("json")
    return is_for_json and text.startswith(("{", "[", '"'), fence.end)
