"""Mistral AI's models."""

from streamkit.profiles.base import Profile


class Mistral(Profile, frozen=True):
    names = "(mi|mini|magi|dev|code)stral|[mp]ixtral"
    # Its older tokenizers refuse any effort, even "none".
    reasoning_levels = {**Profile.reasoning_levels, "off": {}}
    writes_null_as_text = True
    takes_pdf_as = "pages"
    takes_pdf_for_structured_output = False
    history_rules = (
        "one leading system message",
        "nine-character ids",
        "no reasoning",
        "no empty answer",
        "an answer after results",
    )


class Ministral3(Mistral, frozen=True):
    names = r"ministral[-_ ]?3(?!b)"
    reasoning_levels = {}
    strict_tools_on = ("vllm",)


class MistralSmall32(Mistral, frozen=True):
    names = r"mistral[-_ ]small[-_ ]?3[._]2"
    context_size = 131_072
    # Source: the model card, https://huggingface.co/mistralai/Mistral-Small-3.2-24B-Instruct-2506, at second hand.
    sampling = {"temperature": 0.15}
    # It cannot think, and vLLM answers 400 to any field that says so.
    reasoning_levels = {}
    strict_tools_on = ("vllm",)
