"""The `streamkit` command."""

import importlib
import logging
import sys
from collections.abc import Container
from typing import Annotated

import typer

from streamkit.cli.catalogue import GROUPS
from streamkit.cli.exits import fail
from streamkit.cli.help import Command, Group
from streamkit.extras import MissingExtra

COMMANDS = [name for commands in GROUPS.values() for name in commands]


def build(runnable: Container[str] = COMMANDS) -> typer.Typer:
    """Commands that are not `runnable` are only listed in the help."""
    app = typer.Typer(cls=Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_before_any_command)
    for group, summaries in GROUPS.items():
        for name, summary in summaries.items():
            command = getattr(importlib.import_module(f"{__name__}.{name}"), name) if name in runnable else _only_listed
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, short_help=summary, rich_help_panel=group)
            else:
                app.command(name, cls=Command, short_help=summary, rich_help_panel=group)(command)
    return app


def _only_listed() -> None:
    raise AssertionError("A command was run that had not been imported.")


def _print_version() -> None:
    from importlib.metadata import version  # here, or every command would wait for it

    print("streamkit", version("streamkit"))


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        _print_version()
        raise typer.Exit


def _before_any_command(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Mends what open models get wrong behind an OpenAI-compatible API: lost tool calls, broken JSON, hidden errors."""


def main() -> None:
    if sys.argv[1:] == ["--version"]:  # To read any flag, typer would load pydantic.
        _print_version()
        return
    # The commands show their notices themselves.
    logging.getLogger("streamkit").addHandler(logging.NullHandler())
    # So that `module:name` finds a module beside the user, as it does under `python -m streamkit`.
    sys.path.append("")
    try:
        # Only the chosen command is imported: the others would cost the proxy memory, and all of them time.
        words = [word for word in sys.argv[1:] if not word.startswith("-")]
        build(words[:1])(prog_name="streamkit")
    except MissingExtra as missing:
        fail(str(missing))
