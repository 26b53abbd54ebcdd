"""A limit on the answer that does not fit the context, told apart from a prompt that does not."""

import re

from streamkit.errors import StreamError
from streamkit.fitting.refusal import message_of
from streamkit.fitting.remedy import Learnt
from streamkit.request import Request

_FIELDS = ("max_tokens", "max_completion_tokens")
_CONTEXT = re.compile(r"context length (?:is|of) (\d{1,12})")
# vLLM's "at least" is only a lower bound, so a prompt that passes here may still be refused with no limit.
_PROMPT = re.compile(r"\b(\d{1,12}) (?:(?:tokens )?in the messages|input tokens|tokens from the input)")
# The prompt's size may be given in several parts, so this says more where it is there.
_TOTAL_AND_LIMIT = re.compile(
    r"requested (?:about )?(\d{1,12}) tokens \([^()]{0,200}?\b(\d{1,12}) (?:in|for) the (?:completion|output)\)"
)
_TOO_LONG = re.compile(
    r"even without any output tokens|requested 0 output tokens|However, your prompt contains"
    r"|is longer than the model's context length|exceeds the available context size"
)


def is_final(error: StreamError) -> bool:
    """Whether the prompt alone is too long. Agents compact when they see this, so it replaces an earlier refusal."""
    return _is_prompt_too_long(message_of(error))


def _is_prompt_too_long(message: str) -> bool:
    if _TOO_LONG.search(message):
        return True
    context = _CONTEXT.search(message)
    return bool(context and _size_of_prompt(message) >= int(context[1]))


def _size_of_prompt(message: str) -> int:
    """0 if the message does not say."""
    if sizes := _TOTAL_AND_LIMIT.search(message):
        return int(sizes[1]) - int(sizes[2])
    prompt = _PROMPT.search(message)
    return int(prompt[1]) if prompt else 0


def unless_prompt_is_too_long(message: str, _: Request) -> Learnt | None:
    return None if _is_prompt_too_long(message) else {}


def without_limit(request: Request) -> Request:
    """The server then uses the room that is left, which is less than the limit was."""
    return without_limit_above(request, context="0")


def without_limit_above(request: Request, context: str) -> Request:
    limits = {field: request.body.get(field) for field in _FIELDS}
    too_large = [field for field, limit in limits.items() if isinstance(limit, int) and limit > int(context)]
    return request.replace(**dict.fromkeys(too_large))
