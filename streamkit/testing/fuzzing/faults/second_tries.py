"""Steps that get a second generation, and look-alikes that must not. The server always has one ready."""

from dataclasses import replace

from streamkit.jsontext import Json
from streamkit.stages import CatchLoops, ExtractToolCalls, SurfaceErrors
from streamkit.testing.fuzzing.faults.failures import ERRORS
from streamkit.testing.fuzzing.faults.first_tries import STAGES, UNREADABLE, FirstTry, first_try
from streamkit.testing.fuzzing.faults.kinds import after_a_result, as_native, as_text, dialogue_kind, kind, some_form
from streamkit.testing.fuzzing.faults.text import loop
from streamkit.testing.fuzzing.scenario import Dialogue, Expected, Script
from streamkit.testing.fuzzing.truth import Author, MeantCall
from streamkit.testing.fuzzing.upstream import Answer, Plan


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
    deltas = as_text(text, "\n", author.chooser.pick(UNREADABLE))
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


def _tried_twice(author: Author, first: FirstTry, second: Answer, expected: Expected, request: Json) -> Dialogue:
    seeded = author.chooser.pick(({}, {"seed": 7}))
    return Dialogue(
        plan=Plan(answers=[first.answer, second], software=author.chooser.pick(("unknown", "sglang", "vllm"))),
        request=first.request | seeded | request,
        expected=expected,
        generations=2,
        is_told=first.is_told,
        needs_a_stream=first.answer.finish is None,
    )


def _making(author: Author, calls: list[MeantCall], said: str) -> Answer:
    """A model that is asked again often repeats its words before it makes the calls."""
    repeated = said if author.chooser.flip() else ""
    if author.chooser.flip():
        return Answer(as_text(repeated, "\n", some_form(author, calls).write(calls)))
    return Answer(as_text(repeated) + as_native(calls), finish="tool_calls")


def _other_call(author: Author, calls: list[MeantCall]) -> MeantCall:
    call = author.call()
    return MeantCall("pay_bill", {"to": "Ana"}) if call in calls else call


@dialogue_kind("second try that works", "mending", *STAGES)
def _(author: Author) -> Dialogue:
    first, calls = first_try(author), author.calls()
    expected = Expected(text=first.said, reasoning=None, calls=calls, notice="second_try")
    return _tried_twice(author, first, _making(author, calls, first.words), expected, {})


@dialogue_kind("second try that goes wrong", "errors", *STAGES)
def _(author: Author) -> Dialogue:
    first = first_try(author)
    breaks_off = Answer(as_native(author.calls()), finish=None, tail=b"", connection_lost=author.chooser.flip())
    second = author.chooser.pick((first.again, Answer(), breaks_off, Answer(status=500), Answer(status=400)))
    dialogue = _tried_twice(author, first, second, replace(first.stands, notice="failed_second_try"), {})
    return replace(dialogue, status=first.status, generations=2 if second.status == 200 else 1)


@dialogue_kind("second try that repeats an answered call", "invention", *STAGES)
def _(author: Author) -> Dialogue:
    first = first_try(author)
    new_calls = author.calls(2)
    answered = _other_call(author, [*new_calls, *first.calls])
    if author.chooser.flip():
        calls, status = [answered, *new_calls], 200
        expected = Expected(text=first.said, reasoning=None, calls=new_calls)
    else:
        calls, status, expected = [answered], first.status, first.stands
        if expected.error == "empty":  # A model may have nothing to add to a result.
            status, expected = 200, replace(expected, error=None)
    second = Answer(as_native(calls), finish="tool_calls")
    expected = replace(expected, notice="repeated_call")
    return replace(_tried_twice(author, first, second, expected, {"messages": after_a_result(answered)}), status=status)


@dialogue_kind("equal calls that are meant", "mending", *STAGES)
def _(author: Author) -> Dialogue:
    calls = author.calls(2) * (10 + author.chooser.below(4))
    plan = Plan(answers=[Answer(as_native(calls), finish="tool_calls")])
    return Dialogue(plan=plan, expected=Expected(calls=calls), generations=2, is_told=True)
