"""Decides every further request, for every way in and for `Client`.

`TABLE` is asked twice about each try, and a name with no row gets no further request.

1. When a response has failed, by the name that `mishap_of` gives that. A row that is a function may then give a
   `Resend`, with which the same try goes on.
2. When the stages have reviewed the step, by the kind of its fault. A row that is an `AskAgain` may then give a
   `NewTry`, which is the step's second try.

`Tally` counts all that was sent, and names the limit of each kind of move.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from streamkit.advice import advice
from streamkit.errors import Refusal, StreamError
from streamkit.events import TOKEN_LIMIT
from streamkit.exchange.attempt import Attempt
from streamkit.exchange.continuing import CONTINUING_SERVERS, Seam, continuation_of
from streamkit.exchange.gate import Gate
from streamkit.exchange.pauses import pause_after, pause_for_restart
from streamkit.exchange.server import ServerFacts
from streamkit.exchange.setup import Setup
from streamkit.fitting import Fit, fit_for, is_final
from streamkit.pipeline import Fault
from streamkit.request import Request
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.failures import could_not_connect

MOST_CONTINUATIONS = 3
MOST_REMEDIES = 16
_RETRY_AFTER = "10"


@dataclass(frozen=True, slots=True)
class Resend:
    """The same try goes on with this request, since the model has not yet given a step to judge."""

    request: Request
    delay: float = 0
    seam: Seam | None = None


@dataclass(frozen=True, slots=True)
class NewTry:
    """The step is generated again, with the next seed and perhaps with a message for the model."""

    fault: Fault
    message: str = ""


@dataclass(slots=True)
class Tally:
    """The one count of what a client's request has cost beyond its first trip."""

    second_tries: int = 0
    """At most `Limits.second_tries`, which is 1 by default."""
    continuations: int = 0
    """At most `MOST_CONTINUATIONS`."""
    retries: int = 0
    """At most `Setup.retries`, which is 2 for `Client` and 0 for every other way in."""
    pauses: int = 0
    """In one outage, as many as fit into `Limits.restart_wait`, which is 120 s by default."""
    fits: list[Fit] = field(default_factory=list)
    """Each at most once, and at most `MOST_REMEDIES` in all."""
    has_dropped_token_ids: bool = False
    """This can happen once."""


@dataclass(slots=True)
class Case:
    """What a row may look at."""

    setup: Setup
    server: ServerFacts
    gate: Gate
    envelope: Envelope
    patience: float
    """Seconds for which the caller will wait for a restart."""
    tally: Tally = field(default_factory=Tally)
    attempt: Attempt = field(init=False)
    """The latest try."""
    last_move: Resend = field(init=False)
    """What was last sent for it, before it was fitted to the server."""
    errors: list[StreamError] = field(default_factory=list)
    """How each of its responses has failed."""
    waits_since: float | None = None
    """When the outage that it is waiting out began."""

    @property
    def client_has_had_nothing(self) -> bool:
        """Not even headers. It can then still be given a real status, and its own SDK can still retry."""
        return not self.gate.output.has_begun

    @property
    def has_answered(self) -> bool:
        """Whether answer text has been let out for the client. Reasoning does not count."""
        return self.gate.said.has_output

    def begin(self, attempt: Attempt) -> None:
        self.attempt, self.errors, self.waits_since = attempt, [], None


# Rows for a response that did not arrive


def _wait_for_restart(case: Case) -> Resend | None:
    """A server that has answered before is probably restarting. An address that never has is probably wrong."""
    tally, now = case.tally, time.monotonic()
    if not (case.server.has_answered and case.patience):
        return _retry_as_an_sdk_would(case)
    if case.waits_since is None:
        case.waits_since = now
    waited = now - case.waits_since
    delay = min(pause_for_restart(tally.pauses), case.patience - waited)
    if delay <= 0 or not case.server.may_wait(delay, has_waited=waited > 0):
        case.errors.append(_unreachable(waited))
        return None
    tally.pauses += 1
    return Resend(case.last_move.request, delay, case.last_move.seam)


def _retry_as_an_sdk_would(case: Case) -> Resend | None:
    """Only `Client` has retries. The other ways in hand the status and `Retry-After` to the SDK above them."""
    delay = pause_after(case.errors[-1], case.tally.retries)
    if delay is None or case.tally.retries >= case.setup.retries:
        return None
    case.tally.retries += 1
    return Resend(case.last_move.request, delay, case.last_move.seam)


def _leave_out_token_ids(case: Case) -> Resend:
    request = case.last_move.request
    case.tally.has_dropped_token_ids = True
    own_options = request.as_given.body.get("stream_options")
    return Resend(request.replace(return_token_ids=None, stream_options=own_options), seam=case.last_move.seam)


