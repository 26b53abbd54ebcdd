"""Notices a model that says or does the same thing over and over."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from streamkit.dialects.unknown import unknown_markup
from streamkit.errors import Failure, StreamError
from streamkit.events import Event, Finish, Notice, Reasoning, Text, ToolCall
from streamkit.jsontext import Json, as_dict, as_list, as_str, canonical, load_object
from streamkit.pipeline.stage import Context, Output, RoutedStage
from streamkit.request import text_of
from streamkit.stages.extract_tool_calls import known_dialects, unasked_calls

FEWEST_COPIES, SHORTEST_LOOP, LONGEST_PERIOD = 8, 4000, 3000
_CHECK_EVERY = 500


class _Tail:
    """The end of one kind of text. It is checked at fixed offsets, so that no cut can change the result."""

    __slots__ = ("due", "new", "text")

    def __init__(self) -> None:
        self.new = ""
        self.due = SHORTEST_LOOP
        """How many new characters call for the next check."""
        self.text = ""

    def check(self) -> int | None:
        """Make the checks that are due. If one finds a loop: how many characters have come since."""
        new, start = self.new, 0
        for end in range(self.due, len(new) + 1, _CHECK_EVERY):
            self.text = (self.text + new[start:end])[-FEWEST_COPIES * LONGEST_PERIOD :]
            if _repeated(self.text):
                return len(new) - end
            start = end
        self.new, self.due = new[start:], _CHECK_EVERY
        return None

    def last_loop(self) -> str:
        """What the text repeats at its very end."""
        return _repeated(self.text + self.new)

    def outside_code(self) -> str:
        """What is held, from a place that is known to be in no fence, or likely to be."""
        text = self.text + self.new
        return text if len(self.text) < FEWEST_COPIES * LONGEST_PERIOD else text.rpartition("```")[2]


def _repeated(text: str) -> str:
    """One copy of what `text` ends in a loop of, or else nothing."""
    # Backwards, since `find` takes linear time and `rfind` may not.
    recent = text[: -2 * LONGEST_PERIOD - 1 : -1]
    period = recent.find(recent[:LONGEST_PERIOD], 1)
    length = max(SHORTEST_LOOP, FEWEST_COPIES * period)
    is_loop = period > 0 and length <= len(text) and text[-length:-period] == text[period - length :]
    return text[-period:] if is_loop else ""


@dataclass(kw_only=True)
class CatchLoops(RoutedStage):
    """Ends reasoning that loops, and gives a notice for an answer that loops or a call that gets nowhere.

    A loop is the same text of up to 3,000 characters, at least eight times in a row and over at least 4,000.
    Since it keeps the answer's end anyway, it also looks there once for markup that is unknown or was not asked for.
    """

    cut_answer: bool = False
    """End a looping answer too, with the finish reason `length`. By default it goes on, since it may be wanted."""

    def begin(self, context: Context) -> None:
        self._handlers = {Text: self._text, Reasoning: self._reasoning, ToolCall: self._call, Finish: self._finish}
        self._context, self._request = context, context.request
        self._answer, self._thoughts = _Tail(), _Tail()
        self._has_calls = False

    def _text(self, event: Text) -> Output:
        tail = self._answer
        tail.new += event.text
        if len(tail.new) < tail.due or (excess := tail.check()) is None:
            return event
        notice = self._looping_answer(_repeated(tail.text), is_cut=self.cut_answer)
        if not self.cut_answer:
            self._route(Text, None)
            return [event, notice]
        self._route(Text, _dropped)
        return [_shortened(event, excess), notice, Finish("length")]

    def _reasoning(self, event: Reasoning) -> Output:
        tail = self._thoughts
        tail.new += event.text
        if len(tail.new) < tail.due or (excess := tail.check()) is None:
            return event
        self._route(Reasoning, _dropped)
        return [_shortened(event, excess), _looping_reasoning(_repeated(tail.text))]

    def _finish(self, finish: Finish) -> Iterator[Event]:
        """A loop may have become long enough since the last check."""
        if self._handlers.get(Text) is _dropped:
            finish = finish.replace(reason="length")
        elif Text in self._handlers and (copy := self._answer.last_loop()):
            yield self._looping_answer(copy, is_cut=False)
        yield from self._unknown_markup()
        yield from unasked_calls(self._answer.text + self._answer.new, self._context)
        has_output = self._has_calls or self._answer.text or self._answer.new.strip()
        yield finish if has_output or not (copy := self._thoughts.last_loop()) else _looping_reasoning(copy)

    def _unknown_markup(self) -> Iterator[Notice]:
        if markup := unknown_markup(self._answer.outside_code(), self._request, known_dialects(self._context.stages)):
            message = "The text holds markup that no dialect knows, so a call may be lost. See `streamkit survey`."
            yield Notice("unknown_markup", message, "\n".join(markup))

    def _looping_answer(self, copy: str, *, is_cut: bool) -> Notice:
        outcome = "so it was cut" if is_cut else "and was passed on. CatchLoops(cut_answer=True) ends such answers"
        kind = "cut_loop" if is_cut else "looping_text"
        return Notice(kind, f"The answer says the same {len(copy):,} characters in a loop, {outcome}.", copy)

    def _call(self, call: ToolCall) -> Output:
        self._has_calls = True
        with suppress(RecursionError):
            if (results := self._results_of(call)) and results.count(results[-1]) > 1:
                message = "A call was passed on that has already had the same result twice in this turn."
                return [Notice("looping_call", message, f"{call.name}({call.arguments_json})"), call]
        return call

    def _results_of(self, call: ToolCall) -> list[str]:
        # `==` is the quick test, but takes true for 1.
        alike = (each for each in self._earlier if each.name == call.name and each.arguments == call.arguments)
        return [text_of(each.result) for each in alike if canonical(each.arguments) == canonical(call.arguments)]

    @cached_property
    def _earlier(self) -> list["_EarlierCall"]:
        return list(_calls_of_turn(self._request.as_given.messages))


class _EarlierCall(NamedTuple):
    name: str
    arguments: Json | None
    result: Json


def _calls_of_turn(messages: list[Json]) -> Iterator[_EarlierCall]:
    turn = list(takewhile(lambda message: message.get("role") != "user", reversed(messages)))[::-1]
    functions: dict[str, Json] = {}
    for message in turn:
        for call in map(as_dict, as_list(message.get("tool_calls"))):
            functions[as_str(call.get("id"))] = as_dict(call.get("function"))
        if message.get("role") == "tool" and (function := functions.get(as_str(message.get("tool_call_id")))):
            arguments = load_object(as_str(function.get("arguments")) or "{}")
            yield _EarlierCall(as_str(function.get("name")), arguments, message)


def _shortened(event: Text | Reasoning, excess: int) -> Event:
    return event.replace(text=event.text[: len(event.text) - excess])


def _dropped(event: Event) -> Output:
    return []


def _looping_reasoning(copy: str) -> Failure:
    error = StreamError(
        f"The model's reasoning said the same {len(copy):,} characters in a loop, so it was cut.",
        kind="loop",
        remedy="Use the sampling that the model's authors advise, or raise presence_penalty: greedy thinking loops.",
        original=copy,
    )
    return Failure(error)
