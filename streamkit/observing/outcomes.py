"""How a response ended, in one word. Metrics, traces, headers and `survey` all mean the same by it."""

from collections.abc import Iterable
from typing import Literal

from streamkit.errors import Refusal, StreamError

Verdict = Literal["clean", "mended", "failed", "refused", "abandoned"]

MENDS = frozenset(
    {"text_call", "imagined_call", "duplicate_call", "missing_call", "call_id", "tool_name"}
    | {"repaired_arguments", "regenerated_arguments", "converted_arguments", "kept_backslashes", "second_try"}
    | {"reasoning_in_text", "control_token", "imagined_turn", "repeated_text", "cut_loop"}
    | {"fenced_answer", "answer_in_reasoning", "swallowed_call", "withdrawn_call", "damaged_call", "raw_text"}
    | {"fitted_request", "waited", "continued", "repeated_call"}
)
"""The kinds of notice that change a response. The others tell of what was left alone, or of the request."""

ROUTINE = frozenset({"history"})
"""Some models need this for nearly every request, so it is no warning, and no reason to save an exchange."""


def verdict_on(kinds: Iterable[str], error: StreamError | None) -> Verdict:
    """For a response that was read to its end, with these kinds of notice."""
    if error:
        return "refused" if isinstance(error, Refusal) or error.kind == "request" else "failed"
    return "clean" if MENDS.isdisjoint(kinds) else "mended"
