"""The options of the middleware and the proxy, as flags and variables give them."""

import logging
import pkgutil
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import msgspec

from streamkit.advice import PREFIX, option
from streamkit.drivers.options import Options
from streamkit.exchange.setup import Setup
from streamkit.limits import Limits
from streamkit.pipeline.stage import Pipeline

log = logging.getLogger("streamkit")


def announce(setup: Setup) -> None:
    """Log what a server will do."""
    log.info("streamkit %s with %r.", "only observes" if setup.only_observes else "mends", setup.pipeline)


def load_named(name: str) -> Any:
    """The object that `module:name` stands for."""
    if ":" not in name:
        raise ValueError(f"{name!r} must have the form module:name")
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, SyntaxError) as fault:
        raise ValueError(f"{name!r} cannot be imported: {fault}") from fault


def options_from(environment: Mapping[str, str]) -> Options:
    switches = {name: bool for name, kind in Options.__annotations__.items() if kind is bool}
    others = {"pipeline": None, "on_notice": None, "save_to": str, "save_limit": int}
    options: Options = read_variables(environment, switches | others)
    if not isinstance(options.get("pipeline"), Pipeline | None):
        raise ValueError(
            f"{option('pipeline')} must name a Pipeline, which replaces all the default stages. "
            f"To add a stage to them, use {option('stage')}."
        )
    aliases = environment.get(f"{PREFIX}ALIAS", "").split()
    if aliases:
        options["aliases"] = dict(map(_alias, aliases))
    stages = _objects_named(environment, "stage")
    if stages:
        options["stages"] = stages
    remedies: list[Any] = []
    for named in _objects_named(environment, "remedy"):
        remedies += named if isinstance(named, list | tuple) else [named]
    if remedies:
        options["remedies"] = remedies
    limits = read_variables(environment, {field.name: field.type for field in fields(Limits)})
    if limits:
        options["limits"] = Limits(**limits)
    return options


def read_variables(environment: Mapping[str, str], kinds: Mapping[str, Any]) -> Any:
    """The values of those that are set. `kinds` has each one's type, or None for a `module:name`."""
    texts = {name: environment.get(PREFIX + name.upper(), "").strip() for name in kinds}
    return {name: _parsed(name, text, kinds[name]) for name, text in texts.items() if text}


def _objects_named(environment: Mapping[str, str], name: str) -> list[Any]:
    names = environment.get(PREFIX + name.upper(), "").replace(",", " ").split()
    return [_parsed(name, text, None) for text in names]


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
