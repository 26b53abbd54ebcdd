"""The options of the middleware and the proxy, as flags and variables give them."""

import logging
import pkgutil
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import msgspec

from streamkit.drivers.options import Options
from streamkit.exchange.setup import Setup
from streamkit.limits import Limits
from streamkit.pipeline.stage import Pipeline

PREFIX = "STREAMKIT_"

log = logging.getLogger("streamkit")


def announce(setup: Setup, named: Options) -> None:
    """Log what a server will do. `named` are the options that came from flags and variables."""
    log.info("streamkit %s with %r.", "only observes" if setup.only_observes else "mends", setup.pipeline)
    if not isinstance(named.get("pipeline"), Pipeline | None):
        log.warning(
            "--pipeline (STREAMKIT_PIPELINE) names a lone stage, so all the default stages are off. "
            "To add it to them, use --stage (STREAMKIT_STAGE)."
        )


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

    switches = {name: bool for name, kind in Options.__annotations__.items() if kind is bool}
    options: Options = read({"pipeline": None, "on_notice": None, "save_to": str, "save_limit": int, **switches})
    if aliases := environment.get(f"{PREFIX}ALIAS", "").split():
        options["aliases"] = dict(map(_alias, aliases))
    if names := environment.get(f"{PREFIX}STAGE", "").replace(",", " ").split():
        options["stages"] = [_parsed("stage", name, None) for name in names]
    if limits := read({field.name: field.type for field in fields(Limits)}):
        options["limits"] = Limits(**limits)
    return options


def _alias(text: str) -> tuple[str, str]:
    name, _, model = text.partition("=")
    if not (name and model):
        raise ValueError(f"An alias has the form NAME=MODEL, as in prod=Qwen/Qwen3-8B, not {text!r}.")
    return name, model


def _parsed(name: str, text: str, kind: Any) -> Any:
    try:
        return load_named(text) if kind is None else msgspec.convert(text, kind, strict=False)
    except ValueError as fault:
        wanted = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
        cause = fault if kind is None else f"{text!r} is not {wanted}"
        raise ValueError(f"{PREFIX}{name.upper()}: {cause}.") from fault
