"""Writes model folders with no weights, whose tokenizers know each family's markers. Run it with vLLM's Python.

Gemma's and Qwen's are SmolLM2's tokenizer with markers added, so chunks are cut otherwise than by the real ones.
Mistral's is a real vocabulary from mistral-common, labelled v11 as Mistral Small 3.2's is. From that version on vLLM
holds the model to a grammar. It also checks the history as Mistral's models need it.
"""

import json
import sys
from importlib.resources import files
from pathlib import Path

from mistral_common.tokens.tokenizers.tekken import Tekkenizer
from tokenizers import AddedToken
from transformers import AutoConfig, AutoTokenizer

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
# A special token is dropped from the text unless a parser asks for it.
MARKERS = {
    ("gemma", True): ["<|tool_call>", "<tool_call|>", '<|"|>', "<|channel>", "<channel|>", "<|tool_response>"],
    ("qwen", False): ["<tool_call>", "</tool_call>", "<think>", "</think>"],
}
TEMPLATE = Path(__file__).with_name("scripted.jinja").read_text(encoding="utf-8")
# As in Qwen3.8's own template, the prompt opens a thought unless the request turns thinking off.
QWEN_THINKING = (
    "{% if add_generation_prompt %}{{ '<think>\\n' }}"
    "{% if enable_thinking is false %}{{ '\\n</think>\\n\\n' }}{% endif %}{% endif %}"
)


def main(folder: Path) -> None:
    config = AutoConfig.from_pretrained(BASE)
    for (family, special), markers in MARKERS.items():
        tokenizer = AutoTokenizer.from_pretrained(BASE)
        tokens = [AddedToken(marker, special=special, normalized=False) for marker in markers]
        tokenizer.add_tokens(tokens, special_tokens=special)
        tokenizer.chat_template = TEMPLATE + (QWEN_THINKING if family == "qwen" else "")
        tokenizer.save_pretrained(folder / family)
        config.vocab_size = len(tokenizer)
        config.save_pretrained(folder / family)
    config.vocab_size = 131072
    config.save_pretrained(folder / "mistral")
    _write_tekken(folder / "mistral/tekken.json")


def _write_tekken(target: Path) -> None:
    tekken = json.loads((files("mistral_common") / "data/tekken_240911.json").read_bytes())
    names = [*(token["token_str"] for token in Tekkenizer.DEPRECATED_SPECIAL_TOKENS), "[ARGS]", "[CALL_ID]"]
    tekken["special_tokens"] = [{"rank": n, "token_str": name, "is_control": True} for n, name in enumerate(names)]
    tekken["config"]["version"] = "v11"
    target.write_text(json.dumps(tekken), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
