"""The `streamkit` command."""

import importlib
import logging
import sys
from collections.abc import Container
from typing import Annotated

import typer

from streamkit.cli.exits import fail
from streamkit.cli.help import Command, Group
from streamkit.extras import MissingExtra

# Each has a module here, with a function or a group of the same name. Listing them imports none of those.
COMMANDS = {
    "demo": "Replay five real faults without and with streamkit.",
    "replay": "Show a recorded response without and with streamkit.",
    "survey": "Show by model what streamkit would do to logged outputs.",
    "serve": "Run the pipeline as a proxy in front of a server.",
    "connect": "Print the settings that point a coding agent at a running proxy.",
    "chat": "Talk to a model, and see its reasoning, calls and repairs.",
    "models": "List the model profiles, and what each sets.",
    "fuzz": "Test a pipeline on damaged streams, or find out how a live model breaks.",
    "check": "Hold a live model to six contracts, without and with the pipeline.",
    "compare": "Show what changed between two reports.",
    "bench": "Measure a server's latency and throughput, directly and through streamkit.",
    "eval": "Try your own agent and cases on several models and wordings.",
    "cases": "Print saved exchanges as a set for `eval`.",
    "mcp": "Serve checks and evaluations to an MCP client, over standard input and output.",
    "auth": "Keep API keys in the system keyring.",
    "use": "Choose the model that `Client()` and the commands use when they are given none.",
    "usage": "Sum up a ledger by model.",
}


def build(runnable: Container[str] = COMMANDS) -> typer.Typer:
    """Commands that are not `runnable` are only listed in the help."""
    app = typer.Typer(cls=Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_before_any_command)
    for name, summary in COMMANDS.items():
        command = getattr(importlib.import_module(f"{__name__}.{name}"), name) if name in runnable else _only_listed
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, short_help=summary)
        else:
            app.command(name, cls=Command, short_help=summary)(command)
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
    """Clean text, valid tool calls or a clear error from any OpenAI-compatible chat stream."""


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
