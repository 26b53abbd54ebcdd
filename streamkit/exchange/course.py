"""The upstream requests that one client request takes, in order."""

from collections import Counter
from collections.abc import Generator
from typing import TypeVar

from streamkit.errors import Failure, Refusal, StreamError
from streamkit.events import Answered, Ask, Event, Finish, Notice, Text, ToolCall, Usage
from streamkit.exchange import second_tries
from streamkit.exchange.attempt import ENDING, Attempt
from streamkit.exchange.gate import Gate
from streamkit.exchange.sends import Fetch, Send
from streamkit.exchange.server import ServerFacts
from streamkit.exchange.setup import Setup
from streamkit.exchange.usage import add_usage
from streamkit.jsontext import as_str
from streamkit.pipeline import Context, Stage
from streamkit.pipeline.chain import withheld
from streamkit.pipeline.preparing import prepared
from streamkit.profiles import Profile
from streamkit.request import Request
from streamkit.stages.apply_profile import ApplyProfile
from streamkit.stages.for_json import FOR_JSON
from streamkit.stages.read_raw_tokens import asking_for_tokens
from streamkit.wire.chat.envelope import Envelope

T = TypeVar("T")
Legs = Generator[Attempt | Fetch | list[Event], None, T]
"""Yields each response, which is read to its end before it goes on, and the events that may leave in between."""

_SECONDS_FOR_A_FETCH = 2.0


