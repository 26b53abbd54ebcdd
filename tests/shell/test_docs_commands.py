"""Runs the docs' shell blocks against a scripted server, in a folder that has the files that they name."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from gpu_ci.cpu.scripted_model import RULES
from gpu_ci.processes import free_port, running
from streamkit.live.bench.prompts import PROMPTS
from streamkit.live.checking.contracts import CONTRACTS
from streamkit.testing import Reply, ScriptedServer
from tests.docs import blocks, commands
from tests.support import CALL, REQUEST, ROOT, sse

BLOCKS = blocks("sh")
QUESTIONS = [contract.case.messages[0]["content"] for contract in CONTRACTS]

# No command may take minutes, start a GPU or reach a vendor.
CHANGES = {
    r"--examples \d+": "--examples 30",
    r"^streamkit fuzz outputs.*": r"\g<0> --examples 30",
    r"^streamkit fuzz .*": r"\g<0> --seed 1",  # the nightly workflow searches; this only shows that it runs
    r"-max_total_time=\d+": "-runs=30",
    r"^pytest fuzz .*": r"\g<0> --collect-only",
    r"^streamkit bench .*": r"\g<0> --requests 1 --concurrency 2",
    r"^python -m gpu_ci (?!--plan).*": r"\g<0> --plan",
    r"^streamkit auth test .*": r"\g<0> --url http://localhost:8000/v1",
}
FILES = {
    "my_module.py": "import streamkit\npipeline = streamkit.default_pipeline()",
    "quickstart.py": blocks("python")["quickstart.md-1"],
    "request.json": json.dumps(REQUEST),
    "outputs.jsonl": json.dumps({"text": CALL}),
    "answer.sse": b"".join(sse(CALL)).decode(),
    "saved/answer.sse": b"".join(sse(CALL)).decode(),
    "before.json": json.dumps({"model": "m", "cases": [{"name": "greets", "runs": 5, "passed": 5}]}),
    "before/job/check.json": "{}",
    "file_keyring.py": """
from pathlib import Path
from keyring.backend import KeyringBackend

class Keyring(KeyringBackend):
    priority = 1
    def get_password(self, service, name): return Path(name).read_text() if Path(name).exists() else None
    def set_password(self, service, name, key): Path(name).write_text(key)
    def delete_password(self, service, name): Path(name).unlink()
""",
}


def model(request):
    """It keeps the contracts, gives `bench` its prose, and answers anything else with a call."""
    question, has_results = request["messages"][-1]["content"], request["messages"][-1]["role"] == "tool"
    if has_results:
        question = next(message["content"] for message in request["messages"] if message["role"] == "user")
    if question not in QUESTIONS:
        return Reply("It is 17 degrees." if has_results or question == PROMPTS["prose"] else CALL)
    calls, text = next((calls, text) for words, calls, text in RULES if words in question)
    return Reply(text) if has_results or not calls else Reply(calls=calls)


@pytest.fixture(scope="module")
def url():
    with ScriptedServer(model).listen() as url:
        yield url


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, clean_environment):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for name in ("examples", "fuzz", "gpu_ci", "pyproject.toml"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "file_keyring.Keyring")


@pytest.mark.parametrize("block", BLOCKS.values(), ids=list(BLOCKS))
def test_each_block_runs(block, url):
    for command in commands(block):
        if command == "python3 -m venv .venv && . .venv/bin/activate":
            continue  # the tests' own environment is on the path
        if command.startswith(("python3 -m venv", "gpu_ci/cpu/install.sh")):
            assert command in (ROOT / ".ci/run").read_text()
        elif extra := re.fullmatch(r"pip install (?:-e )?'\.\[(\w+)\]'(?: openai)?", command):
            assert extra[1] in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        elif not (command.startswith("vllm serve") or "check_flags" in command):  # tests/real_servers has these
            run(command, url)


def run(command, url):
    for pattern, replacement in CHANGES.items():
        command = re.sub(pattern, replacement, command)
    command = command.replace("http://localhost:8000/v1", url)
    if command.startswith("streamkit serve"):
        port = free_port()
        with running([*command.split(), "--port", str(port)], f"http://127.0.0.1:{port}/v1/models", Path("log")):
            return
    typed = "a-made-up-key\n" if command.startswith("streamkit auth set") else ""
    done = subprocess.run(["bash", "-c", command], input=typed, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
