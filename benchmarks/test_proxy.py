"""The benchmarks that are programs of their own still run. Their figures are not judged."""

import subprocess
import sys

from benchmarks.long_history import long_history
from tests.support import ROOT


def test_it_measures_streamkit_and_names_what_it_skips():
    absent = [f"--{command}=absent" for command in ("nginx", "vllm-router", "litellm")]
    command = [sys.executable, "-m", "benchmarks.proxy", *absent]
    command += ["--laps=1", "--streams=5", "--seconds=1", "--requests=2"]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert printed.count(" is skipped: ") == 3
    assert printed.count("| streamkit |") == 3


def test_a_short_soak_finds_no_wrong_answer_and_no_open_connection():
    command = [sys.executable, "-m", "benchmarks.soak", "--requests=300"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)  # It is too short for memory to settle.
    assert "wrong answer." not in done.stderr
    assert "Connections left open: 0." in done.stdout


def test_the_long_history_is_measured():
    assert "| A call written as text |" in long_history(laps=1)
