"""Hugging Face's SmolLM."""

from streamkit.profiles.base import LEVELS, Profile


class SmolLM3(Profile, frozen=True):
    """Hugging Face's SmolLM3. It thinks unless `reasoning` is `off`."""

    names = r"smollm[-_ ]?3(?!\d)"
    # Source: the model card and the chat template, https://huggingface.co/HuggingFaceTB/SmolLM3-3B.
    context_size = 65_536
    sampling = {"temperature": 0.6, "top_p": 0.95}
    # It has no levels, and thinks unless it is told not to.
    reasoning_levels = {level: {"chat_template_kwargs": {"enable_thinking": level != "off"}} for level in LEVELS}
    takes_images = False
    takes_pdf_as = None
    # Its template drops past calls, so the model makes them again. It drops any later system message too.
    history_rules = ("one leading system message", "calls in the text")
