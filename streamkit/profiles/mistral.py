"""Mistral AI's models."""

from typing import ClassVar

from streamkit.profiles.base import LEVELS, Profile


class Mistral(Profile, frozen=True):
    """Any of them, where no more is known."""

    names = "(mi|mini|magi|dev|code)stral|[mp]ixtral"
    # Their tokenizers refuse any effort, even "none". Magistral thinks without being asked.
    reasoning_levels = {}
    # Without `strict`, its grammar allows any object or array.
    strict_schemas_on = ("vllm",)
    writes_null_as_text = True
    takes_pdf_as = "pages"
    takes_pdf_for_structured_output = False
    history_rules: ClassVar[tuple[str, ...]] = (
        "one leading system message",
        "no empty answer",
        "no result without a call",
        "no call without a result",
        "nine-character ids",
        "an answer after results",
        "no two user messages",
    )


class Ministral3(Mistral, frozen=True):
    """Ministral 3, in all its sizes."""

    names = r"ministral[-_ ]?3(?!b)"
    strict_tools_on = ("vllm",)


class MistralSmall32(Mistral, frozen=True):
    """Mistral Small 3.2, which cannot think."""

    names = r"mistral[-_ ]small[-_ ]?3[._]2"
    context_size = 131_072
    # Source: the model card, https://huggingface.co/mistralai/Mistral-Small-3.2-24B-Instruct-2506, at second hand.
    sampling = {"temperature": 0.15}
    # Its tokenizer has no place for reasoning. The models that think need theirs back.
    history_rules = ("no reasoning", *Mistral.history_rules)
    strict_tools_on = ("vllm",)


class MistralHybrid(Mistral, frozen=True):
    """Small 4 and Medium 3.5, which think on request."""

    names = r"mistral[-_ ](small[-_ ]?4(?![\db])|medium[-_ ]?3[-._]5)|m(ag)?istral-(small|medium)-(26\d\d|latest)"
    # Source: https://github.com/vllm-project/recipes. They refuse any other effort.
    reasoning_levels = {level: {"reasoning_effort": "none" if level == "off" else "high"} for level in LEVELS}
