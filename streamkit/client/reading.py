"""A typed value from a model's answer."""

import re
from contextlib import suppress
from typing import TypeVar

from streamkit.arguments.cursor import TooDeep
from streamkit.arguments.repair import repair
from streamkit.client.types import value_of
from streamkit.errors import CUT_REMEDIES, StreamError
from streamkit.events import Finish, Step
from streamkit.jsontext import dump
from streamkit.profiles import Profile

T = TypeVar("T")

_OPENING = re.compile(r"[{\[]")


def read_answer(kind: type[T], step: Step, profile: Profile) -> T:
    """Raises `ValueError` with words that a model can act on, or `StreamError` where asking again would not help."""
    if cut_by := Finish(step.finish_reason or "").cut_by:
        raise invalid_output(step, f"{cut_by} ended the answer.", CUT_REMEDIES[cut_by], 422)
    try:
        text = profile.read_structured(step.text)
        with suppress(ValueError):
            return value_of(kind, text)
        text = _after_preamble(text)
        repaired = repair(text, None) if text.strip() else None
        return value_of(kind, dump(repaired) if isinstance(repaired, dict) else text)
    except (RecursionError, TooDeep) as fault:
        raise ValueError("The JSON is nested too deeply.") from fault


def invalid_output(step: Step, cause: str, remedy: str, status: int = 502) -> StreamError:
    """The error for an answer that arrived whole and cannot be used."""
    error = StreamError(cause, kind="invalid_output", remedy=remedy, status=status, original=step.text)
    error.partial = step
    return error


def _after_preamble(text: str) -> str:
    """All from the first bracket on, so that a second value makes it invalid and none is ever chosen.

    A bracket in mid-sentence, as in "see [1]", begins no answer. Nor does one after a key, whose object has lost its
    opening brace.
    """
    if not (opening := _OPENING.search(text)):
        return text
    preamble, answer = text[: opening.start()].rstrip(" \t"), text[opening.start() :]
    if not preamble.endswith(("\n", ":")) or preamble.rstrip().endswith(('":', "':")):
        return text
    return answer.rstrip().removesuffix("```") if "```" in preamble else answer
