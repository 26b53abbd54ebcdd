"""Answers whose server dies in mid-text."""

from dataclasses import replace

from streamkit.stages import default_pipeline
from streamkit.testing.fuzzing.faults.failures import ERRORS
from streamkit.testing.fuzzing.faults.kinds import as_text, dialogue_kind, some_script
from streamkit.testing.fuzzing.scenario import Dialogue, Expected, Script
from streamkit.testing.fuzzing.truth import Author
from streamkit.testing.fuzzing.upstream import OVERLOADS, Answer, Plan

_ALL_STAGES = tuple(type(stage) for stage in default_pipeline().stages)
_MOST_CONTINUATIONS = 3
# Each way to die, with the kind of error that it gives.
_DEATHS = (
    (Answer(finish=None, tail=b""), "incomplete"),
    (Answer(finish=None, tail=b"", connection_lost=True), "incomplete"),
    (Answer(finish=None, tail=b'data: {"choices":[{"delta":{"content":"los', connection_lost=True), "incomplete"),
    (Answer(finish=None, tail=ERRORS[0]), "upstream"),
)


def _is_free_text(script: Script) -> bool:
    """A grammar would start again at its root, so a structured answer is not continued."""
    is_text = all(delta.keys() == {"content"} for delta in script.deltas)
    return is_text and script.finish == "stop" and "response_format" not in script.request


def _breaks(author: Author, text: str, count: int) -> list[int]:
    """Anywhere after the first visible character, so also inside a fence, a marker or a value."""
    first = len(text) - len(text.lstrip()) + 1
    return sorted(first + author.chooser.below(len(text) - first + 1) for _ in range(count))


@dialogue_kind("answer that is continued", "mending", *_ALL_STAGES)
def _(author: Author) -> Dialogue:
    """Whatever the text holds, the outcome is the one that it would have had in one piece."""
    chooser, script = author.chooser, some_script(author, _is_free_text)
    answer, software = Answer(script.deltas), chooser.pick(("sglang", "vllm", "llamacpp"))
    plan = Plan(
        answers=[answer],
        software=software,
        breaks=_breaks(author, answer.text, 1 + chooser.below(_MOST_CONTINUATIONS)),
        death=chooser.pick(_DEATHS)[0],
        echoes=software == "llamacpp" and chooser.flip(),
    )
    # Some texts get a second try, as one that calls an undeclared tool does.
    return Dialogue(plan=plan, request=script.request, expected=script.expected, generations=None, needs_a_stream=True)


@dialogue_kind("answer that is continued after reasoning", "mending")
def _(author: Author) -> Dialogue:
    reasoning, text = author.prose(), author.prose()
    plan = Plan(
        answers=[Answer([{"reasoning": reasoning}, *as_text(text)])],
        software=author.chooser.pick(("sglang", "vllm", "llamacpp")),
        breaks=_breaks(author, text, 1),
        death=author.chooser.pick(_DEATHS)[0],
    )
    expected = Expected(text=text, reasoning=reasoning, untouched=True, notice="continued")
    return Dialogue(plan=plan, expected=expected, needs_a_stream=True)


@dialogue_kind("answer that cannot be continued", "errors")
def _(author: Author) -> Dialogue:
    """The error stays, and no new answer is glued on."""
    text, (death, error) = author.prose(), author.chooser.pick(_DEATHS)
    breaks = _breaks(author, text, _MOST_CONTINUATIONS + 1)
    plan = Plan(answers=[Answer(as_text(text))], software="vllm", breaks=breaks, death=death)
    match author.chooser.below(3):
        case 0:
            plan, end = replace(plan, software="unknown"), breaks[0]
        case 1:
            plan, end = replace(plan, failing={"continuation": author.chooser.pick((*OVERLOADS, 400))}), breaks[0]
        case _:  # The server dies more often than an answer is continued.
            end = breaks[-1]
    return Dialogue(plan=plan, expected=Expected(text=text[:end], error=error, untouched=True), needs_a_stream=True)
