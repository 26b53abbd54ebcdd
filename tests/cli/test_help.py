import re
import shlex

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


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_help_ends_with_examples_that_the_command_accepts(words):
    shown = CliRunner().invoke(build(words[:1]), [*words, "--help"]).stdout
    examples = re.findall(r"^   streamkit ([^>\n]+)", shown.partition(" Examples\n")[2], re.M)
    assert examples
    for example in map(shlex.split, examples):
        assert tuple(example[: len(words)]) == words
        path = max((path for path in COMMANDS if tuple(example[: len(path)]) == path), key=len)
        COMMANDS[path].make_context(path[-1], example[len(path) :])  # This raises on a wrong option.


def panels_in(*words):
    shown = CliRunner(env={"COLUMNS": "120"}).invoke(build(words), [*words, "--help"]).stdout
    panels = re.findall(r"^╭─ (.+?) ─+╮\n(.*?)^╰", shown, re.M | re.S)
    return {title: re.findall(r"^│ [ *]{0,3}([\w-]+)", rows, re.M) for title, rows in panels}


def test_the_commands_are_grouped_with_the_proxy_first():
    panels = panels_in()
    assert "Commands" not in panels
    assert list(panels.values())[1] == ["serve", "connect"]


def test_the_options_of_serve_are_grouped_with_the_upstream_first():
    ungrouped, first, *_ = panels_in("serve").values()
    assert (ungrouped, first[0]) == (["--help"], "--upstream")
