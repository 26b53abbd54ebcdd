"""A typed value from a model's answer."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

from streamkit.arguments.backslashes import reread
from streamkit.arguments.cursor import TooDeep
from streamkit.arguments.repair import repair
from streamkit.client.types import value_of
from streamkit.errors import CUT_REMEDIES, StreamError
from streamkit.events import Finish, Step
from streamkit.jsontext import Json, dump
from streamkit.markdown import code_in, unfenced
from streamkit.profiles import Profile

T = TypeVar("T")

_OPENING = re.compile(r"[{\[]")
_LEADS_IN = re.compile(
    r"(\n|[:\uff1a][*_]*|\A\s*(sure|certainly|of course|ok|okay|here you go|here it is|好的)[!.,！。\uff0c])\Z",
    re.IGNORECASE,
)
# Generous, since a value that is passed over costs one more request, and an example taken for the answer is wrong.
_DOUBT = re.compile(
    r"\b(no|not|cannot|unable|without|sorry|unfortunately|if|would|could|might|such as|like|for instance|examples?"
    r"|sample|template|placeholder|hypothetical)\b|n['’]t\b|\be\.g\.|[例不]|无法|没有|抱歉|比如",
    re.IGNORECASE,
)
_FAREWELL = re.compile(
    r"(\s*((I )?hope (that|this|it) helps|let me know if you (need anything else|have any (\w+ )?questions))[.!]?)*",
    re.IGNORECASE,
)


def read_answer(kind: type[T], step: Step, profile: Profile, messages: Sequence[Json] = ()) -> T:
    """Raises `ValueError` with words that a model can act on, or `StreamError` where asking again would not help."""
    if cut_by := Finish(step.finish_reason or "").cut_by:
        raise invalid_output(step, f"{cut_by} ended the answer.", CUT_REMEDIES[cut_by], 422)
    try:
        text = profile.read_structured(step.text)
        if with_backslashes := reread(text, messages):
            text = with_backslashes.text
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
    opening brace, or one after words that refuse or suppose. Words after it may take it back, so only a farewell
    may follow its fence.
    """
    if not (opening := _OPENING.search(text)):
        return text
    preamble, answer = text[: opening.start()].rstrip(" \t"), text[opening.start() :]
    if not _LEADS_IN.search(preamble) or _DOUBT.search(preamble) or preamble.rstrip().endswith(('":', "':")):
        return text
    for start, end in code_in(text):
        if end is not None and start < opening.start() < end and _FAREWELL.fullmatch(text[end:].rstrip()):
            return unfenced(text[start:end])
    return answer