class Course:
    def __init__(self, given: Request, setup: Setup, server: ServerFacts, envelope: Envelope, gate: Gate) -> None:
        self.request = self._given = given
        """As it was first sent, once it has been."""
        self.ending: list[Event] = []
        self.usage: Usage | None = None
        self.uncounted = 0
        """How many generations are not in `usage`, since they still run or gave none."""
        self.hides_usage = False
        """Whether any try has asked for the usage, though the client has not."""
        self._setup, self._server, self._envelope, self._gate = setup, server, envelope, gate
        self._fitting = [ApplyProfile(self._profile, defaults=setup.fills_defaults)] * setup.mends_history
        self._generations: Counter[int] = Counter()
        """The further ones, by choice."""

    def legs(self) -> Legs[None]:
        try:
            yield from self._list_models()
            attempt = yield from self._try_first()
            attempt = yield from self._try_again(attempt)
        except StreamError as error:  # from a stage's `prepare` or `begin`
            self.ending = [Failure(error)]
            return
        yield [] if attempt.follows_output else [event for event in attempt.held if not isinstance(event, ENDING)]
        last = [event for event in attempt.held if isinstance(event, Finish | Failure)]
        self.ending = [*attempt.of_kind(ToolCall), *filter(None, [self.usage]), *last]

    def _list_models(self) -> Legs[None]:
        setup = self._setup
        if self._server.list_is_due and setup.may_ask and (setup.profile is None or self._given.allows_calls):
            yield (fetch := Fetch(Send(Request(), "models", timeout=_SECONDS_FOR_A_FETCH), setup.limits))
            if (status := fetch.error and fetch.error.status) not in (401, 403):  # another client's key may be good
                self._server.listed(fetch.answer, has_route=status not in (404, 405))

    def _prepared(self, request: Request) -> tuple[Request, list[Event]]:
        request.server = request.server or "vllm" * self._server.is_vllm(request.model)
        return prepared(request, (*self._setup.stages, *self._fitting) if self._setup.may_edit else ())

    def _with_ids(self, request: Request) -> Request:
        may_add = self._setup.may_edit and self._setup.reads_raw_tokens
        return asking_for_tokens(request) if may_add and self._server.gives_raw_tokens(request.model) else request

    def _try_first(self) -> Legs[Attempt]:
        plain, notices = self._prepared(self._given)
        yield notices
        attempt = yield from self._try(self._with_ids(plain), is_first=True)
        if self.request is not plain and _may_be_for_ids(attempt.error):
            attempt = yield from self._try(plain, is_first=True)
            if not isinstance(attempt.error, Refusal):
                self._server.lacks_raw_tokens(plain.model)
        return attempt

    def _try(self, request: Request, *, is_first: bool, follows_output: bool = False) -> Legs[Attempt]:
        self.request = request if is_first else self.request
        self.hides_usage |= request.hides_usage
        attempt = self._attempt(Send(request, is_first=is_first), self._setup.stages, self._envelope)
        attempt.follows_output = attempt.holds_all = follows_output
        yield attempt
        if self._envelope.is_vllm or attempt.is_whole:
            self._server.heard(request.model, is_vllm=self._envelope.is_vllm)
        yield from self._end(attempt)
        return attempt

    def _try_again(self, standing: Attempt) -> Legs[Attempt]:
        """Gives the attempt whose outcome is the step's."""
        setup, gate = self._setup, self._gate
        wish = second_tries.wish_for(standing, gate, setup) if self.request.has_one_choice else None
        if wish and setup.only_observes and setup.limits.second_tries:
            yield [Notice("second_try", f"{wish.cause} It would be asked for again.")]
        while wish and setup.may_ask and self._generations[0] < setup.limits.second_tries:
            self._generations[0] += 1
            said = gate.said.text
            request = second_tries.request_for(wish, self._given, said, self._generations[0])
            if not (follows := gate.said.has_output or bool(standing.of_kind(ToolCall))):
                gate.transcripts[0].forget_fields()
            try:
                request = self._with_ids(self._prepared(request)[0])
                again = yield from self._try(request, is_first=False, follows_output=follows)
            except StreamError:  # from a stage's `prepare` or `begin`
                yield [Notice("failed_second_try", f"{wish.cause} A stage refused to let it be asked for again.")]
                break
            if second_tries.has_worked(again, wish, gate, setup):
                if again.follows_output:
                    gate.transcripts[0].forget_fields()
                dropped = second_tries.words_in(standing) + second_tries.words_in(again)
                yield [Notice("second_try", f"{wish.cause} It was asked for again, which worked.", dropped)]
                yield [*map(withheld, standing.of_kind(ToolCall)), *second_tries.what_leaves(again, gate.said)]
                return again
            yield [Notice("failed_second_try", f"{wish.cause} It was asked for again, which failed too.")]
            if gate.has_open_calls or (gate.said.has_output and not again.follows_output):
                # What has left is the second try's, and must not look whole if it is not.
                again.held += [Failure(standing.error)] if standing.error and again.error else []
                return again
            if again.error and again.error.kind != "loop":
                break
        return standing

    def _end(self, attempt: Attempt) -> Legs[None]:
        ending = attempt.end()
        try:
            asked = next(ending)
            while True:
                asked = ending.send((yield from self._answer(asked, attempt.send.request)))
        except StopIteration as stop:
            yield stop.value
        for usage in attempt.of_kind(Usage):
            self.usage = add_usage(self.usage, usage) if self.usage else usage
        self.uncounted -= bool(attempt.of_kind(Usage) or isinstance(attempt.error, Refusal))

    def _answer(self, asked: Ask, about: Request) -> Legs[Answered]:
        if self._setup.only_observes:
            return Answered(only_observed=True)
        if not self._setup.has_server:
            return Answered(fault="There is no server to ask: only an HTTP response or an SDK stream names one.")
        if asked.route == "detokenize":
            yield (
                fetch := Fetch(Send(Request(asked.body), asked.route, timeout=_SECONDS_FOR_A_FETCH), self._setup.limits)
            )
            if isinstance(fetch.error, Refusal):
                self._server.lacks_raw_tokens(about.model)
            return Answered(as_str(fetch.answer.get("prompt")))
        if self._generations[asked.choice] >= max(self._setup.limits.second_tries, 1):
            return Answered(fault="The step has had all the further generations that Limits.second_tries allows.")
        answer = yield from self._generate(asked)
        self._generations[asked.choice] += answer.status not in (400, 422)  # a refusal has cost nothing
        return answer

    def _generate(self, asked: Ask) -> Legs[Answered]:
        usage = {"include_usage": True} if self._envelope.has_usage else None
        request = Request(asked.body).replace(stream=True, stream_options=usage, return_token_ids=None)
        request, _ = prepared(request, self._fitting)
        attempt = self._attempt(Send(request), FOR_JSON.stages, Envelope())
        attempt.holds_all = True
        yield attempt
        yield from self._end(attempt)
        if error := attempt.error:
            return Answered(fault=str(error).removesuffix(error.remedy).rstrip(), status=error.status)
        if cut_by := attempt.of_kind(Finish)[0].cut_by:
            return Answered(fault=f"{cut_by} ended its answer.")
        return Answered("".join(event.text for event in attempt.of_kind(Text)))

    def _profile(self, model: str) -> Profile:
        return self._setup.profile or self._server.profile(model)

    def _attempt(self, send: Send, stages: tuple[Stage, ...], envelope: Envelope) -> Attempt:
        profile, setup, take = self._profile(send.request.model), self._setup, self._gate.take
        context = Context(
            request=send.request, profile=profile, limits=setup.limits, stages=stages, for_framework=setup.for_framework
        )
        # A further response's chunks bear another id and a second role, so none can leave as it came.
        attempt = Attempt(send, context, envelope, take if send.is_first else lambda events, _: take(events, b""))
        if not setup.only_observes:
            attempt.begin()
        self.uncounted += 1
        return attempt


def _may_be_for_ids(error: StreamError | None) -> bool:
    """A gateway refuses the field by name, or with 403 a body that no longer fits the client's signature."""
    return isinstance(error, Refusal) and (
        error.status == 403 or (error.status in (400, 422) and "token_ids" in error.original)
    )
