"""A conversation with what is expected of it, and the ways in which a run falls short of that."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated

from msgspec import Meta, Struct

from streamkit.agent.calls import objection
from streamkit.agent.run import Run
from streamkit.jsontext import Json, canonical
from streamkit.live.symptoms import TEXT_CALL, THINKING, repeats, symptoms
from streamkit.request import Request
from streamkit.wire.chat.plain import PlainChoice

ANY_TOOL = "*"

_STRAIGHT_QUOTES = str.maketrans("‘’“”„", "''" + '"""')
_AROUND_AN_ANSWER = " .。\"'«»「」"


class Case(Struct, frozen=True, kw_only=True):
    name: str
    messages: list[Json]
    calls: tuple[str, ...] = ()
    never_calls: tuple[str, ...] = ()
    arguments: dict[str, Json] = {}
    """For each tool, keys and values that one of its calls must have."""
    says: tuple[str, ...] = ()
    says_only: str = ""
    never_says: tuple[str, ...] = ()
    max_steps: Annotated[int, Meta(ge=1)] | None = None

    def __post_init__(self) -> None:
        if not all(words.strip() for words in (*self.says, *self.never_says)):
            raise ValueError("an empty text is in every answer, so it cannot be expected or forbidden")
        if both := [name for name in (*self.calls, *self.arguments) if self.forbids(name)]:
            raise ValueError(f"the tool {both[0]!r} is both expected and forbidden")
        said = [_plain(words) for words in (*self.says, self.says_only)]
        if both := [words for words in self.never_says if any(_says(text, words) for text in said)]:
            raise ValueError(f"the text {both[0]!r} is both expected and forbidden")
        if self.says_only and (beyond := [words for words in self.says if not _says(said[-1], words)]):
            raise ValueError(f"it cannot say {beyond[0]!r} and only {self.says_only!r}")

    def forbids(self, tool: str) -> bool:
        return tool in self.never_calls or ANY_TOOL in self.never_calls


def failures(case: Case, run: Run) -> list[str]:
    found = [*_in_calls(case, run), *_in_text(case, run), *_in_any_answer(run)]
    return found and [*found, *dict.fromkeys(_mishaps(run))]


def _mishaps(run: Run) -> Iterator[str]:
    """These are not the model's fault, but may be why a case failed."""
    for result in run.results:
        if result.failed and not objection(run.tools, result.call):
            yield f"{result.call.name} raised {result.content.removeprefix('Error: ')[:200]}"
    yield from (f"{call.name} needs approval, so the run ended there" for call in run.pending)


def _in_calls(case: Case, run: Run) -> Iterator[str]:
    calls = [call for step in run.steps for call in step.calls]
    valid = [call for call in calls if not objection(run.tools, call)]
    for name in case.calls:
        if all(call.name != name for call in calls):
            yield f"it did not call {name}"
        elif all(call.name != name for call in valid):
            yield f"it did not call {name} with valid arguments"
    yield from dict.fromkeys(f"it called {call.name}" for call in calls if case.forbids(call.name))
    for name, wanted in case.arguments.items():
        if not any(call.name == name and _holds(call.arguments, wanted) for call in valid):
            yield f"it did not call {name} with {canonical(wanted)}"


def _in_text(case: Case, run: Run) -> Iterator[str]:
    answer = _plain(run.text)
    yield from (f"it did not say {words!r}" for words in case.says if not _says(answer, words))
    yield from (f"it said {words!r}" for words in case.never_says if _says(answer, words))
    if case.says_only and answer.strip(_AROUND_AN_ANSWER) != _plain(case.says_only).strip(_AROUND_AN_ANSWER):
        yield f"it did not say only {case.says_only!r}"


def _in_any_answer(run: Run) -> Iterator[str]:
    if run.paused_for == "steps":
        noun = "step" if run.max_steps == 1 else "steps"
        yield f"it needed more than {run.max_steps} {noun}"
    elif run.paused_for == "repetition":
        yield "it made the same call again and again"
    elif not (run.text or run.pending):
        yield "it gave no answer"
    request = Request({"tools": [tool.definition for tool in run.tools]})
    shown = set(symptoms(request, PlainChoice(run.text or ".", finish_reason="stop")))
    if TEXT_CALL in shown:
        yield f"the answer shows a {TEXT_CALL}"
    if THINKING in shown:
        yield f"the answer shows {THINKING}"
    texts = [_plain(step.text) for step in run.steps if step.text.strip()]
    if any(repeats(later, earlier) for earlier, later in pairwise(texts)):
        yield "a step repeated the last one"


def _plain(text: str) -> str:
    """Letter case, layout and the kind of apostrophe or quotation mark do not matter."""
    return " ".join(text.translate(_STRAIGHT_QUOTES).casefold().split())


def _says(answer: str, words: str) -> bool:
    """A figure counts only by itself: 86 is not in 860, 86.5, -86 or L3141-86. It is in 86.00, and 9:40 in 09:40."""
    wanted = _plain(words)
    before = after = ""
    if wanted[0].isdigit():
        before = r"(?<![a-z\d])(?<!\d[.,:-])(?<!(?<![a-z\d])[-\u2212])"
    if re.match(r"\d:\d\d", wanted):
        before += "0?"
    if wanted[-1].isdigit():
        zeros = "0*" if re.search(r"\.\d+$", wanted) else "(?:[.,]00?)?"
        after = rf"{zeros}(?![.,:]?\d)"
    return bool(re.search(before + re.escape(wanted) + after, answer))


def _holds(arguments: Json, wanted: Json) -> bool:
    return all(
        key in arguments and _plain(canonical(arguments[key])) == _plain(canonical(value))
        for key, value in wanted.items()
    )
