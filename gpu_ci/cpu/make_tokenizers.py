"""Writes model folders with no weights, whose tokenizers know each family's markers. Run it with vLLM's Python.

Gemma's and Qwen's are SmolLM2's tokenizer with markers added, so chunks are cut otherwise than by the real ones.
Mistral's is a real one from mistral-common, which also checks the history as Mistral's models need it.
"""

import shutil
import sys
from importlib.resources import files
from pathlib import Path

from tokenizers import AddedToken
from transformers import AutoConfig, AutoTokenizer

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
# A special token is dropped from the text unless a parser asks for it.
MARKERS = {
    ("gemma", True): ["<|tool_call>", "<tool_call|>", '<|"|>', "<|channel>", "<channel|>", "<|tool_response>"],
    ("qwen", False): ["<tool_call>", "</tool_call>", "<think>", "</think>"],
}


def main(folder: Path) -> None:
    config = AutoConfig.from_pretrained(BASE)
    for (family, special), markers in MARKERS.items():
        tokenizer = AutoTokenizer.from_pretrained(BASE)
        tokens = [AddedToken(marker, special=special, normalized=False) for marker in markers]
        tokenizer.add_tokens(tokens, special_tokens=special)
        tokenizer.save_pretrained(folder / family)
        config.vocab_size = len(tokenizer)
        config.save_pretrained(folder / family)
    config.vocab_size = 131072
    config.save_pretrained(folder / "mistral")
    shutil.copy(str(files("mistral_common") / "data/tekken_240911.json"), folder / "mistral/tekken.json")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
