"""One unchanged agent program against vLLM's real server with each family's parser. The tokens are scripted."""

import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.timeout(300)

PARSER = ["--enable-auto-tool-choice", "--tool-call-parser"]
SERVERS = {
    "gemma4": ("gemma", "google/gemma-4-31B-it", [*PARSER, "gemma4", "--reasoning-parser", "gemma4"]),
    "qwen3": ("qwen", "Qwen/Qwen3.8-27B", [*PARSER, "qwen3_coder", "--reasoning-parser", "qwen3"]),
    "mistral": (
        "mistral",
        "mistralai/Mistral-Small-3.2-24B-Instruct-2506",
        [*PARSER, "mistral", "--tokenizer-mode", "mistral"],
    ),
}


@pytest.mark.parametrize(("family", "model", "flags"), SERVERS.values(), ids=list(SERVERS))
def test_the_same_program(vllm, family, model, flags):
    with vllm(family, "--served-model-name", model, *flags) as (url, _):
        result = subprocess.run(
            [sys.executable, ROOT / "examples/agent.py", "vllm:", url], capture_output=True, text=True
        )
    # An empty log says that the server's own parser read the call, and that nothing needed mending.
    assert result.stderr == ""
    assert result.stdout == "get_weather({'city': 'Lyon'}): Rain in Lyon, 12 degrees.\nIt will rain in Lyon.\n"
