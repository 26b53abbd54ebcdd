import pytest

from streamkit import SplitReasoning, default_pipeline
from tests.support import run, said, sse

RULES = {
    # rule: the model writes, the text, the reasoning
    "an opening block is reasoning": ("\n<think>Hm.</think>\n\nYes.", "Yes.", "Hm."),
    "so is a second one": ("<think>A</think><think>B</think>Yes.", "Yes.", "AB"),
    "Gemma's channel": ("<|channel>thought\nHm.<channel|>Yes.", "Yes.", "Hm."),
    "Harmony's channels": (
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>",
        "Yes.",
        "Hm.",
    ),
    "a leaked token does not hide it": ("<eos><think>Hm.</think>Yes.", "Yes.", "Hm."),
    "a later block is text": ("Use <think>x</think>.", "Use <think>x</think>.", ""),
    "half an opener is text": ("  <thin", "  <thin", ""),
    "half a closer is reasoning": ("<think>a </thin", "", "a </thin"),
    "an end token goes": ("Yes.<|im_end|>", "Yes.", ""),
    "but not from code": ("Use `<|im_end|>`.", "Use `<|im_end|>`.", ""),
    "</s> that closes <s> stays": ("<s>no</s>", "<s>no</s>", ""),
    "analysis is a word": ("analysisX of it", "analysisX of it", ""),
}


@pytest.mark.parametrize(("written", "text", "reasoning"), RULES.values(), ids=list(RULES))
def test_alone(written, text, reasoning):
    assert said(written, pipeline=SplitReasoning()) == (text, reasoning, [])


@pytest.mark.parametrize("written", ["Hm.</think>\nYes.", "<think>Hm.</think>Yes.", "Hm.<channel|>Yes."])
def test_the_prompt_may_open_the_block(written):
    assert said(written, pipeline=default_pipeline(SplitReasoning(prompt_opens=True))) == ("Yes.", "Hm.", [])


def test_the_servers_own_parser_wins_over_that_option():
    step = run(sse({"reasoning": "Hm."}, "Yes."), pipeline=SplitReasoning(prompt_opens=True))
    assert (step.text, step.reasoning) == ("Yes.", "Hm.")
