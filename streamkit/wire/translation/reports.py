"""What a server's usage and errors say, whichever server wrote them."""

import re

from streamkit.errors import StreamError
from streamkit.events import Usage
from streamkit.jsontext import as_dict, load_object
from streamkit.wire.failures import reported

_OVERFLOW_CODES = ("context_length_exceeded", "exceed_context_size_error")
_OVERFLOW_WORDS = re.compile(
    r"maximum (context|model|prompt) length"
    r"|(exceeds|(longer|greater) than) the (available |model's )?context"
    r"|context (length of only|size has been exceeded)"
    r"|(prompt|input) (is )?too long",
    re.IGNORECASE,
)
# Further on, a validation error may quote the request.
_OWN_WORDS = 250


def is_overflow(error: StreamError) -> bool:
    """Whether the prompt does not fit the model. Agents shorten their history when they are told so."""
    if error.kind not in ("http", "upstream"):
        return False
    report = as_dict(reported(load_object(error.original)))
    is_named = report.get("code") in _OVERFLOW_CODES or report.get("type") in _OVERFLOW_CODES
    return is_named or bool(_OVERFLOW_WORDS.search(str(error)[:_OWN_WORDS]))


def cached_tokens(usage: Usage) -> int:
    """How many of the prompt's tokens came from the server's cache."""
    return min(_detail(usage, "prompt_tokens_details", "cached_tokens", "prompt_cache_hit_tokens"), usage.prompt_tokens)


def reasoning_tokens(usage: Usage) -> int:
    """How many of the completion's tokens were reasoning."""
    return _detail(usage, "completion_tokens_details", "reasoning_tokens", "reasoning_tokens")


def _detail(usage: Usage, group: str, name: str, flat_name: str) -> int:
    """DeepSeek and SGLang each put one of these counts beside the totals."""
    count = as_dict(usage.extra.get(group)).get(name) or usage.extra.get(flat_name)
    return count if isinstance(count, int) else 0
