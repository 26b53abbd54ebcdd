"""A whole profile, for a made-up model that wants its own system prompt and wraps JSON in tags."""

import streamkit


class Heron(streamkit.Profile, frozen=True):
    names = r"heron[-_:]?2"
    context_size = 65_536
    sampling = {"temperature": 0.6, "top_p": 0.9}  # say here where its authors advise this
    reasoning_levels = {}  # it cannot think
    takes_images = False
    takes_pdf_as = None
    history_rules = ("one leading system message",)

    def system_prompt(self, prompt: str) -> str:
        return f"You are Heron.\n\n{prompt}".strip()

    def read_structured(self, text: str) -> str:
        return text.strip().removeprefix("<answer>").removesuffix("</answer>")


streamkit.register_profile(Heron)
