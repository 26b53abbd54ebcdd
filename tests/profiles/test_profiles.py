import os
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import streamkit
from streamkit.cli import build
from streamkit.profiles import Qwen38
from streamkit.profiles.registry import profile_behind

NAMES = {
    "Gemma4Large": ["google/gemma-4-31B-it", "RedHatAI/gemma-4-31B-it-FP8-dynamic", "gemma4:31b"],
    "Gemma4Small": ["google/gemma-4-E2B-it", "gemma4:e4b"],
    "Gemma": ["google/gemma-3-4b-it", "gemma3:4b", "medgemma-4b-it"],
    "Qwen38": ["Qwen/Qwen3.8-27B-FP8", "qwen3.8:27b", "/models/mistral/Qwen3.8-27B-Q4_K_M.gguf"],
    "Qwen35Small": ["Qwen/Qwen3.5-9B"],
    "Qwen35": ["Qwen/Qwen3.5-122B-A10B"],
    "QwenThinking": ["Qwen/QwQ-32B", "Qwen/Qwen3-4B-Thinking-2507", "deepseek-ai/DeepSeek-R1-Distill-Qwen-7B"],
    "DeepSeekR1": ["deepseek-ai/DeepSeek-R1-0528", "deepseek-r1:8b"],
    "DeepSeekR1Llama": ["deepseek-ai/DeepSeek-R1-Distill-Llama-70B"],
    "Qwen": ["Qwen/Qwen3-8B", "qwen3_8b"],
    "MistralSmall32": ["mistralai/Mistral-Small-3.2-24B-Instruct-2506", "mistral-small3.2:24b"],
    "Ministral3": ["mistralai/Ministral-3-3B-Instruct-2512"],
    "SmolLM3": ["HuggingFaceTB/SmolLM3-3B", "smollm3:q4_0"],
    "Gpt": ["gpt-5.2", "openai/o3", "o4-mini"],
    "Claude": ["claude-opus-5", "us.anthropic.claude-haiku-4-5"],
    "MistralHybrid": ["mistralai/Mistral-Small-4-119B-2603", "mistralai/Mistral-Medium-3.5-128B", "mistral-small-2603"],
    "Mistral": ["mistralai/Magistral-Small-2506", "mistral-small-4bit", "mistral-small:latest", "mistral-medium-2508"],
    "Profile": ["lab/model", "", "HuggingFaceTB/SmolLM-360M", "smollm2", "openai-community/gpt2", "lab/sky-o1-8b"],
}


@pytest.mark.parametrize("profile", NAMES)
def test_a_profile_is_found_by_any_of_its_names(profile):
    assert {type(streamkit.profile_for(name)).__name__ for name in NAMES[profile]} == {profile}


@pytest.mark.parametrize("options", [{"temperature": 3}, {"top_p": "0.5"}, {"top_k": 0.5}, {"reasoning": "xhigh"}])
def test_options_are_validated(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Qwen38(**options)


def test_a_profile_with_a_slip_is_refused():
    class Mine(streamkit.Profile):
        names = "mine"
        history_rules = ("tidy",)

    class Yours(streamkit.Profile):
        names = "yours"
        plain_reasoning_blocks = ("answer tag",)

    with pytest.raises(ValueError, match="unknown history rule 'tidy'"):
        streamkit.register_profile(Mine)
    with pytest.raises(ValueError, match="unknown block 'answer tag'"):
        streamkit.register_profile(Yours)


def test_an_entry_point_registers_one(tmp_path):
    (tmp_path / "heron.py").write_text("import streamkit\nclass Heron(streamkit.Profile):\n    names = 'heron'\n")
    (info := tmp_path / "heron-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: heron\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[streamkit.profiles]\nheron = heron:Heron\nbroken = no_such:Thing\n")
    command = [sys.executable, "-m", "streamkit", "models", "heron-2"]
    assert "│ Heron " in subprocess.check_output(command, text=True, env=os.environ | {"PYTHONPATH": str(tmp_path)})


def test_the_command_lists_them():
    listed = CliRunner(env={"COLUMNS": "200"}).invoke(build(["models"]), ["models"]).stdout
    assert re.search(r"Qwen38 .* 262,144 │ temperature 0.7 .* off", listed)


ALIASES = {
    "the root names the model": ("prod", "Qwen/Qwen3.8-27B", "Qwen38"),
    "an alias may outlive its model": ("gemma4", "Qwen/Qwen3.8-27B", "Qwen38"),
    "a folder may say less than the alias": ("qwen3.8", "/models/qwen", "Qwen38"),
    "with no root the alias counts": ("qwen3.8", "", "Qwen38"),
    "neither is known": ("prod", "/models/current", "Profile"),
}


@pytest.mark.parametrize(("alias", "root", "profile"), ALIASES.values(), ids=list(ALIASES))
def test_the_profile_behind_an_alias(alias, root, profile):
    assert type(profile_behind(alias, root)).__name__ == profile
