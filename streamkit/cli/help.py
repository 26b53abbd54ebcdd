"""What all commands share: their help shows no Python types, and their messages advise only their own flags."""

from functools import partial
from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption


def _value_of(parameter: Any, ctx: object) -> str:
    """For a parameter with no `metavar`: a switch or an argument needs none, and an option takes a number."""
    return "N" if isinstance(parameter, TyperOption) and not parameter.is_flag else ""


class _WithoutTypes:
    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            parameter.display_type = partial(_value_of, parameter)  # typer has no setting for this
        return parameters


class Command(_WithoutTypes, TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        from streamkit.advice import spelling  # here, so that --help imports nothing of the library

        flags = {str(each.name): each.opts[0] for each in self.params if isinstance(each, TyperOption)}
        with spelling(flags):
            return super().invoke(ctx)


class Group(_WithoutTypes, TyperGroup):
    pass
