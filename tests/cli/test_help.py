import re

import pytest
import typer
from typer.testing import CliRunner

from streamkit.cli import build


def commands(command, words=()):
    yield words, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, (*words, name))


COMMANDS = dict(commands(typer.main.get_command(build())))


@pytest.mark.parametrize(("words", "command"), COMMANDS.items(), ids=list(map(" ".join, COMMANDS)))
def test_help_shows_no_python_type_and_only_a_number_is_called_n(words, command):
    shown = CliRunner(env={"COLUMNS": "200"}).invoke(build(words[:1] or ["demo"]), [*words, "--help"]).stdout
    assert "Usage:" in shown
    assert re.findall(r"<[a-z][^<>=]*>", shown) == []
    kinds = getattr(command.callback, "__annotations__", {})
    numbers = {name for name, kind in kinds.items() if re.search(r"\b(int|float)\b", str(kind))}
    unnamed = {p.name for p in command.params if p.param_type_name == "option" and not (p.is_flag or p.metavar)}
    assert unnamed <= numbers, "give these options a metavar"
