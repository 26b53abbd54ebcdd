"""The launcher on both CPU back ends, with the real check, bench, fuzz and BFCL benchmark."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

from gpu_ci.cpu import HOME
from gpu_ci.models import MODELS
from tests.docs import blocks, commands

pytestmark = pytest.mark.timeout(900)

LAUNCHER = [sys.executable, "-m", "gpu_ci"]
RUNS = {"scripted": ["gemma"], "llama": ["--harness-only"]}
IN_THE_DOCS = [line for block in blocks("sh").values() for line in commands(block) if line.startswith("vllm serve")]
REFUSED = ["--tool-call-parser gemma", "--reasoning-parser nonsense", "--enable-reasoning"]


def run(command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    """Gives the folder of a back end's run. Each keeps one core busy, so they run side by side."""
    folder = tmp_path_factory.mktemp("launched")

    def start(backend):
        options = ["--backend", backend, "--brief", "--patience", "300", "--out", folder / backend]
        return run([*LAUNCHER, *options, *RUNS[backend]])

    def finished(backend):
        done = runs[backend].result()
        assert done.returncode == 0, done.stdout
        return folder / backend

    with ThreadPoolExecutor() as pool:
        runs = {backend: pool.submit(start, backend) for backend in RUNS}
        yield finished


@pytest.mark.parametrize("backend", RUNS)
def test_every_step_runs_with_both_parsers(launch, backend):
    suites = ElementTree.parse(launch(backend) / "junit.xml").findall("testsuite")
    assert len(suites) == 2
    for suite in suites:
        names = [test.get("name") for test in suite]
        steps = [name for name in names if not name.startswith("contract")]
        assert steps == ["start", "check", "bench", "fuzz", "bfcl"]
        assert sum(name.startswith("contract") for name in names) == 6
        assert len(list((launch(backend) / suite.get("name")).glob("recordings/*.sse"))) == 2


def test_with_the_wrong_parser_only_the_pipeline_keeps_the_contracts(launch):
    right, wrong = (json.loads(path.read_bytes()) for path in sorted(launch("scripted").glob("*/check.json")))
    assert all(case["passed"] for case in right["cases"] + wrong["cases"])
    assert all(case["passed_without"] for case in right["cases"])
    assert not all(case["passed_without"] for case in wrong["cases"])
    assert (bool(right["diagnosis"]), bool(wrong["diagnosis"])) == (False, True)


def test_vllm_accepts_every_command_of_the_table_and_the_docs_and_refuses_wrong_ones():
    plan = run([*LAUNCHER, "--plan", "--gpus", "2", *MODELS], check=True).stdout
    plan += "".join(f"{command}\n" for command in IN_THE_DOCS)
    plan += "".join(f"vllm serve a/b --enable-auto-tool-choice --tool-call-parser hermes {bad}\n" for bad in REFUSED)
    done = run([HOME / "vllm/bin/python", "-m", "gpu_ci.cpu.check_flags"], input=plan)
    lines = done.stdout.splitlines()
    accepted = [line.split()[1] for line in lines if line.startswith("accepted:")]
    table = [model.hub_id for model in MODELS.values() for _ in range(2)]
    assert accepted == table + [command.split()[2] for command in IN_THE_DOCS], done.stdout
    assert (done.returncode, sum(line.startswith("refused:") for line in lines)) == (1, len(REFUSED))
