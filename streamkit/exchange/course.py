"""The upstream requests that one client request takes, in order. `retry` decides on each further one."""

import logging
from collections.abc import Generator
from typing import TypeVar

from streamkit.errors import Failure, Refusal, StreamError
from streamkit.events import Event, Finish, Notice, ToolCall, Usage
from streamkit.exchange import retry, second_tries
from streamkit.exchange.attempt import ENDING, Attempt
from streamkit.exchange.gate import Gate
from streamkit.exchange.raw_text import fetch_raw_text
from streamkit.exchange.retry import Case, NewTry, Resend
from streamkit.exchange.sends import SECONDS_FOR_A_FETCH, Fetch, Send
from streamkit.exchange.server import ServerFacts
from streamkit.exchange.setup import Setup
from streamkit.exchange.usage import Meter
from streamkit.fitting import Fit, fitted
from streamkit.pipeline import Context
from streamkit.pipeline.preparing import prepared
from streamkit.profiles import Profile
from streamkit.request import Request
from streamkit.stages.apply_profile import ApplyProfile
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.failures import could_not_connect

T = TypeVar("T")
Legs = Generator[Attempt | Fetch | list[Event], None, T]
"""Yields each response, which is read to its end before it goes on, and the events that may leave in between."""

log = logging.getLogger("streamkit")

_IF_TRIES_ARE_MANY = "If this is common, run `streamkit check`."