def _fit_to_server(case: Case) -> Resend | None:
    """A refusal with a known remedy gets it. The remedies in the tally are applied to whatever is sent."""
    fit = fit_for(case.errors[-1], case.attempt.send.request, case.tally.fits, case.setup.remedies)
    if fit is None or len(case.tally.fits) >= MOST_REMEDIES:
        return _retry_as_an_sdk_would(case)
    case.tally.fits.append(fit)
    return Resend(case.last_move.request, seam=case.last_move.seam)


def _continue_answer(case: Case) -> Resend | None:
    attempt, software = case.attempt, case.envelope.software
    owner = case.server.owner(attempt.request.model)
    # A gateway that lists the model as its own may drop the fields that ask for a continuation.
    can_continue = (owner or software) in CONTINUING_SERVERS
    written = attempt.written
    if not (can_continue and written) or case.tally.continuations >= MOST_CONTINUATIONS:
        return None
    request = continuation_of(attempt.request, written)
    if request is None:
        return None
    case.tally.continuations += 1
    return Resend(request, seam=Seam(written, may_echo="llamacpp" in (owner, software)))


# Rows for a step with a fault


@dataclass(frozen=True, slots=True)
class AskAgain:
    """Gives the step its second try. The model is told the fault's own message, or else `tell`, or else nothing."""

    tell: str = ""
    only_if: Callable[[Case], bool] = lambda case: True

    def new_try(self, case: Case) -> NewTry | None:
        fault = case.attempt.draft.fault
        if fault is None or not case.attempt.request.has_one_choice or not self.only_if(case):
            return None
        if case.tally.second_tries >= case.setup.limits.second_tries:
            return None
        return NewTry(fault, fault.message or self.tell)


def _stopped_by_itself(case: Case) -> bool:
    """The same request would only run into the same limit or filter."""
    finish = case.attempt.draft.finish
    return not (finish.cut_by or finish.at_token_limit)


def _came_out_empty(case: Case) -> bool:
    return _stopped_by_itself(case) and not case.attempt.was_ended_by_stage


def _hit_the_token_limit(case: Case) -> bool:
    """A filter or a stop string would cut the next call too, however short."""
    finish = case.attempt.draft.finish
    return finish.cut_by == TOKEN_LIMIT or (finish.at_token_limit and not finish.cut_by)


def _has_too_many_calls(case: Case) -> bool:
    return len(case.attempt.draft.calls) >= case.setup.limits.calls


def _is_free_text(case: Case) -> bool:
    """A second structured answer, joined to the first, would be no answer at all."""
    return case.attempt.request.answer_schema is None


def _only_we_can_retry(case: Case) -> bool:
    """Until something has left, the client's own SDK retries. Once text has, only a lost call is worth a try."""
    attempt = case.attempt
    if attempt.error is None or attempt.error.status < 500 or not attempt.request.is_streamed:
        return False
    if case.has_answered and not attempt.has_begun_a_call:
        return False
    if case.client_has_had_nothing:
        # `Client` has no SDK above it. It gets this try for a failure that its own retries have not met.
        return case.setup.retries > 0 and not case.tally.retries
    return True


_CUT_CALL = (
    "Your last response reached the token limit before its tool calls were complete, so none of them was run. "
    "Make each call once, and keep it short. Split long content over several steps."
)
_LOOPING_CALLS = (
    "Your last response made the same tool calls many times over, so none of them was run. "
    "If every copy is really needed, make exactly the same calls again. Otherwise make each call once."
)
_LOOPING_ANSWER = (
    "Your last response said the same thing over and over until it was cut off. "
    "Go on from there without repeating yourself. If you meant to call a tool, call it now."
)

TABLE: dict[str, Callable[[Case], Resend | None] | AskAgain] = {
    # The response did not arrive whole. These names come from `mishap_of`.
    "no_connection": _wait_for_restart,
    "overloaded": _retry_as_an_sdk_would,
    "token_ids_refused": _leave_out_token_ids,
    "refused": _fit_to_server,
    "no_answer": _retry_as_an_sdk_would,
    "broke_off": _continue_answer,
    # The step has a fault. Each name is a `Fault.kind`, which for a plain error is the error's own kind. The kinds with
    # no row are http (any status but 2xx, whatever the body), malformed (a 200 that is no chat completion), stalled,
    # invalid_arguments, changed_call, request, and those of users' stages.
    "upstream": AskAgain(only_if=_only_we_can_retry),  # The server reported a failure inside a 200.
    "incomplete": AskAgain(only_if=_only_we_can_retry),  # The connection was lost.
    "empty": AskAgain(only_if=_came_out_empty),
    "loop": AskAgain(),  # The reasoning looped.
    "missing_call": AskAgain(only_if=_stopped_by_itself),  # The server announced calls and sent none.
    "tool_choice": AskAgain(only_if=_stopped_by_itself),
    "broken_arguments": AskAgain(),  # They are no JSON, and repair would have to guess.
    "truncated_call": AskAgain(_CUT_CALL, only_if=_hit_the_token_limit),
    "looping_calls": AskAgain(_LOOPING_CALLS),
    "limit": AskAgain(_LOOPING_CALLS, only_if=_has_too_many_calls),
    "looping_answer": AskAgain(_LOOPING_ANSWER, only_if=_is_free_text),
    # A stage objects in its own words, as to markup that is no good call, or as a user's stage does.
    "objection": AskAgain(only_if=_stopped_by_itself),
}


