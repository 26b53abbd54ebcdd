"""The models, and how vLLM serves each. The flags are from https://github.com/vllm-project/recipes."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Family:
    name: str
    right_parser: str
    wrong_parser: str
    """One that leaks this family's calls as text. Some swallow them instead, and no client can mend that."""
    flags: tuple[str, ...]
    weight_flags: tuple[str, ...]
    """Those that mean nothing without the weights."""


@dataclass(frozen=True, slots=True)
class Model:
    hub_id: str
    family: Family
    memory_gb: int
    """An estimate of the least GPU memory that serves it. docs/gpu-ci.md has the arithmetic."""


GEMMA = Family("gemma", "gemma4", "hermes", ("--reasoning-parser", "gemma4"), ("--language-model-only",))
# Not hermes, which knows Qwen's opening tag and swallows the XML after it.
QWEN = Family("qwen", "qwen3_coder", "pythonic", ("--reasoning-parser", "qwen3"), ("--language-model-only",))
MISTRAL = Family(
    "mistral",
    "mistral",
    "hermes",
    ("--tokenizer-mode", "mistral"),
    ("--config-format", "mistral", "--load-format", "mistral"),
)

MODELS = {
    "gemma": Model("google/gemma-4-31B-it", GEMMA, 77),
    "qwen": Model("Qwen/Qwen3.8-27B", QWEN, 67),
    "mistral": Model("mistralai/Mistral-Small-3.2-24B-Instruct-2506", MISTRAL, 59),
    "gemma-small": Model("google/gemma-4-E2B-it", GEMMA, 16),
    "qwen-small": Model("Qwen/Qwen3.5-4B", QWEN, 16),
    "mistral-small": Model("mistralai/Ministral-3-3B-Instruct-2512", MISTRAL, 11),
}
