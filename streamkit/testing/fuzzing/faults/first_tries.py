"""First tries that call for a second one, each with the outcome that stands if that does not help."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from streamkit.jsontext import Json
from streamkit.stages import CatchLoops, ExtractToolCalls, SurfaceErrors
from streamkit.testing.fuzzing.faults.kinds import as_native, as_text
from streamkit.testing.fuzzing.faults.text import loop
from streamkit.testing.fuzzing.scenario import Expected
from streamkit.testing.fuzzing.truth import Author, MeantCall
from streamkit.testing.fuzzing.upstream import Answer
from streamkit.testing.fuzzing.writers import as_json

STAGES = (SurfaceErrors, ExtractToolCalls, CatchLoops)
"""The stages that find these faults."""
UNREADABLE = ('<tool_call>{"city": 1}</tool_call>', '[TOOL_CALLS][{"city": 1}]')

# Reasoning is cut once it has looped for 48,000 characters, and it takes some more to see that it loops.
_ENDLESS = 56_000


@dataclass(frozen=True)
class FirstTry:
    answer: Answer
    stands: Expected
    said: str = ""
    """The text that has reached the client before the fault shows."""
    is_told: bool = False
    request: Json = field(default_factory=dict)
    calls: Sequence[MeantCall] = ()
    """Those that it has begun or made."""
    repeated: Answer | None = None
    """The same mistake once more, where the very same answer would not be one."""

    @property
    def again(self) -> Answer:
        return self.repeated or self.answer

    @property
    def words(self) -> str:
        """What a second try may say again. Saying a loop again would be a fault of its own."""
        return "" if self.stands.holds_a_loop else self.said

    @property
    def has_begun(self) -> bool:
        """Whether the client has had the response's status."""
        return bool(self.said or any(delta.get("reasoning") for delta in self.answer.deltas))

    @property
    def status(self) -> int:
        """The client's, if this try stands."""
        if self.has_begun or not self.stands.error:
            return 200
        return 422 if self.stands.error in ("loop", "truncated_call") else 502


def _empty(author: Author) -> FirstTry:
    deltas = [{"reasoning": author.maybe_prose()}, *as_text(author.chooser.pick(("", "\n\n")))]
    return FirstTry(Answer(deltas), Expected(reasoning=None, error="empty"))


def _missing_call(author: Author) -> FirstTry:
    text = author.prose()
    return FirstTry(Answer(as_text(text), finish="tool_calls"), Expected(text=text), said=text)


def _ignored_tool_choice(author: Author) -> FirstTry:
    text = author.prose()
    stands = Expected(text=text, error="tool_choice")
    return FirstTry(Answer(as_text(text)), stands, said=text, request={"tool_choice": "required"})


def _unreadable_call(author: Author) -> FirstTry:
    text = author.maybe_prose()
    written = f"{text}\n{author.chooser.pick(UNREADABLE)}"
    return FirstTry(Answer(as_text(written)), Expected(text=written), said=text)


def _undeclared_call(author: Author) -> FirstTry:
    text = author.maybe_prose()
    written = f'{text}\n<tool_call>{{"name": "send_mail", "arguments": {{}}}}</tool_call>'
    return FirstTry(Answer(as_text(written)), Expected(text=written), said=text, is_told=True)


def _cut_call(author: Author) -> FirstTry:
    text, call = author.maybe_prose(), author.call()
    written = as_json(call.arguments)
    begun = written[: author.chooser.below(len(written) + 1)]
    answer = Answer(as_text(text) + as_native([call], lambda _: begun), finish="length")
    stands = Expected(text=text, error="truncated_call")
    return FirstTry(answer, stands, said=text, is_told=True, calls=[call])


def _looping_calls(author: Author) -> FirstTry:
    text, cycle = author.maybe_prose(), author.calls(2)
    answer = Answer(as_text(text) + as_native(cycle * 10), finish="tool_calls")
    longer = replace(answer, deltas=as_native(cycle * 11))
    return FirstTry(answer, Expected(text=text, error="loop"), said=text, is_told=True, calls=cycle, repeated=longer)


def _looping_answer(author: Author) -> FirstTry:
    text = loop(author)
    stands = Expected(text=text, holds_a_loop=True)
    return FirstTry(Answer(as_text(text), finish="length"), stands, said=text, is_told=True)


def _looping_reasoning(author: Author) -> FirstTry:
    reasoning = loop(author)
    if author.chooser.below(4) == 3:
        reasoning *= _ENDLESS // len(reasoning) + 1
    return FirstTry(Answer([{"reasoning": reasoning}], finish="length"), Expected(reasoning=None, error="loop"))


def _lost_inside_a_call(author: Author) -> FirstTry:
    text, calls = author.prose(), author.calls()
    answer = Answer(as_text(text) + as_native(calls), finish=None, tail=b"", connection_lost=author.chooser.flip())
    return FirstTry(answer, Expected(text=text, error="incomplete"), said=text, calls=calls)


_FIRST_TRIES: tuple[Callable[[Author], FirstTry], ...] = (
    _empty,
    _missing_call,
    _ignored_tool_choice,
    _unreadable_call,
    _undeclared_call,
    _cut_call,
    _looping_calls,
    _looping_answer,
    _looping_reasoning,
    _lost_inside_a_call,
)


def first_try(author: Author) -> FirstTry:
    return author.chooser.pick(_FIRST_TRIES)(author)
