import os
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import streamkit
from streamkit.cli import build
from streamkit.profiles import Qwen38
from streamkit.profiles.history import acceptable

NAMES = {
    "Gemma4Large": ["google/gemma-4-31B-it", "RedHatAI/gemma-4-31B-it-FP8-dynamic", "gemma4:31b"],
    "Gemma4Small": ["google/gemma-4-E2B-it", "gemma4:e4b"],
    "Gemma": ["google/gemma-3-4b-it", "gemma3:4b", "medgemma-4b-it"],
    "Qwen38": ["Qwen/Qwen3.8-27B-FP8", "qwen3.8:27b", "/models/mistral/Qwen3.8-27B-Q4_K_M.gguf"],
    "Qwen35Small": ["Qwen/Qwen3.5-9B"],
    "Qwen": ["Qwen/Qwen3-8B", "qwen3_8b", "deepseek-ai/DeepSeek-R1-Distill-Qwen-7B"],
    "MistralSmall32": ["mistralai/Mistral-Small-3.2-24B-Instruct-2506", "mistral-small3.2:24b"],
    "Ministral3": ["mistralai/Ministral-3-3B-Instruct-2512"],
    "Profile": ["lab/model", ""],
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

    with pytest.raises(ValueError, match="unknown history rule 'tidy'"):
        streamkit.register_profile(Mine)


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


def step(*ids, arguments="{}", **fields):
    calls = [{"id": i, "type": "function", "function": {"name": "f", "arguments": arguments}} for i in ids]
    results = [{"role": "tool", "tool_call_id": i, "content": "ok"} for i in ids]
    return [{"role": "assistant", "content": None, "tool_calls": calls, **fields}, *results]


def said(role, text="a"):
    return {"role": role, "content": text}


def fixed(model, *messages):
    return acceptable(list(messages), streamkit.profile_for(model))


def test_mistral_gets_its_ids_and_its_order_of_roles():
    history = [said("user"), *step("call_1", "abcDEF123", reasoning="Hm."), *step("call_1"), said("assistant", " ")]
    history += [said("system"), said("user")]
    result = fixed("mistral-small3.2", *history)
    assert " ".join(m["role"] for m in result) == "system user assistant tool tool assistant tool assistant user"
    ids = [call["id"] for message in result for call in message.get("tool_calls", ())]
    assert ids == [message["tool_call_id"] for message in result if message["role"] == "tool"]
    assert (len(set(ids)), ids[1], {len(i) for i in ids}, "reasoning" in result[2]) == (3, "abcDEF123", {9}, False)
    assert fixed("mistral-small3.2", *history[:4]) == result[1:5]  # so a server's prefix cache keeps working
    assert history[1]["tool_calls"][0]["id"] == "call_1"


def test_qwen_gets_one_leading_system_message():
    history = [said("system", "A"), said("user"), said("developer", [{"type": "text", "text": "B"}])]
    assert fixed("qwen3.8", *history) == [said("system", "A\n\nB"), said("user")]


def test_reasoning_and_signatures_go_back_where_they_are_demanded():
    assert fixed("deepseek-v4", *step("a", reasoning="Hm."))[0]["reasoning_content"] == "Hm."
    first, second = fixed("gemini-3-flash", *step("a", "b"))[0]["tool_calls"]
    assert ("extra_content" in first, "extra_content" in second) == (True, False)


def test_broken_arguments_are_made_valid_for_any_model():
    [call] = fixed("lab/model", *step("a", arguments='{"a'))[0]["tool_calls"]
    assert call["function"]["arguments"] == r'{"INVALID_JSON":"{\"a"}'
