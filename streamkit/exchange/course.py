"""The upstream requests that one client request takes, in order."""

from collections.abc import Generator, Iterator
from functools import reduce

from streamkit.errors import Failure, StreamError
from streamkit.events import Answered, Ask, Event, Finish, Text, Usage
from streamkit.exchange.attempt import Attempt, Deliver
from streamkit.exchange.sends import Send
from streamkit.exchange.setup import Setup
from streamkit.exchange.usage import add_usage
from streamkit.pipeline import Context, Stage
from streamkit.pipeline.preparing import prepared
from streamkit.profiles import Profile, profile_for
from streamkit.request import Request
from streamkit.stages.apply_profile import ApplyProfile
from streamkit.stages.for_json import FOR_JSON
from streamkit.wire.chat.envelope import Envelope


class Course:
    def __init__(self, request: Request, setup: Setup, envelope: Envelope, deliver: Deliver) -> None:
        self.request = request
        """As it was first sent, once it has been."""
        self.ending: list[Event] = []
        self._setup, self._envelope, self._deliver = setup, envelope, deliver
        self._fitting = [ApplyProfile(self._profile, defaults=setup.fills_defaults)] * setup.mends_history
        self._due: list[Event] = []
        self._further_usage: list[Usage] = []

    def legs(self) -> Iterator[Attempt]:
        """Each response to read. It must have been read to its end when the next is asked for."""
        try:
            self.request, self._due = self._prepared(self.request)
            context = self._context(self.request, self._setup.pipeline.stages)
            first = Attempt(Send(self.request, is_first=True), context, self._envelope, self._deliver)
        except StreamError as error:
            self.ending = [Failure(error)]
            return
        last_events = yield from self._to_its_end(first)
        self._due += last_events
        self.ending = [
            reduce(add_usage, self._further_usage, event) if isinstance(event, Usage) else event for event in first.held
        ]

    def take_due(self) -> list[Event]:
        """What has come about between two responses, and may leave."""
        due, self._due = self._due, []
        return due

    def _prepared(self, request: Request) -> tuple[Request, list[Event]]:
        setup = self._setup
        if setup.is_sent or setup.only_observes:
            return request, []
        return prepared(request, (*setup.pipeline.stages, *self._fitting))

    def _profile(self, model: str) -> Profile:
        return self._setup.profile or profile_for(model)

    def _context(self, request: Request, stages: tuple[Stage, ...]) -> Context:
        profile, setup = self._profile(request.model), self._setup
        return Context(
            request=request, profile=profile, limits=setup.limits, stages=stages, for_framework=setup.for_framework
        )

    def _to_its_end(self, attempt: Attempt) -> Generator[Attempt, None, list[Event]]:
        """Gives the last events that may leave."""
        yield attempt
        ending = attempt.end()
        try:
            asked = next(ending)
            while True:
                asked = ending.send((yield from self._answer(asked)))
        except StopIteration as stop:
            return list(stop.value)

    def _answer(self, asked: Ask) -> Generator[Attempt, None, Answered]:
        if self._setup.only_observes:
            return Answered(only_observed=True)
        if not self._setup.has_server:
            return Answered(fault="No server is known: only an HTTP response or an SDK stream names one.")
        usage = {"stream_options": {"include_usage": True}} if self._envelope.has_usage else {}
        request, _ = prepared(Request(asked.body | {"stream": True} | usage), self._fitting)
        attempt = Attempt(Send(request), self._context(request, FOR_JSON.stages), Envelope(), self._deliver)
        attempt.holds_all = True
        yield from self._to_its_end(attempt)
        self._further_usage += (event for event in attempt.held if isinstance(event, Usage))
        if error := attempt.error:
            return Answered(fault=str(error).removesuffix(error.remedy).rstrip(), status=error.status)
        if cut_by := next(event.cut_by for event in attempt.held if isinstance(event, Finish)):
            return Answered(fault=f"{cut_by} ended its answer.")
        return Answered("".join(event.text for event in attempt.held if isinstance(event, Text)))
