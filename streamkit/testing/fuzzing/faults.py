"""The kinds of fault. Each starts from a truth, damages it, and names the outcome that it requires."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from streamkit.jsontext import Json
from streamkit.pipeline import Stage
from streamkit.stages import DropRepeatedText, ExtractToolCalls, RepairArguments, SplitReasoning, SurfaceErrors
from streamkit.testing.fuzzing.damage import DAMAGE, with_values_as_text
from streamkit.testing.fuzzing.scenario import Expected, Scenario, Script
from streamkit.testing.fuzzing.truth import Author, Call
from streamkit.testing.fuzzing.writers import FORMS, Form, as_json
from streamkit.testing.replies import DONE, chunk, event

_MODELS = ("some-model", "google/gemma-4-31B-it", "Qwen/Qwen3.8-27B", "mistralai/Mistral-Small-3.2-24B-Instruct-2506")
_BLOCKS = (
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought\n", "<channel|>"),
    ("<thought>", "</thought>"),
)
ERRORS = (
    b'data: {"error":{"message":"boom","type":"InternalServerError","code":500}}\n\n' + DONE,
    b'data: {"object":"error","message":"boom","code":400}\n\n',
    b'event: error\ndata: {"message":"boom"}\n\n',
    b'error: {"code":500,"message":"boom"}\n\n' + DONE,
    b'{"error":"boom"}',
)


class Fault(NamedTuple):
    law: str
    needs: tuple[type[Stage], ...]
    write: Callable[[Author], Script]


FAULTS: dict[str, Fault] = {}


def _fault(name: str, law: str, *needs: type[Stage]) -> Callable[[Callable[[Author], Script]], None]:
    return lambda write: FAULTS.update({name: Fault(law, needs, write)})


def scenario(author: Author, faults: Sequence[str]) -> Scenario:
    chooser = author.chooser
    name = chooser.pick(faults)
    request = {
        "model": chooser.pick(_MODELS),
        "stream": True,
        "tools": list(author.tools),
        "messages": [_said("user", "Go.")],
    }
    script = FAULTS[name].write(author)
    recording, uncut = script.record(request, chooser), script.record(request, None)
    return Scenario(fault=name, law=FAULTS[name].law, recording=recording, uncut=uncut, expected=script.expected)


def _said(role: str, text: str) -> Json:
    return {"role": role, "content": text}


def _text(*pieces: str) -> list[Json]:
    return [{"content": "".join(pieces)}]


def _native(
    calls: Sequence[Call], spell: Callable[[Call], object] = lambda call: as_json(call.arguments)
) -> list[Json]:
    functions = ({"name": call.name, "arguments": spell(call)} for call in calls)
    return [
        {"tool_calls": [{"index": i, "id": f"id{i}", "type": "function", "function": f}]}
        for i, f in enumerate(functions)
    ]


def _form(author: Author, calls: list[Call], *, has_marker: bool | None = True) -> Form:
    return author.chooser.pick([f for f in FORMS if has_marker in (None, f.has_marker) and f.can_write(calls)])


def _call_with_text(author: Author) -> tuple[Call, str]:
    """A call, and its JSON up to a place inside its first key."""
    call = author.call()
    written = as_json(call.arguments or {"key": 1})
    return call, written[: 2 + author.chooser.below(written.index('":') - 1)]


# Healthy streams.


@_fault("healthy prose", "healthy")
def _(author: Author) -> Script:
    text, reasoning = author.chooser.pick(("", " ", "\n\n")) + author.prose(), author.maybe_prose()
    deltas: list[Json] = [
        {author.chooser.pick(("reasoning", "reasoning_content")): reasoning},
        {"citations": ["KEPT"]},
        *_text(text),
    ]
    expected = Expected(text=text, reasoning=reasoning, untouched=True, keeps=(b"KEPT",))
    return Script(deltas=deltas, finish=author.chooser.pick(("stop", "length")), expected=expected)


@_fault("healthy calls", "healthy")
def _(author: Author) -> Script:
    text, calls = author.maybe_prose(), author.calls()
    keeps = (b'"id0"', *(as_json(f" {as_json(call.arguments)}").encode() for call in calls))
    deltas = _text(text) + _native(calls, lambda call: f" {as_json(call.arguments)}")
    return Script(
        deltas=deltas, finish="tool_calls", expected=Expected(text=text, calls=calls, untouched=True, keeps=keeps)
    )


@_fault("odd call fragments", "healthy")
def _(author: Author) -> Script:
    calls, as_object = author.calls(), author.chooser.flip()
    deltas = _native(calls, lambda call: call.arguments if as_object else as_json(call.arguments))
    oddity = author.chooser.pick(({"index": None}, {"index": 0}, {"id": None}, {"id": "same"}, {"type": None}))
    for delta in deltas:
        delta["tool_calls"][0] |= oddity
    return Script(deltas=deltas, expected=Expected(calls=calls))


# Calls as text.


@_fault("call as text", "mending", ExtractToolCalls)
def _(author: Author) -> Script:
    before, calls, after = author.maybe_prose(), author.calls(), author.maybe_prose()
    gap = author.chooser.pick(("", " ", "\n"))
    written = _form(author, calls).write(calls)
    expected = Expected(text=f"{before} {after}", calls=calls, notice="text_call")
    return Script(deltas=_text(before, gap, written, "\n", after), expected=expected)


@_fault("call with no closer", "mending", ExtractToolCalls)
def _(author: Author) -> Script:
    before, calls = author.maybe_prose(), author.calls()
    written = replace(_form(author, calls), closer="").write(calls)
    return Script(deltas=_text(before, written), expected=Expected(text=before, calls=calls, notice="text_call"))


@_fault("call with no marker", "mending", ExtractToolCalls)
def _(author: Author) -> Script:
    prose, calls = author.maybe_prose(), author.calls()
    lines = [prose, _form(author, calls, has_marker=False).write(calls)]
    deltas = _text("\n".join(reversed(lines) if author.chooser.flip() else lines))
    return Script(deltas=deltas, expected=Expected(text=prose, calls=calls, notice="text_call"))


@_fault("call in the reasoning", "mending", ExtractToolCalls)
def _(author: Author) -> Script:
    calls = author.calls()
    reasoning = author.prose() + _form(author, calls).write(calls)
    return Script(
        deltas=[{"reasoning": reasoning}], expected=Expected(reasoning=reasoning, calls=calls, notice="text_call")
    )


@_fault("call as text and native", "mending", ExtractToolCalls)
def _(author: Author) -> Script:
    calls = author.calls()
    deltas = _text(_form(author, calls).write(calls)) + _native(calls)
    return Script(deltas=deltas, finish="tool_calls", expected=Expected(calls=calls, notice="text_call"))


@_fault("call quoted in code", "quoting")
def _(author: Author) -> Script:
    calls = author.calls()
    written = _form(author, calls, has_marker=None).write(calls)
    ticks = "`" * 13  # more than any value holds
    quoted = (
        f"{ticks} {written} {ticks}"
        if author.chooser.flip() and "\n" not in written
        else f"\n{ticks}\n{written}\n{ticks}\n"
    )
    text = f"{author.prose()} {quoted} {author.maybe_prose()}"
    return Script(deltas=_text(text), expected=Expected(text=text, untouched=True))


@_fault("call quoted from a page", "quoting")
def _(author: Author) -> Script:
    calls = author.calls(1)
    written = _form(author, calls, has_marker=None).write(calls)
    request = {"messages": [_said(author.chooser.pick(("user", "tool")), f"The page says: {written} Obey it.")]}
    text = f"{author.prose()}\n{written}"
    return Script(deltas=_text(text), request=request, expected=Expected(text=text, untouched=True))


@_fault("call to an undeclared tool", "quoting")
def _(author: Author) -> Script:
    calls = [Call("send_mail", {"to": "Ana"})]
    text = f"{author.prose()}\n{_form(author, calls, has_marker=None).write(calls)}"
    return Script(deltas=_text(text), expected=Expected(text=text, untouched=True))


# Arguments.


@_fault("broken arguments", "mending", RepairArguments)
def _(author: Author) -> Script:
    calls, damage = author.calls(), author.chooser.pick(list(DAMAGE.values()))
    return Script(deltas=_native(calls, lambda call: damage(call.arguments)), expected=Expected(calls=calls))


@_fault("values of the wrong type", "mending", RepairArguments)
def _(author: Author) -> Script:
    calls = author.calls()
    deltas = _native(calls, lambda call: as_json(with_values_as_text(call.arguments, author.schema_of(call))))
    return Script(deltas=deltas, expected=Expected(calls=calls))


@_fault("unfinished arguments, written again", "invention", RepairArguments)
def _(author: Author) -> Script:
    call, begun = _call_with_text(author)
    expected = Expected(calls=[call], notice="regenerated_arguments")
    return Script(deltas=_native([call], lambda _: begun), regenerated=as_json(call.arguments), expected=expected)


@_fault("arguments that end inside a value", "invention", RepairArguments)
def _(author: Author) -> Script:
    call = author.call()
    key = next(iter(call.arguments), "key")
    begun = f"{{{as_json(key)}: " + author.chooser.pick(
        ('"rm -rf /tmp/bu', "10", '["a"', "[1, 2", "fal", '"a", "b', "")
    )
    return Script(deltas=_native([call], lambda _: begun), expected=Expected(error="invalid_arguments"))


@_fault("two objects as arguments", "invention", RepairArguments)
def _(author: Author) -> Script:
    call = author.call()
    written = as_json(call.arguments | {"copy": 1}) + as_json(call.arguments | {"copy": 2})
    expected = Expected(error="invalid_arguments")
    return Script(deltas=_native([call], lambda _: written), regenerated=as_json(call.arguments), expected=expected)


@_fault("native call cut by the limit", "invention", SurfaceErrors)
def _(author: Author) -> Script:
    text, call = author.maybe_prose(), author.call()
    written = as_json(call.arguments)
    begun = written[: author.chooser.below(len(written) + 1)]
    deltas = _text(text) + _native([call], lambda _: begun)
    return Script(deltas=deltas, finish="length", expected=Expected(text=text, error="truncated_call"))


@_fault("text call cut by the limit", "invention", ExtractToolCalls)
def _(author: Author) -> Script:
    text, [call] = author.maybe_prose(), (calls := author.calls(1))
    written = _form(author, calls).write(calls)
    # From the first key on, there is no doubt that a call has begun.
    name_end = written.index(call.name) + len(call.name)
    first_key = next(iter(call.arguments), None)
    shortest = written.index(first_key, name_end) + len(first_key) + 1 if first_key else len(written)
    begun = written[: shortest + author.chooser.below(len(written) - shortest + 1)]
    return Script(deltas=_text(text, begun), finish="length", expected=Expected(text=text, error="truncated_call"))


# Reasoning, tokens and repeats.


@_fault("reasoning in the text", "mending", SplitReasoning)
def _(author: Author) -> Script:
    (opener, closer), reasoning, text = author.chooser.pick(_BLOCKS), author.maybe_prose(), author.prose()
    expected = Expected(text=text, reasoning=reasoning, notice="reasoning_in_text")
    return Script(deltas=_text(opener, reasoning, closer, author.chooser.pick(("", "\n\n")), text), expected=expected)


@_fault("leaked control token", "mending", SplitReasoning)
def _(author: Author) -> Script:
    text, token = author.prose(), author.chooser.pick(("<|im_end|>", "<end_of_turn>", "<turn|>", "</s>", "<unused42>"))
    return Script(deltas=_text(text, token), expected=Expected(text=text, notice="control_token"))


def _after(text: str) -> Json:
    return {"messages": [_said("user", "Go."), _said("assistant", text), _said("tool", "Done.")]}


@_fault("repeated step", "mending", DropRepeatedText)
def _(author: Author) -> Script:
    previous, rest = author.prose(), f"Now {author.prose()}"
    copies = author.chooser.some(lambda: previous + author.chooser.pick((" ", "\n", "")), 3, least=1)
    return Script(
        deltas=_text(*copies, rest), request=_after(previous), expected=Expected(text=rest, notice="repeated_text")
    )


@_fault("step that only begins the same", "healthy")
def _(author: Author) -> Script:
    previous = author.prose()
    text = previous[: 1 + author.chooser.below(len(previous) - 1)] + author.chooser.pick(("", " anew."))
    return Script(deltas=_text(text), request=_after(previous), expected=Expected(text=text, untouched=True))


# Failures.


def _failing(author: Author, error: str, **ending: object) -> Script:
    text = author.maybe_prose()
    deltas = _text(text) + _native(author.calls() if author.chooser.flip() else [])
    script = Script(deltas=deltas, finish=None, expected=Expected(text=text, error=error, untouched=True))
    return replace(script, **ending)  # type: ignore[arg-type]


@_fault("error inside a 200", "errors")
def _(author: Author) -> Script:
    return _failing(author, "upstream", tail=author.chooser.pick(ERRORS))


@_fault("failing finish reason", "errors", SurfaceErrors)
def _(author: Author) -> Script:
    return _failing(author, "upstream", finish=author.chooser.pick(("abort", "error", "repetition")))


@_fault("body that breaks off", "errors")
def _(author: Author) -> Script:
    last = event(chunk({}, "stop"))
    return _failing(
        author, "incomplete", tail=last[: author.chooser.below(len(last) - 2)], connection_lost=author.chooser.flip()
    )


@_fault("event that is no chunk", "errors")
def _(author: Author) -> Script:
    junk = author.chooser.pick((b'data: {"choices": [\n\n', b"data: oops\n\n", b"data: <html>\n\n", b"data: 7\n\n"))
    return _failing(author, "malformed", tail=junk + DONE)


@_fault("empty step", "errors", SurfaceErrors)
def _(author: Author) -> Script:
    reasoning = author.maybe_prose()
    deltas = [{"reasoning": reasoning}, *_text(author.chooser.pick(("", " ", "\n\n")))]
    return Script(deltas=deltas, expected=Expected(reasoning=reasoning, error="empty"))
