"""A small part of the benchmark, with BFCL's package and vLLM's server."""

import json
import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.timeout(600)
def test_a_real_models_calls_come_back_from_behind_the_swallowing_parser(tmp_path):
    options = ["--parser", "swallowing", "--set", "bfcl", "--limit", "28", "--json", tmp_path / "rows.json"]
    done = subprocess.run([sys.executable, "-m", "benchmarks.bfcl", *options], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    (row,) = json.loads((tmp_path / "rows.json").read_bytes())
    assert (row["right_without"], row["right_with"], row["asked_again"]) == (4, 24, 0), done.stdout
