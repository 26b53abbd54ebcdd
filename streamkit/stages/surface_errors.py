"""Finds the failures that look like endings."""

import re
from dataclasses import dataclass

from streamkit.errors import CUT_REMEDIES, Failure, StreamError, truncated_call
from streamkit.events import STOP_STRING, TOKEN_LIMIT, Event, Finish, Notice, ToolCall
from streamkit.pipeline.stage import Context, RoutedStage
from streamkit.request import Request

_FAILING_REASON = re.compile(
    "error|abort|fail|repetition|malformed|interrupt|insufficient|timeout|timed_out|cancel|overload|unexpected|invalid",
    re.IGNORECASE,
)
_LONGEST_PROBE = 32
# What a model writes when it is done: a special token, or the closer of a call.
_OWN_ENDING = re.compile(
    r"<[|｜][^<>]+>|<[^<>]+[|｜]>|</s>|<(?:seed:)?eos>|<end_of_turn>|<start_function_response>"
    r"|</[\w:|｜]*(?i:calls?|invoke)>|<end_function_call>|\[END_TOOL_REQUEST\]"
)


@dataclass(kw_only=True)
class SurfaceErrors(RoutedStage):
    """Turns a failing finish reason, a cut call and a step with no output into errors."""

    allow_empty: bool = False
    """Let a step with no output end well."""

    def begin(self, context: Context) -> None:
        self._handlers = {ToolCall: self._call, Finish: self._finish}
        self._last_call: ToolCall | None = None

    def _call(self, call: ToolCall) -> Event:
        self._last_call = call
        return call

    def _finish(self, finish: Finish) -> Event:
        if _FAILING_REASON.search(finish.reason):
            return Failure(_ended_by_server(finish.reason))
        # Even a call that looks whole: vLLM's Gemma parser closes cut arguments into valid JSON.
        if self._last_call and (cause := call_cut_by(finish)):
            return Failure(truncated_call(cause, self._last_call.raw, self._last_call.name))
        return finish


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


def judge_empty(request: Request, finish: Finish, *, reasoned: bool) -> Notice | Failure | None:
    """The verdict on a step with no output. It falls after the last stage, since any stage may empty a step."""
    if finish.cut_by == TOKEN_LIMIT and not request.tools and 0 < (request.max_tokens or 0) <= _LONGEST_PROBE:
        return None  # a health check, which asks only whether the server answers
    if finish.cut_by:
        cause = f"{finish.cut_by} ended the step before any answer{', during its reasoning' * reasoned}."
        remedy = CUT_REMEDIES[finish.cut_by]
    elif request.follows_tool_result:
        return Notice("empty_step", "The model said nothing after a tool result.", choice=finish.choice)
    elif reasoned:
        cause = "The step ended with reasoning but no answer."
        remedy = "Check that the server's reasoning parser suits the model, or turn thinking off."
    else:
        cause = "The step ended with no text, call or other output."
        remedy = "Check that the prompt fits the context and that the server's tool parser suits the model."
    error = StreamError(cause, kind="empty", remedy=remedy, status=422 if finish.cut_by else None)
    return Failure(error, choice=finish.choice)
