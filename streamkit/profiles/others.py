"""Families of which only a quirk or two is known."""

from streamkit.profiles.base import Profile

# A vendor's API answers 400 to calls and results that do not pair up.
_PAIRED = ("no result without a call", "no call without a result")


class Gpt(Profile, frozen=True):
    names = r"^(gpt-[3-9]|o[134](-|$))"
    history_rules = _PAIRED


class Claude(Profile, frozen=True):
    names = r"(^|anthropic\.)claude-"
    history_rules = _PAIRED


class GptOss(Profile, frozen=True):
    names = "gpt-oss"
    plain_reasoning_blocks = ("stripped harmony", "reasoning tags")


class Granite(Profile, frozen=True):
    names = "granite"
    plain_reasoning_blocks = ("thought process",)


class Hunyuan(Profile, frozen=True):
    names = "hunyuan-a13b"
    plain_reasoning_blocks = ("answer tags",)


class Gemini(Profile, frozen=True):
    names = "gemini"
    # Gemini 3 answers 400 to a history in which a step's first call has no signature.
    stand_in_signature = "skip_thought_signature_validator"
    history_rules = (*_PAIRED, "signed calls")


class DeepSeek(Profile, frozen=True):
    names = "deepseek(?!.*distill)"
    history_rules = (*_PAIRED, "reasoning with calls")


class DeepSeekHybrid(DeepSeek, frozen=True):
    names = r"deepseek[-_ ]?v3[._][1-9]"
    opens_reasoning = "when asked"


class DeepSeekR1(DeepSeek, frozen=True):
    names = r"deepseek[-_ ]?r1(?!.*distill)"
    opens_reasoning = "always"


class DeepSeekR1Llama(Profile, frozen=True):
    names = r"r1[-_ ]distill[-_ ]llama"
    opens_reasoning = "always"


class MiniMaxM2(Profile, frozen=True):
    names = r"minimax[-_ ]?m2"
    opens_reasoning = "always"


class Step35(Profile, frozen=True):
    names = r"step[-_ ]?3[._]5[-_ ]flash"
    opens_reasoning = "always"


class Glm47(Profile, frozen=True):
    names = r"glm[-_ ]?4[._]7"
    opens_reasoning = "when asked"


class Nemotron3(Profile, frozen=True):
    names = r"nemotron[-_ ]3[-_ ]nano"
    opens_reasoning = "when asked"
