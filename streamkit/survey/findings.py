"""What streamkit would do to one output."""

from dataclasses import replace
from itertools import chain
from typing import Literal, NamedTuple

from streamkit.dialects.unknown import unknown_markup
from streamkit.drivers.replay import replay
from streamkit.events import Step
from streamkit.jsontext import load_object
from streamkit.observing.outcomes import verdict_on
from streamkit.pipeline import Pipeline
from streamkit.request import Request
from streamkit.stages import DropRepeatedText
from streamkit.stages.extract_tool_calls import known_dialects
from streamkit.survey.samples import Sample
from streamkit.survey.tools import with_assumed_tools
from streamkit.wire.chat.plain import PlainChoice, read_plainly
from streamkit.wire.recording import Recording

Fate = Literal["clean", "mended", "newly_failed", "already_failed", "left"]


class Finding(NamedTuple):
    fate: Fate
    recording: Recording
    """As it was run, with any tools that were assumed."""
    notices: frozenset[str] = frozenset()
    error: str = ""
    markup: tuple[str, ...] = ()


def as_in_the_proxy(pipeline: Pipeline) -> Pipeline:
    """A replay runs as `wrap` does, which empties a step that is only a repeat. The proxy keeps its text."""
    stages = (replace(s, whole=bool(s.whole)) if isinstance(s, DropRepeatedText) else s for s in pipeline.stages)
    return Pipeline(*stages, *pipeline.async_stages)


def examine(sample: Sample, pipeline: Pipeline) -> Finding:
    """Compare a plain client's reading with the pipeline's."""
    recording, plain = sample.recording, read_plainly(sample.recording)
    if plain.error:
        return Finding("already_failed", recording)
    try:
        recording = recording if sample.knows_tools else with_assumed_tools(recording, pipeline)
        outcome = replay(recording, pipeline)
    except Exception as crash:  # of a user's stage, which would fail this response and no other
        return Finding("newly_failed", recording, error=f"a stage raised {type(crash).__name__}")
    steps, request = outcome.steps, Request(recording.request)
    notices = frozenset(notice.kind for step in steps.values() for notice in step.notices) - {"unknown_markup"}
    # Not from the notice: this looks at all of the text, with any pipeline.
    found = (unknown_markup(step.text, request, known_dialects(pipeline.stages)) for step in steps.values())
    markup = tuple(dict.fromkeys(chain.from_iterable(found)))
    if outcome.error:
        return Finding("newly_failed", recording, notices, outcome.error.kind, markup)
    is_mended = verdict_on(notices, None) == "mended"
    if not is_mended and _has_users_stages(pipeline):  # which may change a step without a word
        is_mended = any(differs(plain.choices.get(index, PlainChoice()), step) for index, step in steps.items())
    return Finding("mended" if is_mended else "left" if notices or markup else "clean", recording, notices, "", markup)


def _has_users_stages(pipeline: Pipeline) -> bool:
    modules = (type(stage).__module__ for stage in (*pipeline.stages, *pipeline.async_stages))
    return not all(module.startswith("streamkit.stages.") for module in modules)


def differs(before: PlainChoice, after: Step) -> bool:
    """Whether the text, the reasoning or the calls are not what a plain client reads."""
    calls_before = [(call.name, load_object(call.arguments)) for call in before.calls.values()]
    calls_after = [(call.name, None if call.broken else call.arguments) for call in after.calls]
    return (before.text, before.reasoning, calls_before) != (after.text, after.reasoning, calls_after)
