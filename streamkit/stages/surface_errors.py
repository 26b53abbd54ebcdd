"""Finds the failures that look like endings."""

import re
from dataclasses import dataclass, replace
from typing import ClassVar

from streamkit.errors import CUT_REMEDIES, Failure, StreamError, truncated_call
from streamkit.events import STOP_STRING, TOKEN_LIMIT, Event, Finish, Notice, ToolCall
from streamkit.pipeline import Draft, Fault
from streamkit.pipeline.stage import Context, RoutedStage
from streamkit.request import Request

_FAILING_REASON = re.compile(
    "error|abort|fail|repetition|malformed|interrupt|insufficient|timeout|timed_out|cancel|overload|unexpected|invalid",
    re.IGNORECASE,
)
# SGLang reports this as the stop string when its sampler has given an id outside the vocabulary.
_SAMPLER_BROKE = "NaN happened"
_LONGEST_PROBE = 32
# What a model writes when it is done: a special token, or the closer of a call.
_OWN_ENDING = re.compile(
    r"<[|｜][^<>]+>|<[^<>]+[|｜]>|</s>|<(?:seed:)?eos>|<end_of_turn>|<start_function_response>"
    r"|</[\w:|｜]*(?i:calls?|invoke)>|<end_function_call>|\[END_TOOL_REQUEST\]"
)


@dataclass(kw_only=True)
class SurfaceErrors(RoutedStage):
    """Finds a failing finish reason, a cut call, a step with no output, and one that breaks its `tool_choice`."""

    allow_empty: bool = False
    """Let a step with no output end well."""
    reviews_last: ClassVar[bool] = True  # Any later stage may still find a call, or empty the step.

    def begin(self, context: Context) -> None:
        self._handlers = {ToolCall: self._call, Finish: self._finish}
        self._last_call: ToolCall | None = None

    def _call(self, call: ToolCall) -> Event:
        self._last_call = call
        return call

    def _finish(self, finish: Finish) -> Event:
        if _FAILING_REASON.search(finish.reason):
            return Failure(_ended_by_server(finish.reason))
        if finish.stop_string == _SAMPLER_BROKE:
            return Failure(_ended_by_server(_SAMPLER_BROKE))
        # Even a call that looks whole is refused, since vLLM's Gemma parser closes cut arguments into valid JSON.
        cause = call_cut_by(finish)
        if self._last_call and cause:
            return Failure(truncated_call(cause, self._last_call.raw, self._last_call.name))
        return finish

    def review(self, draft: Draft) -> Draft:
        if not draft.has_output:
            return draft if self.allow_empty else _judged_empty(draft)
        if breach := _breach_of_tool_choice(draft):
            return _with_fault(draft, breach)
        if _announces_a_missing_call(draft):
            return _with_fault(draft, Fault("The server announced tool calls but sent none.", kind="missing_call"))
        return draft


def call_cut_by(finish: Finish) -> str:
    """Like `Finish.cut_by`, for a step with a call: a stop string ends text as was asked, but may lie in a value."""
    may_be_in_value = finish.stop_string and not _OWN_ENDING.fullmatch(finish.stop_string.strip())
    return finish.cut_by or (STOP_STRING if may_be_in_value else "")


def _ended_by_server(reason: str) -> StreamError:
    return StreamError(
        f"The server ended the response with the finish reason {reason[:100]!r}.",
        kind="upstream",
        remedy="Retry the request; if it recurs, look in the server's log.",
        original=reason,
    )


def _with_fault(draft: Draft, fault: Fault) -> Draft:
    """An earlier stage knows better what to tell the model, so its fault only gains the error."""
    if draft.fault:
        fault = replace(draft.fault, error=fault.error)
    return draft.replace(fault=fault)


def _judged_empty(draft: Draft) -> Draft:
    request, cut_by = draft.request, draft.finish.cut_by
    if cut_by == TOKEN_LIMIT and _is_health_check(request):
        return draft
    if request.follows_tool_result and request.tool_choice != "required" and not cut_by:
        # Some models have nothing to add to a result, so this is worth a second try but is no error.
        notice = Notice("empty_step", "The model said nothing after a tool result. If it should, say so in the prompt.")
        return _with_fault(draft.with_notice(notice), Fault("The step ended with no output.", kind="empty"))
    return _with_fault(draft, Fault.of(_empty(cut_by, has_reasoned=draft.has_reasoned)))


def _is_health_check(request: Request) -> bool:
    """Such a request asks only whether the server answers."""
    return not request.tools and 0 < (request.max_tokens or 0) <= _LONGEST_PROBE


def _empty(cut_by: str, *, has_reasoned: bool) -> StreamError:
    if cut_by:
        when = ", during its reasoning" if has_reasoned else ""
        cause = f"{cut_by} ended the step before any answer{when}."
        return StreamError(cause, kind="empty", remedy=CUT_REMEDIES[cut_by], status=422)
    if has_reasoned:
        remedy = "Check that the server's reasoning parser suits the model, or turn thinking off."
        return StreamError("The step ended with reasoning but no answer.", kind="empty", remedy=remedy)
    remedy = "Check that the prompt fits the context and that the server's tool parser suits the model."
    return StreamError("The step ended with no text, call or other output.", kind="empty", remedy=remedy)


def _breach_of_tool_choice(draft: Draft) -> Fault | None:
    request = draft.request
    if draft.calls and request.tool_choice == "none":
        cause = "The model made a call although tool_choice is none."
        return _tool_choice_fault(cause, message="No tool may be called now. Answer in words.")
    chosen = request.chosen_tools
    if chosen and any(call.name not in chosen for call in draft.calls):
        return _tool_choice_fault("The model called another tool than tool_choice asks for.")
    if request.tool_choice == "required" and _could_have_called(draft):
        return _tool_choice_fault("The step lacks the call that tool_choice asks for.")
    return None


def _tool_choice_fault(cause: str, message: str = "") -> Fault:
    remedy = "Use a server that enforces tool_choice, or ask for the same in the prompt."
    return Fault(cause, message, error=StreamError(cause, kind="tool_choice", remedy=remedy), kind="tool_choice")


def _announces_a_missing_call(draft: Draft) -> bool:
    return draft.finish.reason == "tool_calls" and _could_have_called(draft)


def _could_have_called(draft: Draft) -> bool:
    """Whether the step has no call, and shows no reason for that, such as a limit or a refusal."""
    has_reason = draft.finish.cut_by or draft.was_ended_by_stage or "refusal" in draft.other_output
    return draft.request.allows_calls and not (draft.calls or has_reason)
