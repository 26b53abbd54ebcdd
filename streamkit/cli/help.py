"""What all commands share: help with examples and no Python types, and advice that names only their own flags."""

from functools import partial
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from streamkit.cli.catalogue import EXAMPLES


def _value_of(parameter: Any, ctx: object) -> str:
    """For a parameter with no `metavar`: a switch or an argument needs none, and an option takes a number."""
    return "N" if isinstance(parameter, TyperOption) and not parameter.is_flag else ""


def _name_of(ctx: Any) -> str:
    """As in `EXAMPLES`."""
    if ctx.parent is None:
        return "streamkit"
    return f"{_name_of(ctx.parent)} {ctx.info_name}".removeprefix("streamkit ")


class _Helpful:
    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            parameter.display_type = partial(_value_of, parameter)  # typer has no setting for this
        return parameters

    def format_help(self, ctx: Any, formatter: Any) -> None:
        super().format_help(ctx, formatter)  # type: ignore[misc]
        # Not as an epilog, whose lines typer would fold, so that they could not be copied.
        typer.secho("\n Examples", bold=True)
        for purpose, words in EXAMPLES[_name_of(ctx)].items():
            typer.secho(f"\n   # {purpose}", dim=True)
            typer.secho(f"   streamkit {words}", fg="cyan")


class Command(_Helpful, TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        from streamkit.advice import spelling  # here, so that --help imports nothing of the library

        flags = {str(each.name): each.opts[0] for each in self.params if isinstance(each, TyperOption)}
        with spelling(flags):
            return super().invoke(ctx)


class Group(_Helpful, TyperGroup):
    pass
