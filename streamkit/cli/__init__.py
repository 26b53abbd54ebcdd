"""The `streamkit` command."""

import typer

from streamkit.cli.demo import demo
from streamkit.cli.replay import replay

app = typer.Typer(
    help="Sound text, sound tool calls or a clear error from any OpenAI-compatible chat stream.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, replay):
    app.command()(command)


def main() -> None:
    app(prog_name="streamkit")
