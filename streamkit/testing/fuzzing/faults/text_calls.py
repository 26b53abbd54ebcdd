"""Calls that the model makes in its text."""

from dataclasses import replace

from streamkit.stages import (
    ExtractToolCalls,
)
from streamkit.testing.fuzzing.faults.kinds import as_native, as_text, kind, some_form
from streamkit.testing.fuzzing.scenario import Expected, Script
from streamkit.testing.fuzzing.truth import Author


@kind("call as text", "mending", ExtractToolCalls)
def _(author: Author) -> Script:
    before, calls, after = author.maybe_prose(), author.calls(), author.maybe_prose()
    gap = author.chooser.pick(("", " ", "\n"))
    written = some_form(author, calls).write(calls)
    expected = Expected(text=f"{before} {after}", calls=calls, notice="text_call")
    return Script(deltas=as_text(before, gap, written, "\n", after), expected=expected)


@kind("call with no closer", "mending", ExtractToolCalls)
def _(author: Author) -> Script:
    before, calls = author.maybe_prose(), author.calls()
    written = replace(some_form(author, calls), closer="").write(calls)
    return Script(deltas=as_text(before, written), expected=Expected(text=before, calls=calls, notice="text_call"))


@kind("call with no marker", "mending", ExtractToolCalls)
def _(author: Author) -> Script:
    prose, calls = author.maybe_prose(), author.calls()
    lines = [prose, some_form(author, calls, has_marker=False).write(calls)]
    deltas = as_text("\n".join(reversed(lines) if author.chooser.flip() else lines))
    return Script(deltas=deltas, expected=Expected(text=prose, calls=calls, notice="text_call"))


@kind("call in the reasoning", "mending", ExtractToolCalls)
def _(author: Author) -> Script:
    calls = author.calls()
    reasoning = author.prose() + some_form(author, calls).write(calls)
    return Script(
        deltas=[{"reasoning": reasoning}], expected=Expected(reasoning=reasoning, calls=calls, notice="text_call")
    )


@kind("call as text and native", "mending", ExtractToolCalls)
def _(author: Author) -> Script:
    calls = author.calls()
    deltas = as_text(some_form(author, calls).write(calls)) + as_native(calls)
    return Script(deltas=deltas, finish="tool_calls", expected=Expected(calls=calls, notice="text_call"))
