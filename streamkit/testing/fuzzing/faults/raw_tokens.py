"""Steps on a vLLM whose tool parser gets them wrong, so that only the raw tokens show what the model wrote."""

from dataclasses import replace

from streamkit.stages import ExtractToolCalls, ReadRawTokens, SplitReasoning
from streamkit.testing.fuzzing.faults.kinds import as_native, as_text, dialogue_kind, some_form
from streamkit.testing.fuzzing.scenario import Dialogue, Expected
from streamkit.testing.fuzzing.truth import Author, MeantCall
from streamkit.testing.fuzzing.upstream import Answer, Plan

_STAGES = (SplitReasoning, ExtractToolCalls, ReadRawTokens)
_WITH_SPACES_TO_LOSE = ("rm -r ./build", "cd ..", "a , b", "x != y", "what ?", "it 's")


def _parsed(text: str, calls: list[MeantCall], raw_text: str) -> Plan:
    """The server's parser has made `text` and `calls` of `raw_text`."""
    answer = Answer(as_text(text) + as_native(calls), finish="tool_calls" if calls else "stop", raw_text=raw_text)
    return Plan(answers=[answer], software="vllm")


def _written(author: Author, text: str, calls: list[MeantCall]) -> str:
    return f"{text}\n{some_form(author, calls).write(calls)}"


def _damaged(call: MeantCall, author: Author) -> MeantCall:
    """As by a parser that stops at a mark in a value, trims it, or loses a member."""
    if not call.arguments:
        return MeantCall(call.name, {"": ""})
    key = author.chooser.pick(list(call.arguments))
    value = call.arguments[key]
    if isinstance(value, str) and value and author.chooser.flip():
        return MeantCall(call.name, call.arguments | {key: value[: author.chooser.below(len(value))]})
    return MeantCall(call.name, {name: kept for name, kept in call.arguments.items() if name != key})


@dialogue_kind("call that the parser swallows", "mending", *_STAGES)
def _(author: Author) -> Dialogue:
    text, calls = author.maybe_prose(), author.calls()
    plan = _parsed(text, calls[: author.chooser.below(len(calls))], _written(author, text, calls))
    return Dialogue(plan=plan, expected=Expected(text=text, calls=calls, notice="swallowed_call"))


@dialogue_kind("call that the parser damages", "mending", *_STAGES)
def _(author: Author) -> Dialogue:
    text, calls = author.maybe_prose(), author.calls()
    place, theirs = author.chooser.below(len(calls)), list(calls)
    theirs[place] = _damaged(calls[place], author)
    plan = _parsed(text, theirs, _written(author, text, calls))
    return Dialogue(plan=plan, expected=Expected(text=text, calls=calls, notice="damaged_call"))


@dialogue_kind("call that the parser invents", "quoting", *_STAGES)
def _(author: Author) -> Dialogue:
    calls = author.calls(1)
    fence = "`" * 13  # This is more than any value holds.
    before = f"{author.prose()}\n{fence}\n"
    raw_text = f"{before}{some_form(author, calls).write(calls)}\n{fence}\n{author.prose()}"
    return Dialogue(plan=_parsed(before, calls, raw_text), expected=Expected(text=raw_text, notice="withdrawn_call"))


@dialogue_kind("tokenizer that drops spaces", "invention", *_STAGES)
def _(author: Author) -> Dialogue:
    """Its raw text would change a value, so the server's reading stays, even where that has lost the call."""
    text = author.prose()
    calls = [MeantCall("write_file", {"path": "a", "content": author.chooser.pick(_WITH_SPACES_TO_LOSE)})]
    theirs = calls if author.chooser.flip() else []
    plan = _parsed(text, theirs, _written(author, text, calls))
    failing = author.chooser.pick(({}, {"tokenize": 404}, {"tokenize": 503}))
    expected = Expected(text=text, calls=theirs, untouched=True)
    return Dialogue(plan=replace(plan, drops_spaces=True, failing=failing), expected=expected)
