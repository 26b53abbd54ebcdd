"""The launcher's decisions, with stand-ins for the programs. tests/real_servers has it with the real ones."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

import gpu_ci
from gpu_ci.__main__ import main

JOB = "vllm-gemma-right-parser"
ONE_JOB = ["gemma", "--parser", "right", "--out", "out"]


def marks():
    """What JUnit says of each test that did not pass."""
    return {test.get("name"): test[0] for test in ElementTree.parse("out/junit.xml").iter("testcase") if len(test)}


def survivors():
    alive = []
    for pid in Path("pids").read_text().split():
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE:
                alive.append(pid)
    return alive


def soon(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def test_a_good_run_keeps_everything_and_stops_the_server_with_its_engine():
    assert main(["gemma", "--out", "out"]) == 0
    assert marks() == {}
    for job in (JOB, "vllm-gemma-wrong-parser"):
        kept = {path.name for path in Path("out", job).rglob("*")}
        assert kept >= {"server.log", "check.log", "check.json", "bench.json", "bench.html", "1.sse", "bfcl.json"}
    assert Path("out/summary.md").read_text().count("| greeting | 0/2 | 2/2 |") == 2
    assert soon(lambda: not survivors())


FAILURES = {
    # rule                                       fault        the test that fails    and what it says
    "a failing contract fails the run":          ("contract", "contract: greeting", "1 of 2 runs passed"),
    "a crash is not taken for a contract":       ("crash",    "check",              "no usable report"),
    "a check of nothing is no pass":             ("empty",    "check",              "did not run its contracts"),
    "nor is one that was cut short":             ("cut",      "check",              "stopped after 2 of 5"),
    "a step must leave its files":               ("no-html",  "bench",              "wrote no bench.html"),
    "a step must end well":                      ("fuzz",     "fuzz",               "exited with 2"),
    "an altered value fails the run":            ("altered",  "bfcl",               "exited with 1"),
    "a server that dies is named as the cause":  ("death",    "server",             "during bench"),
}  # fmt: skip


@pytest.mark.parametrize(("fault", "test", "words"), FAILURES.values(), ids=list(FAILURES))
def test_failures(monkeypatch, fault, test, words):
    monkeypatch.setenv("FAULTS", fault)
    assert main(ONE_JOB if fault == "contract" else [*ONE_JOB, "--harness-only"]) == 1
    assert {name: mark.tag for name, mark in marks().items()} == {test: "failure"}
    assert words in marks()[test].text
    assert soon(lambda: not survivors())


@pytest.mark.parametrize("fault", ["unhealthy", "hang"])
def test_a_start_or_a_step_that_takes_too_long_is_ended(monkeypatch, fault):
    monkeypatch.setenv("FAULTS", fault)
    assert main([*ONE_JOB, "--patience", "1"]) == 1
    assert " 1 s" in next(iter(marks().values())).text
    assert soon(lambda: not survivors())


def test_a_server_that_does_not_start_shows_its_log_and_the_next_job_runs(monkeypatch):
    monkeypatch.setenv("FAULTS", "start")
    assert main(["gemma", "--out", "out"]) == 1
    assert "CUDA out of memory" in marks()["start"].text
    assert "| vllm-gemma-wrong-parser | google/gemma-4-31B-it | passed |" in Path("out/summary.md").read_text()


def test_a_tolerated_contract_is_still_reported_and_what_the_model_wrote_is_inert(monkeypatch):
    monkeypatch.setenv("FAULTS", "contract")
    assert main([*ONE_JOB, "--harness-only"]) == 0
    assert marks()["contract: greeting"].tag == "skipped"
    assert "````text\n1 of 2 runs passed.\nit wrote ``` <b>" in Path("out/summary.md").read_text()


@pytest.mark.parametrize(
    ("earlier", "faults", "failed"),
    [(JOB, "contract", []), (JOB, "contract regression", ["compare"]), ("other", "contract", ["contract: greeting"])],
    ids=["failing already", "newly failing", "not in the baseline"],
)
def test_beside_a_baseline_only_what_is_new_fails(monkeypatch, earlier, faults, failed):
    Path("before", earlier).mkdir(parents=True)
    Path("before", earlier, "check.json").touch()
    monkeypatch.setenv("FAULTS", faults)
    assert main([*ONE_JOB, "--baseline", "before"]) == len(failed)
    assert [name for name, mark in marks().items() if mark.tag == "failure"] == failed
    compared = f"compared before/{JOB}/check.json out/{JOB}/check.json"
    assert (compared in Path("out/summary.md").read_text()) == (earlier == JOB)


def test_a_model_too_large_is_not_run_and_is_no_success(monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert main([*ONE_JOB, "qwen-small"]) == 2
    assert f"{JOB}: not run. The model needs 77 GB" in capsys.readouterr().out
    assert list(marks()) == ["requirements"]
    assert [path.parent.name for path in Path("out").glob("*/check.json")] == ["vllm-qwen-small-right-parser"]


def test_a_cancelled_run_stops_the_server_and_still_reports():
    environment = os.environ | {"FAULTS": "hang", "PYTHONPATH": str(Path(gpu_ci.__file__).parents[1])}
    with subprocess.Popen([sys.executable, "-m", "gpu_ci", *ONE_JOB], env=environment) as launcher:
        hanging = soon(Path("hanging").exists)
        launcher.terminate()
    assert (hanging, launcher.returncode, list(marks())) == (True, 130, ["finish"])
    assert soon(lambda: not survivors())


def test_a_plan_prints_the_commands_and_starts_nothing(machine, capsys):
    before = set(machine.iterdir())
    assert main(["--plan", "--gpus", "2", "--server-flags=--chat-template 'a b.jinja'"]) == 0
    lines = capsys.readouterr().out.splitlines()
    serving = [line for line in lines if "vllm serve" in line]
    parsers = [line.split("--tool-call-parser ")[1].split()[0] for line in serving]
    assert parsers == ["gemma4", "hermes", "qwen3_coder", "pythonic", "mistral", "hermes"]
    assert all("--tensor-parallel-size 2 --chat-template 'a b.jinja' --host 127.0.0.1" in line for line in serving)
    assert all("--max-num-seqs 32 --max-num-batched-tokens 2048" in line for line in serving)
    assert sum("-m streamkit" in line for line in lines) == 18
    assert set(machine.iterdir()) == before


def test_the_scripted_server_bears_the_hubs_name_and_keeps_its_default_of_thinking(capsys):
    assert main(["--plan", "--backend", "scripted", "qwen"]) == 0
    plan = capsys.readouterr().out
    assert "--served-model-name Qwen/Qwen3.8-27B" in plan
    assert "enable_thinking" not in plan


def test_the_server_finds_the_programs_of_an_environment_that_is_not_active(machine, monkeypatch):
    (machine / "python").symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(machine / "python"))
    monkeypatch.setenv("PATH", "/elsewhere")
    assert main(ONE_JOB) == 0
    assert Path("path").read_text() == f"{machine}:/elsewhere"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["gemma", "--backend", "llama"], "It has smollm2"),
        (["--out", "."], "is in use"),
        (["--baseline", "absent"], "holds no report"),
        (["--gpus", "0"], "above 0"),
    ],
)
def test_misuse_is_explained(capsys, arguments, words):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert words in capsys.readouterr().err
