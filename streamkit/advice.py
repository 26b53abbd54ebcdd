"""Advice that names an option the way its reader would set it: as an argument, a variable or a flag."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

Spellings = Mapping[str, str]
"""For each option that a way in has, how a message names it."""

PREFIX = "STREAMKIT_"

_LIMITS = ("event_size", "held_size", "depth", "calls", "idle_timeout", "second_tries", "restart_wait")
_OF_SERVERS = ("pipeline", "stage", "store", "store_days", "store_limit", "save_to", "save_limit", "save_rotate")
_LIMITS_WITH_FLAGS = ("idle_timeout", "second_tries", "restart_wait")

IN_PYTHON: Spellings = {
    **{name: f"Limits({name}=...)" for name in _LIMITS},
    **{name: f"`{name}`" for name in _OF_SERVERS},
    "stage": "`stages`",
    "prompt_opens": "SplitReasoning(prompt_opens=True)",
    "price": "Client(price=Price(...))",
    "no_dollar_limit": "Budget(dollars=None)",
}
AS_VARIABLES: Spellings = {name: PREFIX + name.upper() for name in (*_LIMITS, *_OF_SERVERS)}
IN_THE_PROXY: Spellings = {
    **AS_VARIABLES,
    **{name: "--" + name.replace("_", "-") for name in (*_LIMITS_WITH_FLAGS, *_OF_SERVERS)},
}

_spellings: ContextVar[Spellings] = ContextVar("spellings", default=IN_PYTHON)


@contextmanager
def spelling(options: Spellings) -> Iterator[None]:
    """Messages that are written in this block, and in the tasks that it starts, name only these options."""
    token = _spellings.set(options)
    try:
        yield
    finally:
        _spellings.reset(token)


def option(name: str) -> str:
    """How to name an option that the reader has just set wrongly."""
    return _spellings.get().get(name, name)


def advice(*wordings: str) -> str:
    """The first wording whose `{options}` the reader has, or else nothing."""
    for wording in wordings:
        try:
            return wording.format_map(_spellings.get())
        except KeyError:
            continue
    return ""
