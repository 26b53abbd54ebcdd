"""Streams with nothing wrong, which must stay as they are."""

from streamkit.jsontext import Json
from streamkit.testing.fuzzing.faults.kinds import as_native, as_text, kind
from streamkit.testing.fuzzing.scenario import Expected, Script
from streamkit.testing.fuzzing.truth import Author
from streamkit.testing.fuzzing.writers import as_json


@kind("healthy prose", "healthy")
def _(author: Author) -> Script:
    text, reasoning = author.chooser.pick(("", " ", "\n\n")) + author.prose(), author.maybe_prose()
    deltas: list[Json] = [
        {author.chooser.pick(("reasoning", "reasoning_content")): reasoning},
        {"citations": ["KEPT"]},
        *as_text(text),
    ]
    expected = Expected(text=text, reasoning=reasoning, untouched=True, keeps=(b"KEPT",))
    return Script(deltas=deltas, finish=author.chooser.pick(("stop", "length")), expected=expected)


@kind("healthy calls", "healthy")
def _(author: Author) -> Script:
    text, calls = author.maybe_prose(), author.calls()
    keeps = (b'"id0"', *(as_json(f" {as_json(call.arguments)}").encode() for call in calls))
    deltas = as_text(text) + as_native(calls, lambda call: f" {as_json(call.arguments)}")
    return Script(
        deltas=deltas, finish="tool_calls", expected=Expected(text=text, calls=calls, untouched=True, keeps=keeps)
    )


@kind("odd call fragments", "healthy")
def _(author: Author) -> Script:
    calls, as_object = author.calls(), author.chooser.flip()
    deltas = as_native(calls, lambda call: call.arguments if as_object else as_json(call.arguments))
    oddity = author.chooser.pick(({"index": None}, {"index": 0}, {"id": None}, {"id": "same"}, {"type": None}))
    for delta in deltas:
        delta["tool_calls"][0] |= oddity
    return Script(deltas=deltas, expected=Expected(calls=calls))
