"""Reasoning, tokens, repeats and loops in the text."""

from streamkit.jsontext import Json
from streamkit.stages import CatchLoops, DropRepeatedText, SplitReasoning, UnwrapAnswer
from streamkit.testing.fuzzing.faults.kinds import as_text, kind, message
from streamkit.testing.fuzzing.scenario import Expected, Script
from streamkit.testing.fuzzing.truth import Author
from streamkit.testing.fuzzing.writers import FENCE, as_json

_FEWEST_COPIES, _SHORTEST_LOOP = 8, 4000
_BLOCKS = (
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought\n", "<channel|>"),
    ("<thought>", "</thought>"),
    ("<ifm|think>", "</ifm|think>"),
    ("<think:opensource>", "</think:opensource>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|>"),
    ("<|content_thinking|>", "<|end_message|>"),
    ("<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>"),
)


@kind("reasoning in the text", "mending", SplitReasoning)
def _(author: Author) -> Script:
    (opener, closer), reasoning, text = author.chooser.pick(_BLOCKS), author.maybe_prose(), author.prose()
    expected = Expected(text=text, reasoning=reasoning, notice="reasoning_in_text")
    return Script(deltas=as_text(opener, reasoning, closer, author.chooser.pick(("", "\n\n")), text), expected=expected)


@kind("leaked control token", "mending", SplitReasoning)
def _(author: Author) -> Script:
    text, token = author.prose(), author.chooser.pick(("<|im_end|>", "<end_of_turn>", "<turn|>", "</s>", "<unused42>"))
    return Script(deltas=as_text(text, token), expected=Expected(text=text, notice="control_token"))


def _after(text: str) -> Json:
    return {"messages": [message("user", "Go."), message("assistant", text), message("tool", "Done.")]}


@kind("repeated step", "mending", DropRepeatedText)
def _(author: Author) -> Script:
    previous, rest = author.prose(), f"Now {author.prose()}"
    copies = author.chooser.some(lambda: previous + author.chooser.pick((" ", "\n", "")), 3, least=1)
    return Script(
        deltas=as_text(*copies, rest), request=_after(previous), expected=Expected(text=rest, notice="repeated_text")
    )


@kind("step that only begins the same", "healthy")
def _(author: Author) -> Script:
    previous = author.prose()
    text = previous[: 1 + author.chooser.below(len(previous) - 1)] + author.chooser.pick(("", " anew."))
    return Script(deltas=as_text(text), request=_after(previous), expected=Expected(text=text, untouched=True))


def loop(author: Author) -> str:
    """One sentence, often enough to count as a loop."""
    sentence = author.prose(plain=True) + " "
    return sentence * (max(_FEWEST_COPIES, _SHORTEST_LOOP // len(sentence) + 1) + author.chooser.below(40))


@kind("reasoning that loops", "errors", CatchLoops)
def _(author: Author) -> Script:
    deltas = [{"reasoning": author.maybe_prose() + loop(author)}]
    return Script(deltas=deltas, finish="length", expected=Expected(reasoning=None, error="loop"))


@kind("answer that loops", "healthy", CatchLoops)
def _(author: Author) -> Script:
    text = loop(author)
    return Script(deltas=as_text(text), expected=Expected(text=text, untouched=True, notice="looping_text"))


_ASKS_FOR_JSON = {"response_format": {"type": "json_object"}}


@kind("structured answer in a fence", "mending", UnwrapAnswer)
def _(author: Author) -> Script:
    answer, label = as_json(author.call().arguments), author.chooser.pick(("json", ""))
    deltas = as_text(f"{FENCE}{label}\n{answer}\n{FENCE}")
    return Script(deltas=deltas, request=_ASKS_FOR_JSON, expected=Expected(text=answer, notice="fenced_answer"))


@kind("control token that is only named", "healthy")
def _(author: Author) -> Script:
    shape = author.chooser.pick(("The token %s ends a turn.", '{"eos_token":"%s"}', "| end | %s |\n| start | none |"))
    text = shape % author.chooser.pick(("<|im_end|>", "<end_of_turn>", "<|eot_id|>", "</s>"))
    return Script(deltas=as_text(text), expected=Expected(text=text, untouched=True))
