"""Steps that get a second generation, and look-alikes that must not. The server always has one ready."""

from streamkit.stages import CatchLoops, ExtractToolCalls, SurfaceErrors
from streamkit.testing.fuzzing.faults.failures import ERRORS
from streamkit.testing.fuzzing.faults.kinds import as_native, as_text, kind, some_form
from streamkit.testing.fuzzing.faults.text import loop
from streamkit.testing.fuzzing.scenario import Expected, Script
from streamkit.testing.fuzzing.truth import Author, MeantCall

_UNREADABLE = ('<tool_call>{"city": 1}</tool_call>', '[TOOL_CALLS][{"city": 1}]')


def _calls_and_text(author: Author) -> tuple[list[MeantCall], str]:
    calls = author.calls()
    return calls, some_form(author, calls).write(calls)


@kind("empty step, tried again", "mending", SurfaceErrors)
def _(author: Author) -> Script:
    text = author.prose()
    deltas = [{"reasoning": author.maybe_prose()}, *as_text(author.chooser.pick(("", "\n\n")))]
    return Script(deltas=deltas, regenerated=as_text(text), expected=Expected(text=text, reasoning=None))


@kind("lost call, tried again", "mending", SurfaceErrors, ExtractToolCalls)
def _(author: Author) -> Script:
    text, (calls, written) = author.maybe_prose(), _calls_and_text(author)
    again = f"{text if author.chooser.flip() else ''}\n{written}"  # what has left is not said twice
    return Script(
        deltas=as_text(text), finish="tool_calls", regenerated=as_text(again), expected=Expected(text=text, calls=calls)
    )


@kind("unreadable call, tried again", "mending", SurfaceErrors, ExtractToolCalls)
def _(author: Author) -> Script:
    text, (calls, written) = author.maybe_prose(), _calls_and_text(author)
    deltas = as_text(text, "\n", author.chooser.pick(_UNREADABLE))
    return Script(deltas=deltas, regenerated=as_text(written), expected=Expected(text=text, calls=calls))


@kind("ignored tool_choice, tried again", "mending", SurfaceErrors, ExtractToolCalls)
def _(author: Author) -> Script:
    text, (calls, written) = author.prose(), _calls_and_text(author)
    request, expected = {"tool_choice": "required"}, Expected(text=None, calls=calls)
    return Script(deltas=as_text(text), request=request, regenerated=as_text(written), expected=expected)


@kind("looping reasoning, tried again", "mending", SurfaceErrors, CatchLoops)
def _(author: Author) -> Script:
    text = author.prose()
    deltas, expected = [{"reasoning": loop(author)}], Expected(text=text, reasoning=None, holds_a_loop=True)
    return Script(deltas=deltas, finish="length", regenerated=as_text(text), expected=expected)


@kind("second try that fails too", "errors", SurfaceErrors)
def _(author: Author) -> Script:
    return Script(
        deltas=as_text(""), regenerated=as_text(author.chooser.pick(("", "\n"))), expected=Expected(error="empty")
    )


@kind("failure that gets no second try", "errors", SurfaceErrors)
def _(author: Author) -> Script:
    text, again = author.prose(), author.prose()
    if author.chooser.flip():
        expected = Expected(reasoning=text, error="empty")
        return Script(deltas=[{"reasoning": text}], finish="length", regenerated=as_text(again), expected=expected)
    tail, expected = author.chooser.pick(ERRORS), Expected(text=text, error="upstream")
    return Script(deltas=as_text(text), finish=None, tail=tail, regenerated=as_text(again), expected=expected)


@kind("bad call that gets no second try", "healthy")
def _(author: Author) -> Script:
    calls, again = [MeantCall("send_mail", {"to": "Ana"})], _calls_and_text(author)[1]
    return Script(
        deltas=as_native(calls), finish="tool_calls", regenerated=as_text(again), expected=Expected(calls=calls)
    )
