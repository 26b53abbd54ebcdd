"""Families of which only a quirk or two is known."""

from streamkit.profiles.base import Profile


class GptOss(Profile, frozen=True):
    names = "gpt-oss"
    plain_reasoning_blocks = ("stripped harmony", "reasoning tags")


class Granite(Profile, frozen=True):
    names = "granite"
    plain_reasoning_blocks = ("thought process",)


class Gemini(Profile, frozen=True):
    names = "gemini"
    # Gemini 3 answers 400 to a history in which a step's first call has no signature.
    stand_in_signature = "skip_thought_signature_validator"
    history_rules = ("signed calls",)


class DeepSeek(Profile, frozen=True):
    names = "deepseek(?!.*distill)"
    history_rules = ("reasoning with calls",)
