"""The programs and commands that each release's docs showed, run by today's code."""

import shlex
from itertools import takewhile
from pathlib import Path

import pytest
import typer.main

from streamkit.cli import build
from streamkit.testing import ScriptedServer
from tests.docs import answer, blocks, run_program

HERE = Path(__file__).parent
COMMANDS = sorted({line for path in HERE.glob("*/commands.txt") for line in path.read_text("utf-8").splitlines()})


def programs():
    """Each once. One that today's docs still show is run with them."""
    seen = set(blocks("python").values())
    for path in sorted(HERE.glob("*/programs/*.txt")):
        code = path.read_text("utf-8")
        if code not in seen:
            seen.add(code)
            yield pytest.param(path, id=f"{path.parents[1].name}/{path.stem}")


@pytest.fixture(scope="module")
def url():
    with ScriptedServer(answer).listen() as url:
        yield url


@pytest.fixture(scope="module")
def command_line():
    return typer.main.get_command(build())


# The programs leave their clients open, as short programs do.
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("path", list(programs()))
def test_each_program_still_runs(path, url, tmp_path, monkeypatch):
    if path.stem.startswith("frameworks"):
        pytest.importorskip("agents", reason="It needs the `frameworks` extra.")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("streamkit.profiles.registry._registered", [])
    run_program(path.read_text("utf-8"), path.name, url, __name__="__main__")


@pytest.mark.parametrize("line", COMMANDS)
def test_each_command_still_takes_its_flags(line, command_line):
    words = list(takewhile(lambda word: word not in (">", "|"), shlex.split(line, comments=True)))[1:]
    command = command_line
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
    assert {word for word in words if word.startswith("--")} <= flags
