import pytest

from streamkit import SplitReasoning, default_pipeline, wrap_sync
from streamkit.events import Text
from tests.support import CALL, native, run, said, sse

RULES = {
    # rule: the model writes, the text, the reasoning
    "an opening block is reasoning": ("\n<think>Hm.</think>\n\nYes.", "Yes.", "Hm."),
    "the answer keeps its indent": ("<think>Hm.</think>\n\n    a\n    b", "    a\n    b", "Hm."),
    "but not a space after the closer": ("<think>Hm.</think>  Yes.", "Yes.", "Hm."),
    "a second block is reasoning too": ("<think>A</think><think>B</think>Yes.", "Yes.", "AB"),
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
    "one that is named stays": ("It ends in <|im_end|> and a newline.", "It ends in <|im_end|> and a newline.", ""),
    "so does a turn in a JSON value": ('["A.<|im_end|><|im_start|>user"]', '["A.<|im_end|><|im_start|>user"]', ""),
    "a new turn ends the step": ("Yes.<|im_end|>\n<|im_start|>user\nNo.", "Yes.", ""),
    "the model's own header does not": ("<|im_start|>assistant\nYes.", "\nYes.", ""),
    "a closer that opens the text goes": ("</think>\nYes.", "Yes.", ""),
    "so does one that ends it": ("Yes.<channel|>", "Yes.", ""),
    "and a doubled opener": ("<think><think>Hm.</think>Yes.", "Yes.", "Hm."),
    "Gemma may think anywhere": ("A.<|channel>thought\nHm.<channel|>B.", "A.B.", "Hm."),
    "its opener may be named": ("<|channel> opens it.", "<|channel> opens it.", ""),
    "Hunyuan's suffix": ("<think:0a>Hm.</think:0a>Yes.", "Yes.", "Hm."),
    "Muse's recipients": (" to=self<|message|>Hm.<|eom|><|start|>assistant to=user<|message|>Yes.", "Yes.", "Hm."),
    "Inkling's blocks": ("<|content_thinking|>Hm.<|end_message|><|content_text|>Yes.<|end_message|>", "Yes.", "Hm."),
    "a wrapper goes after a table": ("| a |<|END_TEXT|>\nYes.", "| a |\nYes.", ""),
    "Solar's blocks": ("<|think|>Hm.<|end|><|begin|>assistant<|content|>Yes.<|end|>", "Yes.", "Hm."),
    "Cohere's answer": ("<|START_TEXT|>Yes.<|END_TEXT|>", "Yes.", ""),
    "an answer tag is text": ("<answer>Yes.</answer>", "<answer>Yes.</answer>", ""),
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


R1 = {"model": "deepseek-ai/DeepSeek-R1-0528"}
ASKED_TO_THINK = {"model": "Qwen/Qwen3.8-27B", "chat_template_kwargs": {"enable_thinking": True}}
GIVEN_AN_EFFORT = {"model": "Qwen/Qwen3.8-27B", "reasoning_effort": "low"}


@pytest.mark.parametrize("request_fields", [R1, {"model": "Qwen/QwQ-32B"}, ASKED_TO_THINK, GIVEN_AN_EFFORT])
def test_a_profile_may_say_that_the_prompt_opens_the_block(request_fields):
    assert said("Hm, `</think>`.\n</think>\n\nYes.", request_fields) == ("Yes.", "Hm, `</think>`.\n", [])


@pytest.mark.parametrize("model", ["MiniMaxAI/MiniMax-M2", "zai-org/GLM-4.7-Flash", "deepseek-ai/DeepSeek-V3.1"])
def test_other_families_open_it_too(model):
    step = run(sse("Hm.</think>Yes."), {"model": model, "reasoning_effort": "low"})
    assert (step.text, step.reasoning) == ("Yes.", "Hm.")


@pytest.mark.parametrize("thought", ['I will say "Yes."', "So it is 4 ", "{a} fits.", "> Is it?"])
def test_that_closer_may_end_a_line_that_is_no_whole_sentence(thought):
    assert said(f"{thought}</think>Yes.", R1) == ("Yes.", thought, [])


@pytest.mark.parametrize(
    "written", ["  Yes.", "It is `</think>`.", "So:\n```\n</think>\n```", "The </think> tag.", "用 </think> 结束。"]
)
def test_then_text_with_no_closer_of_its_own_is_still_the_answer(written):
    assert said(written, R1) == (written, "", [])


def test_and_it_stays_before_a_native_call():
    events = list(wrap_sync(sse("Wait.", native("get_time", "{}")), R1))
    assert events[0] == Text("Wait.")


@pytest.mark.parametrize(
    ("first", "request_fields"),
    [
        ({"reasoning": "Hm."}, R1),
        ({}, R1 | {"chat_template_kwargs": {"thinking": False}}),
        ({}, R1 | {"reasoning_effort": "none"}),
        ({}, R1 | {"include_reasoning": False}),
        ({}, R1 | {"continue_final_message": True}),
        ({}, {"model": "Qwen/Qwen3.8-27B"}),
    ],
)
def test_an_answer_that_cannot_begin_with_reasoning_is_not_held(first, request_fields):
    events = wrap_sync(sse(first, "Yes, ", "it is."), request_fields)
    assert [event.text for event in events if isinstance(event, Text)] == ["Yes, ", "it is."]


def test_answer_tags_go_for_the_model_that_always_writes_them():
    assert (
        run(sse("<think>Hm.</think><answer>Yes.</answer>"), {"model": "tencent/Hunyuan-A13B-Instruct"}).text == "Yes."
    )


def test_markers_of_ones_own_count_as_the_built_in_ones_do():
    pipeline = default_pipeline(SplitReasoning(markers=[("<plan>", "</plan>")]))
    assert said("<plan>Hm.</plan>Yes.", pipeline=pipeline) == ("Yes.", "Hm.", [])
    assert run(sse(f"Hm.\n{CALL}\n</plan>No."), pipeline=pipeline).calls == ()


@pytest.mark.parametrize("markers", [("<plan>", "</plan>"), [("<plan>",)], [("", "</plan>")]])
def test_markers_must_be_pairs(markers):
    with pytest.raises(ValueError, match="an opener and a closer"):
        SplitReasoning(markers=markers)
