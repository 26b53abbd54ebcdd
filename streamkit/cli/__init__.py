"""The `streamkit` command."""

import logging
import sys

import typer

from streamkit.cli.demo import demo
from streamkit.cli.replay import replay
from streamkit.cli.serve import serve
from streamkit.cli.terminal import fail
from streamkit.extras import MissingExtra

app = typer.Typer(
    help="Sound text, sound tool calls or a clear error from any OpenAI-compatible chat stream.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, replay, serve):
    app.command()(command)


def main() -> None:
    # The commands show their notices themselves.
    logging.getLogger("streamkit").addHandler(logging.NullHandler())
    # So that `--pipeline module:name` finds a module beside the user, as `python -m streamkit` does.
    sys.path.append("")
    try:
        app(prog_name="streamkit")
    except MissingExtra as missing:
        fail(str(missing))
