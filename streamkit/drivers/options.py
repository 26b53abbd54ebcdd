"""The options of the three, from arguments or from the environment."""

import os
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, TypedDict

import msgspec

from streamkit.events import Notice
from streamkit.limits import Limits
from streamkit.pipeline.stage import StageLike

PREFIX = "STREAMKIT_"


class Options(TypedDict, total=False):
    pipeline: StageLike | None
    """By default `default_pipeline()`."""
    limits: Limits | None
    on_notice: Callable[[Notice], object] | None
    """Called with each notice. A failure comes as a notice too, with the error's kind."""
    observe_only: bool
    """Report what would have been done, and change nothing."""
    profiles: bool
    """Apply each model's default sampling and history fixes to the requests."""
    save_to: str | os.PathLike[str] | None
    """A folder in which each faulty exchange is saved for `streamkit replay`."""
    save_limit: int
    """The most bytes that the folder's recordings may take."""


def load_named(name: str) -> Any:
    """The object that `module:name` stands for."""
    if ":" not in name:
        raise ValueError(f"{name!r} must have the form module:name")
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, SyntaxError) as fault:
        raise ValueError(f"{name!r} cannot be imported: {fault}") from fault


def options_from(environment: Mapping[str, str]) -> Options:
    def read(kinds: Mapping[str, Any]) -> Any:
        given = {name: text for name in kinds if (text := environment.get(PREFIX + name.upper(), "").strip())}
        return {name: _parsed(name, text, kinds[name]) for name, text in given.items()}

    options: Options = read(
        {"pipeline": None, "on_notice": None, "observe_only": bool, "profiles": bool, "save_to": str, "save_limit": int}
    )
    if limits := read({field.name: field.type for field in fields(Limits)}):
        options["limits"] = Limits(**limits)
    return options


def _parsed(name: str, text: str, kind: Any) -> Any:
    try:
        return load_named(text) if kind is None else msgspec.convert(text, kind, strict=False)
    except ValueError as fault:
        wanted = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
        cause = fault if kind is None else f"{text!r} is not {wanted}"
        raise ValueError(f"{PREFIX}{name.upper()}: {cause}.") from fault
