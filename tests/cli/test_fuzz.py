import re
import subprocess
import sys
from functools import partial

import pytest
from typer.testing import CliRunner

from streamkit.cli import build
from streamkit.testing import Reply, ScriptedServer
from streamkit.testing.fuzzing.chooser import shrink
from streamkit.wire.recording import Recording
from tests.support import CALL, ROOT

LOSSY = f"{__name__}:lossy"


def lossy(event):
    return event.replace(text=event.text.replace("e", "")) if hasattr(event, "text") else event


@pytest.fixture
def streamkit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner(env={"COLUMNS": "200"}).invoke(build(), map(str, words), catch_exceptions=False)


def row(result, name):
    [line] = [line for line in result.stdout.splitlines() if line.startswith(f"│ {name} ")]
    return [cell.strip().replace("·", "0") for cell in line.split("│")[2:-1]]


def test_a_seed_repeats_a_run(streamkit):
    first, second = (streamkit("fuzz", "--examples", 40, "--seed", 7) for _ in range(2))
    assert (first.exit_code, first.stdout) == (0, second.stdout)
    assert "40 streams with --seed 7: no law was broken" in first.stdout


def test_a_broken_law_exits_1_and_its_shrunk_input_replays(streamkit, monkeypatch):
    monkeypatch.setattr("streamkit.testing.checking.shrink", partial(shrink, attempts=40))
    result = streamkit("fuzz", "--examples", 4, "--seed", 1, "--stage", LOSSY)
    assert result.exit_code == 1
    command = re.search(r"^streamkit (replay .*)", result.stdout, re.M)[1].split()
    assert streamkit(*command, "--json").stdout != streamkit(*command[:2], "--json").stdout


def test_a_lone_stage_is_no_pipeline(streamkit):
    result = streamkit("fuzz", "--pipeline", LOSSY)
    assert (result.exit_code, f"--stage {LOSSY}" in result.stderr) == (2, True)


def test_recordings_are_mutated(streamkit):
    result = streamkit("fuzz", "--examples", 100, "--seed", 1, ROOT / "streamkit/cli/recordings")
    assert result.exit_code == 0, result.stdout
    untouched, repaired, clear_error, wrong = row(result, "error inside a 200")
    assert (untouched, repaired, wrong, int(clear_error) > 0) == ("0", "0", "0", True)


def test_a_live_models_faults_are_counted_without_and_with_streamkit(streamkit, tmp_path):
    replies = [
        Reply(CALL),
        Reply(calls=[("search", '{"query": "a')]),
        Reply(calls=[("search", {"query": "a b"})]),
        Reply("It is", ending="eof"),
        Reply('<|run|>search("x")'),
        Reply(calls=[("search", {"query": "a"})]),
    ]
    with (server := ScriptedServer(*replies)).listen() as url:
        result = streamkit("fuzz", "--url", url, "--model", "scripted", "--examples", 5, "--concurrency", 1)
    assert row(result, "call as text") == ["2", "1", "0", "1"]
    assert row(result, "broken arguments") == ["1", "1", "0", "0"]
    assert row(result, "error or nothing in a 200") == ["1", "0", "1", "0"]
    assert row(result, "<|run|>") == ["1", "live-004-code.sse"]
    saved = [Recording.from_bytes(path.read_bytes()) for path in sorted((tmp_path / "streamkit-fuzz").iterdir())]
    assert ([len(recording.regenerations) for recording in saved], len(server.requests)) == ([0, 1, 0, 0, 0], 6)


def test_a_live_model_is_told_not_to_think(streamkit):
    with (server := ScriptedServer("Done.", models={"prod": "Qwen/Qwen3.8-27B"})).listen() as url:
        streamkit("fuzz", "--url", url, "--examples", 1)
    assert server.requests[0]["chat_template_kwargs"] == {"enable_thinking": False}


def test_a_server_that_refuses_ends_the_run_with_its_reason(tmp_path):
    # In a process of its own, since the command leaves the requests under way to its exit.
    with ScriptedServer(Reply(status=401)).listen() as url:
        command = [sys.executable, "-m", "streamkit", "fuzz", "--url", url, "--model", "scripted"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "Check the API key" in result.stderr) == (2, True)
