"""The proxy's benchmark still runs. Its figures are not judged."""

import subprocess
import sys

from tests.support import ROOT


def test_it_measures_streamkit_and_names_what_it_skips():
    absent = [f"--{command}=absent" for command in ("nginx", "vllm-router", "litellm")]
    command = [sys.executable, "-m", "benchmarks.proxy", *absent]
    command += ["--laps=1", "--streams=5", "--seconds=1", "--requests=2"]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert printed.count(" is skipped: ") == 3
    assert printed.count("| streamkit |") == 3
