"""What a model is asked, and how its calls are judged."""

from collections.abc import Callable
from dataclasses import dataclass

from streamkit.jsontext import Json

Calls = list[dict[str, Json]]
"""Each call as its tool's name with its arguments, which is the form that BFCL's checker takes."""


class CannotRun(Exception):
    """Something that the benchmark needs is missing or has failed, so there are no figures."""


@dataclass(frozen=True, slots=True)
class Question:
    """One turn with tools."""

    messages: list[Json]
    tools: list[Json]
    accepts: Callable[[Calls], bool]
