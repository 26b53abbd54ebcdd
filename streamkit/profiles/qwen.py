"""Alibaba's Qwen."""

from streamkit.profiles.base import LEVELS, Profile


class Qwen(Profile, frozen=True):
    names = "qwen"
    takes_pdf_as = "pages"


class QwenThinking(Qwen, frozen=True):
    """The Qwen models that always think: QwQ, the Thinking editions, and those that were distilled from DeepSeek-R1."""

    names = r"qwq|qwen.*thinking|r1[-_ ]distill[-_ ]qwen"
    opens_reasoning = "always"


class Qwen35(Qwen, frozen=True):
    """Qwen3.5 and later."""

    names = r"qwen[-_ ]?3[._][5-9](?![\db])"
    opens_reasoning = "when asked"
    # Its template refuses a later system message, which the earlier templates accept.
    history_rules = ("one leading system message",)


class Qwen35Small(Qwen35, frozen=True):
    names = r"qwen[-_ ]?3[._]5[-_: ][49]b"
    context_size = 262_144
    default_reasoning = "off"
    reasoning_levels = {level: {"chat_template_kwargs": {"enable_thinking": level != "off"}} for level in LEVELS}
    strict_tools_on = ("vllm",)


class Qwen38(Qwen35, frozen=True):
    """Qwen3.8. It thinks only if `reasoning` asks for it."""

    names = r"qwen[-_ ]?3[._]8(?!b)"
    context_size = 262_144
    # Source: the model card, https://huggingface.co/Qwen/Qwen3.8-27B, as vLLM's recipes quote it.
    sampling = {"temperature": 0.7, "top_p": 0.8, "top_k": 20, "presence_penalty": 1.5}
    thinking_sampling = {"temperature": 1.0, "top_p": 0.95, "top_k": 20, "presence_penalty": 0.0}
    default_reasoning = "off"  # the server's own default is to think at the highest effort
    # Its template refuses an effort of "high".
    reasoning_levels = {"off": {"chat_template_kwargs": {"enable_thinking": False}}} | {
        level: {"chat_template_kwargs": {"enable_thinking": True}, "reasoning_effort": effort}
        for level, effort in (("low", "low"), ("medium", "medium"), ("high", "xhigh"))
    }
    strict_tools_on = ("vllm",)
