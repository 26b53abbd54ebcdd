"""One output as a plain client reads it, and as streamkit would deliver it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streamkit.drivers.replay import replay
from streamkit.events import Step
from streamkit.pipeline import Pipeline
from streamkit.wire.chat.plain import PlainChoice, read_plainly
from streamkit.wire.recording import Recording

ERROR = "Error"

Parts = dict[str, str]
"""A response's reasoning, text, calls and ending, by their labels."""


class Example(NamedTuple):
    before: Parts
    after: Parts
    messages: dict[str, str]
    """What the first notice of each kind says."""


def example_of(recording: Recording, pipeline: Pipeline) -> Example:
    plain = read_plainly(recording)
    before: Parts = {}
    for index, choice in sorted(plain.choices.items()):
        before.update(_parts(index, choice, (f"{call.name} {call.arguments}" for call in choice.calls.values())))
    try:
        outcome = replay(recording, pipeline)
    except Exception as crash:  # of a user's stage
        return Example(before, {ERROR: f"A stage raised {crash!r}."}, {})

    after: Parts = {}
    messages: dict[str, str] = {}
    for index, step in outcome.steps.items():
        after.update(_parts(index, step, (f"{call.name} {call.arguments_json}" for call in step.calls)))
        for notice in step.notices:
            messages.setdefault(notice.kind, notice.message)
    if outcome.error:
        after[ERROR] = str(outcome.error)
    return Example(before, after, messages)


def _parts(index: int, choice: PlainChoice | Step, calls: Iterable[str]) -> Iterator[tuple[str, str]]:
    parts = {
        "Reasoning": choice.reasoning,
        "Text": choice.text,
        "Calls": "\n".join(calls),
        "Finish": choice.finish_reason,
    }
    for label, text in parts.items():
        if text:
            yield (f"{label}, choice {index}" if index else label), text
