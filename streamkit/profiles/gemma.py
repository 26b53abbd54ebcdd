"""Google's Gemma."""

from typing import ClassVar

from streamkit.profiles.base import LEVELS, Profile


class Gemma(Profile, frozen=True):
    names = "gemma"
    writes_null_as_text = True
    takes_pdf_as = "pages"
    # Up to Gemma 3, its template raises "Conversation roles must alternate".
    history_rules: ClassVar[tuple[str, ...]] = ("no two user messages",)


class Gemma4(Gemma, frozen=True):
    """Google's Gemma 4, in any size."""

    names = r"gemma[-_ ]?4(?!b)"
    # Source: the model card, https://huggingface.co/google/gemma-4-31B-it, as vLLM's recipes quote it.
    sampling = {"temperature": 1.0, "top_p": 0.95, "top_k": 64}
    # It has no levels, and does not think unless it is asked to.
    reasoning_levels = {level: {"chat_template_kwargs": {"enable_thinking": level != "off"}} for level in LEVELS}
    # Its template finds a result's tool by the call's id, and drops a result that follows no call.
    history_rules = ("no result without a call", "distinct ids")


class Gemma4Large(Gemma4, frozen=True):
    names = r"gemma[-_ ]?4[-_: ]31b"
    context_size = 262_144


class Gemma4Small(Gemma4, frozen=True):
    names = r"gemma[-_ ]?4[-_: ]e[24]b"
    context_size = 131_072
