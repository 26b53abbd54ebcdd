"""The faults in a response as its reader gets it. One rule judges both sides: a plain client's and streamkit's."""

import re
from collections.abc import Iterator

from streamkit.dialects import DIALECTS
from streamkit.dialects.dialect import Unmarked
from streamkit.dialects.reasoning import BLOCKS, CLOSERS, END_TOKENS
from streamkit.drivers.replay import Outcome
from streamkit.events import Finish
from streamkit.request import Request
from streamkit.wire.chat.plain import PlainCall, PlainChoice

HIDDEN_ERROR, TEXT_CALL, BROKEN, CUT = "error or nothing in a 200", "call as text", "broken arguments", "cut call"
THINKING, REPEAT = "reasoning or tokens in the text", "repeated step"
SYMPTOMS = (HIDDEN_ERROR, TEXT_CALL, BROKEN, CUT, THINKING, REPEAT)

_MARKERS = {marker for dialect in DIALECTS if not isinstance(dialect, Unmarked) for marker in dialect.markers}
_TOKENS = {*CLOSERS, *END_TOKENS, *(opener for block in BLOCKS for opener in block.openers)}
_KNOWN = _MARKERS | _TOKENS | {closer for dialect in DIALECTS for closer in dialect.closers}
_MARKUP = re.compile(r"</?[|｜]?[A-Za-z_][\w:.|｜▁=-]{1,40}>|\[/?[A-Z][A-Z_]{3,30}\]")
_AFTER_A_COPY = re.compile(r" |\Z|(?<=[.!?…。！？])\D")


def as_plain(outcome: Outcome) -> PlainChoice:
    step = outcome.steps[0]
    calls = {call.id: PlainCall(call.name, call.raw if call.broken else call.arguments_json) for call in step.calls}
    return PlainChoice(step.text, step.reasoning, calls, step.finish_reason)


def holds_call_marker(text: str) -> bool:
    """Whether it has the opening markup of any dialect's call."""
    return any(marker in text for marker in _MARKERS if not marker[0].isalpha())


def repeats(text: str, earlier: str) -> bool:
    """Whether it opens with all of the earlier text. "Oklahoma" does not repeat "OK", nor "1.5" "1."."""
    text, earlier = " ".join(text.split()), " ".join(earlier.split())
    return bool(earlier and text.startswith(earlier) and _AFTER_A_COPY.match(text, len(earlier)))


def symptoms(request: Request, choice: PlainChoice) -> Iterator[str]:
    """Of a response that its reader took for a good one."""
    text, reason = choice.text, choice.finish_reason
    is_cut = bool(Finish(reason or "").cut_by)
    if reason in (None, "abort", "error", "repetition") or not (
        text.strip() or choice.calls or request.follows_tool_result
    ):
        yield HIDDEN_ERROR
    if holds_call_marker(text) or any(_calls_in(text, request)):
        yield TEXT_CALL
    if choice.calls and is_cut:
        yield CUT
    elif not all(call.is_valid for call in choice.calls.values()):
        yield BROKEN
    if any(token in text for token in _TOKENS):
        yield THINKING
    if repeats(text, request.previous_text):
        yield REPEAT


def unknown_markup(request: Request, text: str) -> set[str]:
    """Tags that no dialect has and nobody asked for, and tools' names that are used like calls."""
    asked_for = request.foreign_text
    tags = {tag for tag in _MARKUP.findall(text) if tag not in _KNOWN and tag not in asked_for}
    has_known_marker = any(marker in text for marker in _MARKERS)
    return tags | set(() if has_known_marker else _calls_in(text, request))


def _calls_in(text: str, request: Request) -> Iterator[str]:
    for name in request.tools:
        yield from re.findall(rf"""\S{{0,20}}{re.escape(name)}(?:[({{]|["']\s*,\s*["']\w+["']\s*:)""", text)[:1]
