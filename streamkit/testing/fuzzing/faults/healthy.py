"""Streams with nothing wrong, which must stay as they are."""

from streamkit.jsontext import Json
from streamkit.testing.fuzzing.faults.kinds import after_a_result, as_native, as_text, dialogue_kind, kind, some_form
from streamkit.testing.fuzzing.scenario import Dialogue, Expected, Script
from streamkit.testing.fuzzing.truth import Author
from streamkit.testing.fuzzing.upstream import Answer, Plan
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


_SERVERS = ("vllm", "vllm", "vllm", "sglang", "llamacpp", "unknown")
_ROUTES_THAT_FAIL: tuple[dict[str, int], ...] = (
    *({}, {}, {}, {}),
    *({"models": 503}, {"models": 404}, {"tokenize": 404}, {"tokenize": 429}),
    *({"detokenize": 429}, {"detokenize": 503}, {"detokenize": 404}, {"detokenize": 500}),
)


@dialogue_kind("healthy step on any server", "unchanged")
def _(author: Author) -> Dialogue:
    chooser = author.chooser
    calls = author.calls() if chooser.flip() else []
    text = author.maybe_prose() if calls else author.prose()
    reasoning = author.maybe_prose()
    raw_text = f"<think>{reasoning}</think>{text}" if reasoning else text
    if calls:
        raw_text += "\n" + some_form(author, calls).write(calls)
    deltas = [{"reasoning": reasoning}, *as_text(text), *as_native(calls)]
    answer = Answer(deltas, finish="tool_calls" if calls else "stop", raw_text=raw_text)

    request: Json = chooser.pick(({}, {"seed": 7, "temperature": 0}, {"max_tokens": 9999}, {"user": "ana"}))
    if chooser.flip():  # A model may make the same call again of its own accord, as when it polls.
        request = request | {"messages": after_a_result(calls[0] if calls else author.call())}
    plan = Plan(
        answers=[answer],
        software=chooser.pick(_SERVERS),
        drops_spaces=chooser.flip(),
        failing=chooser.pick(_ROUTES_THAT_FAIL),
    )
    expected = Expected(text=text, reasoning=reasoning, calls=calls, untouched=True)
    return Dialogue(plan=plan, request=request, expected=expected, is_healthy=True)