def resend_after(case: Case, error: StreamError) -> Resend | None:
    """The next request of a try whose response has failed. Without one, `error_that_stands` is the try's error."""
    case.errors.append(error)
    mishap = mishap_of(case, error)
    if mishap != "no_connection":
        case.waits_since = None
    row = TABLE.get(mishap)
    if row is None or isinstance(row, AskAgain) or not case.setup.may_send:
        return None
    return row(case)


def new_try_after(case: Case) -> NewTry | None:
    """The second try that the latest try's fault calls for."""
    fault = case.attempt.draft.fault
    if fault is None or is_overload(fault.error):
        return None
    if case.attempt.error_is_reported and fault.kind not in ("upstream", "incomplete"):
        return None  # It comes from another streamkit in front, which has had its own second try.
    row = TABLE.get(fault.kind)
    return row.new_try(case) if isinstance(row, AskAgain) else None


def mishap_of(case: Case, error: StreamError) -> str:
    """What has happened to a response that failed. Where none of these names fits, it is the error's own kind."""
    attempt = case.attempt
    is_loading = isinstance(error, Refusal) and error.status == 503 and "retry-after" not in error.headers
    if could_not_connect(error) or (is_loading and case.waits_since):  # llama.cpp listens before it has loaded.
        return "no_connection"
    if error.kind not in ("http", "upstream", "incomplete", "stalled"):
        return error.kind
    if is_overload(error):
        return "overloaded" if isinstance(error, Refusal) or attempt.is_blank else error.kind
    if _may_be_for_token_ids(attempt.send.request, error):
        return "token_ids_refused"
    if isinstance(error, Refusal) or (attempt.is_blank and error.kind == "upstream"):
        return "refused"
    if attempt.is_blank:
        return "no_answer"
    return "broke_off" if _broke_off_in_text(case, error) else error.kind


def _may_be_for_token_ids(sent: Request, error: StreamError) -> bool:
    """A gateway refuses the field by name, or with 403 a body that no longer fits the client's signature."""
    if not (isinstance(error, Refusal) and sent.hides_token_ids):
        return False
    return error.status == 403 or (error.status in (400, 422) and "token_ids" in error.original)


def _broke_off_in_text(case: Case, error: StreamError) -> bool:
    attempt = case.attempt
    server_died = error.kind != "stalled" and error.status >= 500
    is_one_stream = attempt.request.is_streamed and attempt.request.has_one_choice
    has_words = bool((attempt.written or "").strip())
    has_gone_further = attempt.has_begun_a_call or attempt.has_finish_reason or case.gate.has_open_calls
    return server_died and is_one_stream and has_words and not has_gone_further


def is_overload(error: StreamError | None) -> bool:
    """Such an error reaches the client whichever try it answers, so that the client can wait before it sends again."""
    if error is None:
        return False
    return error.status == 429 or error.kind == "unreachable" or (isinstance(error, Refusal) and error.status == 503)


def error_that_stands(case: Case) -> StreamError:
    """Which of a try's errors the client gets, when there is nothing more to send."""
    last = case.errors[-1]
    if case.last_move.seam:
        # The client must hear that its answer broke off, and not what became of a request that it never made.
        return next(error for error in case.errors if not (isinstance(error, Refusal) or could_not_connect(error)))
    if case.tally.fits and case.attempt.is_blank and not (is_overload(last) or is_final(last)):
        # No remedy has helped, and only the first refusal is about the client's own request.
        refusals = (error for error in case.errors if error.kind in ("http", "upstream") and not is_overload(error))
        return next(refusals, last)
    return last


def _unreachable(waited: float) -> StreamError:
    if waited:
        cause = f"The server has refused connections for {waited:.0f} s."
    else:
        cause = "The server refuses connections, and too many requests are already waiting for it."
    remedy = "Check that it is starting, and retry later."
    if waited:
        remedy += advice(" If it needs longer to start, raise {restart_wait}.")
    error = StreamError(cause, kind="unreachable", remedy=remedy)
    error.headers = {"retry-after": _RETRY_AFTER}
    return error
