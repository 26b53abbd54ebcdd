"""The `streamkit` command."""

import importlib
import logging
import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from streamkit.cli.exits import fail
from streamkit.cli.help import Command, Group
from streamkit.extras import MissingExtra

# Each has a module here, with a function or a group of the same name.
COMMANDS = (
    "demo",
    "replay",
    "survey",
    "serve",
    "connect",
    "chat",
    "models",
    "fuzz",
    "check",
    "compare",
    "bench",
    "eval",
    "cases",
    "mcp",
    "auth",
    "use",
    "usage",
)


def build(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(cls=Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_before_any_command)
    for name in commands:
        command = getattr(importlib.import_module(f"{__name__}.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(cls=Command)(command)
    return app


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version  # here, or every command would wait for it

        print("streamkit", version("streamkit"))
        raise typer.Exit


def _before_any_command(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Clean text, valid tool calls or a clear error from any OpenAI-compatible chat stream."""


def main() -> None:
    # The commands show their notices themselves.
    logging.getLogger("streamkit").addHandler(logging.NullHandler())
    # So that `module:name` finds a module beside the user, as it does under `python -m streamkit`.
    sys.path.append("")
    try:
        # Only the chosen command is imported: the others would cost the proxy memory, and all of them time.
        build([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)(prog_name="streamkit")
    except MissingExtra as missing:
        fail(str(missing))