class Course:
    def __init__(self, given: Request, setup: Setup, server: ServerFacts, envelope: Envelope, gate: Gate) -> None:
        self.request = given
        """The first try's request, as the stages have prepared it."""
        self.ending: list[Event] = []
        """The calls, the usage and each choice's last event, once all legs have run."""
        self.meter = Meter()
        self.hides_usage = False
        """Whether any try has asked for the usage, though the client has not."""
        self.case = Case(setup, server, gate, envelope, patience=setup.limits.restart_wait)
        self.standing: Attempt
        """The try whose outcome is the step's, unless a later one does better."""
        self._given, self._setup, self._server, self._envelope, self._gate = given, setup, server, envelope, gate
        self._tally = self.case.tally
        self._given_notices: set[Notice] = set()

    def legs(self) -> Legs[None]:
        """Send, read, review, and ask `retry` for the next move."""
        try:
            yield from self._list_models()
            self.standing = yield from self._first_try()
        except StreamError as error:  # A stage has refused the request, in `prepare` or `begin`.
            self.ending = [Failure(error)]
            return
        while move := retry.new_try_after(self.case):
            if not self._setup.may_send or self._gate.has_open_calls:
                yield self._do_without(move)
                break
            again = yield from self._second_try(move)
            if again is None:
                break
            self.standing = yield from self._better_of(self.standing, again, move)
            if self.standing is again:
                break
        yield from self._deliver(self.standing)

    def _run(self, attempt: Attempt, earlier: Attempt | None) -> Legs[None]:
        """One try: its request is sent until `retry` has no more to offer, and then the stages review it."""
        self.case.begin(attempt)
        move: Resend | None = Resend(attempt.request)
        while move:
            applied = yield from self._send(attempt, move, is_first_try=earlier is None)
            move = retry.resend_after(self.case, attempt.error) if attempt.error else None
        if attempt.error:
            attempt.error = retry.error_that_stands(self.case)
        yield self._learn_from(attempt, applied)
        yield from self._review(attempt, earlier)

    # The steps of those two loops

    def _list_models(self) -> Legs[None]:
        """The list shows whether raw tokens can be had, and which weights stand behind a name."""
        setup, request = self._setup, self._given
        has_history = any(message.get("role") == "assistant" for message in request.messages)
        needs_profile = setup.profile is None and (has_history or setup.fills_defaults)
        if not (self._server.list_is_due and setup.may_send and (request.allows_calls or needs_profile)):
            return
        self._server.asks_for_list()
        fetch = Fetch(Send(Request(), "models", timeout=SECONDS_FOR_A_FETCH, is_aside=True), setup.limits)
        yield fetch
        if fetch.error is None or fetch.error.status in (404, 405):
            self._server.listed(fetch.answer)
        elif not could_not_connect(fetch.error):
            self._server.gave_no_list()

    def _first_try(self) -> Legs[Attempt]:
        request = self._given
        if self._setup.may_edit:
            owed = self._server.owed_messages
            if owed and (message := owed.take(second_tries.digest_of(request))):
                self._tally.second_tries += 1
                request = second_tries.request_for(request, message, said="", number=1)
                cause = "The client sent a failed step again, so the model was told the fault."
                yield [Notice("second_try", f"{cause} {_IF_TRIES_ARE_MANY}")]
            request, notices = self._prepared(request)
            self._tally.fits += self._server.fits.get(request.model) or ()
            yield notices
        self.request = request
        attempt = self._attempt(request)
        yield from self._run(attempt, earlier=None)
        if self._tally.second_tries:
            yield list(second_tries.drop_answered_calls(attempt, first_calls=()))
        return attempt

    def _second_try(self, move: NewTry) -> Legs[Attempt | None]:
        """None if a stage has refused its request."""
        first = self.standing
        self._tally.second_tries += 1
        # If the first try gave nothing, the second can stream. Otherwise it waits, in case the first stands.
        is_held = self._gate.said.has_output or bool(first.draft.calls)
        if not is_held:
            self._gate.transcripts[0].forget_fields()
        request = second_tries.request_for(self._given, move.message, first.text_that_left, self._tally.second_tries)
        try:
            if self._setup.may_edit:
                request, _ = self._prepared(request)
            again = self._attempt(request, is_held=is_held)
        except StreamError:
            yield [_notice("failed_second_try", move, "A stage refused to let it be asked for again.")]
            return None
        yield from self._run(again, earlier=first)
        yield list(second_tries.drop_answered_calls(again, first.draft.calls))
        return again

    def _better_of(self, first: Attempt, again: Attempt, move: NewTry) -> Legs[Attempt]:
        """The try whose outcome is the step's."""
        said = first.text_that_left
        if second_tries.has_worked(again, move, said):
            if again.is_held:
                self._gate.transcripts[0].forget_fields()
            dropped = second_tries.what_is_dropped(first, again)
            yield [_notice("second_try", move, "It was asked for again, which worked.", dropped)]
            yield list(second_tries.what_leaves(again, said))
            again.held = [event for event in again.held if isinstance(event, ENDING)]
            return again

        yield [_notice("failed_second_try", move, "It was asked for again, which failed too.")]
        if self._gate.has_open_calls or (self._gate.said.has_output and not again.is_held):
            return again  # What has left is the second try's, and must not look whole if it is not.
        # A step that is already on its way to the client, and has no error, is not spoilt by overload.
        if again.error and retry.is_overload(again.error) and (first.error or self.case.client_has_had_nothing):
            first.fail(again.error)
        return first

    def _do_without(self, move: NewTry) -> list[Event]:
        """A second try is called for, but cannot be sent from here."""
        if self._setup.only_observes:
            return [_notice("second_try", move, "It would be asked for again.")]
        if self._gate.has_open_calls and move.message:
            self._server.owed_messages.learn(second_tries.digest_of(self._given), move.message)
            self.standing.fail(second_tries.asking_client_to_resend(move.fault.error, move.fault.cause))
        return []

    def _deliver(self, attempt: Attempt) -> Legs[None]:
        error = attempt.error
        if error and self._tally.second_tries and not retry.is_overload(error):
            # The client's own retries would each get a second try too, and so multiply.
            error.headers = {**error.headers, "x-should-retry": "false"}
        yield [event for event in attempt.held if not isinstance(event, ENDING)]
        self.ending = [event for event in attempt.held if isinstance(event, ToolCall)]
        if self.meter.reported:
            self.ending.append(self.meter.reported)
        self.ending += (event for event in attempt.held if isinstance(event, Finish | Failure))

    def _prepared(self, request: Request) -> tuple[Request, list[Event]]:
        setup, server = self._setup, self._server
        if not request.server and server.is_vllm(request.model):
            request.server = "vllm"
        may_ask_for_ids = setup.raw_tokens and not self._tally.has_dropped_token_ids
        request.gives_token_ids = may_ask_for_ids and server.gives_token_ids(request.model)
        return prepared(request, (*setup.pipeline.stages, ApplyProfile(self._profile, defaults=setup.fills_defaults)))

    def _profile(self, model: str) -> Profile:
        return self._setup.profile or self._server.profile(model)

    def _attempt(self, request: Request, *, is_held: bool = False) -> Attempt:
        setup = self._setup
        context = Context(
            request=request,
            profile=self._profile(request.model),
            limits=setup.limits,
            stages=setup.pipeline.stages,
            for_framework=setup.for_framework,
            cuts_loops=setup.cuts_loops,
        )
        attempt = Attempt(context, self._envelope, self._gate, is_held=is_held)
        if not setup.only_observes:
            attempt.begin()
        return attempt

    def _send(self, attempt: Attempt, move: Resend, *, is_first_try: bool) -> Legs[list[tuple[Fit, Notice]]]:
        """Gives the remedies that have changed the request."""
        request, applied = fitted(move.request, self._tally.fits)
        self.case.last_move = move
        self.hides_usage |= request.hides_usage
        attempt.expect(Send(request, is_first=is_first_try and not move.seam, delay=move.delay), move.seam)
        self.meter.uncounted += 1
        yield attempt
        if isinstance(attempt.error, Refusal) or could_not_connect(attempt.error):
            self.meter.uncounted -= 1
        if self._envelope.software or attempt.is_whole:
            self._server.marks.learn(request.model, self._envelope.software)
        return applied

    def _learn_from(self, attempt: Attempt, applied: list[tuple[Fit, Notice]]) -> list[Event]:
        """Remember what has made the server accept a try, and give the notices for all that it took."""
        tally, server, model = self._tally, self._server, attempt.request.model
        if attempt.error and (attempt.is_blank or self.case.last_move.seam):
            return []
        if tally.has_dropped_token_ids:
            server.refuses_token_ids.learn(model, True)
        known = server.fits.get(model) or ()
        if new := [fit for fit, _ in applied if fit.is_remembered and fit not in known]:
            server.fits.learn(model, (*known, *new))
        for fit, _ in applied:
            if server.cure_is_news(model, fit) and not self._setup.is_sent:
                log.warning("The server refuses some requests for %r (%s). %s", model[:200], fit.name, fit.cure)
        notices = [notice for _, notice in applied]
        if tally.pauses:
            advice = "If it restarts often, look for the cause in its log."
            notices.append(Notice("waited", f"The server refused connections, so the request waited. {advice}"))
        if tally.continuations:
            advice = "Look for a crash in the server's log."
            notices.append(Notice("continued", f"The answer broke off, and was continued. {advice}"))
        notices = [notice for notice in notices if notice not in self._given_notices]
        self._given_notices.update(notices)
        return list(notices)

    def _review(self, attempt: Attempt, earlier: Attempt | None) -> Legs[None]:
        endings = attempt.last_events()
        raw = yield from fetch_raw_text(attempt, endings[min(endings)], self._setup, self._server)
        yield attempt.end(endings, earlier, raw_text=raw.text, raw_text_is_exact=raw.is_exact)
        for event in attempt.held:
            if isinstance(event, Usage):
                self.meter.add(event)


def _notice(kind: str, move: NewTry, outcome: str, original: str = "") -> Notice:
    return Notice(kind, f"{move.fault.cause} {outcome} {_IF_TRIES_ARE_MANY}", original)
