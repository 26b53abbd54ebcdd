"""One client request, which may take several upstream responses."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from streamkit.errors import Failure, Refusal, StreamError, incomplete, stage_failed
from streamkit.events import Event, Step, Usage
from streamkit.exchange.attempt import Attempt
from streamkit.exchange.course import Course
from streamkit.exchange.gate import Gate
from streamkit.exchange.lane import Lane
from streamkit.exchange.outputs import Output
from streamkit.exchange.progress import ProgressGate
from streamkit.exchange.sends import Fetch, Send
from streamkit.exchange.server import ServerFacts
from streamkit.exchange.setup import Setup
from streamkit.limits import exceeded
from streamkit.observing.observer import Observer
from streamkit.pipeline import Draft
from streamkit.request import Request
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.failures import read_failure


class Exchange:
    """A pump sends each `next_request`, passes its response to the `receive` methods, and at last calls `close`.

    Those methods give the next items of the result, in the form of the `Output`: by default, events.
    """

    def __init__(
        self, request: Request, setup: Setup, observer: Observer | None = None, server: ServerFacts | None = None
    ) -> None:
        self.setup, self.envelope = setup, Envelope()
        self.has_one_choice = request.choices == 1
        self.wants_input = False
        """Whether the response to the last request is still to be read."""
        self.outlives_pump = False
        """Whether the driver itself tells the observer that the client has left, as opposed to a server's shutdown."""
        self._observer = observer or Observer(request)
        shows_progress = setup.streams_calls and request.is_streamed and request.has_one_choice
        self._gate = ProgressGate(setup, self._observer) if shows_progress else Gate(setup, self._observer)
        self._course = Course(request, setup, server or ServerFacts(), self.envelope, self._gate)
        self._legs: Iterator[Attempt | Fetch | list[Event]] = self._course.legs()
        self._leg: Attempt | Fetch
        self._due: list[Any] = []
        self._keeps_bodies = self._has_head = self.was_left = False

    def write_to(self, output: Output[Any]) -> None:
        self._gate.output = output

    def wait_at_most(self, seconds: float) -> None:
        """For a caller whose own timeout is shorter than `Limits.restart_wait`."""
        self._course.case.patience = min(self._course.case.patience, seconds)

    def refuse(self, error: StreamError) -> None:
        """End without asking the server."""
        self._legs, self._course.ending = iter(()), [Failure(error)]

    def leave(self) -> None:
        """The caller has closed the response under a pump that is reading, which must not take that for a fault."""
        self._observer.leave()
        self.was_left = True
        error = incomplete("The response was closed while it was being read.")
        self.refuse(error)
        if self.wants_input:
            self._leg.abort(error)

    def next_request(self) -> Send | None:
        while not self.wants_input:
            leg = next(self._legs, None)
            if leg is None:
                return None
            if not isinstance(leg, list):
                self._begin(leg)
            elif leg:
                self._due += self._gate.take(leg, b"")
        return self._leg.send

    def _begin(self, leg: Attempt | Fetch) -> None:
        self._leg, self.wants_input, self._has_head = leg, True, False
        self._keeps_bodies = self._observer.keeps_bodies and not leg.send.is_aside
        if leg.send.is_first:
            self._observer.began_again(self._course.request)

    def receive_head(self) -> Sequence[Any]:
        """The server has accepted the request."""
        self._has_head = True
        self._begin_body()
        self._observer.is_accepted |= self._leg.send.is_first
        items = self._take_due()
        if self._observer.is_accepted:  # This starts the clock for heartbeats.
            items += self._gate.take([], b"")
        return items

    def _begin_body(self) -> None:
        self._course.case.server.has_answered = True
        if self._keeps_bodies:
            self._observer.begin_body(self._leg.send.route)

    def receive(self, data: bytes) -> Sequence[Any]:
        leg = self._leg
        if self._keeps_bodies:
            self._keep(data)
        if leg.lane is not None and not leg.done and (items := leg.lane.read(data)) is not None:
            return items
        items = leg.read(data)
        self.wants_input = not leg.done
        return self._gate.joined(items) if len(items) > 1 else items

    def receive_end(self, fault: Exception | None = None) -> Sequence[Any]:
        """The response has ended or needs no more input, or `fault` has ended it or kept it from beginning."""
        if isinstance(fault, StreamError):  # Its traceback holds the pump, and so would keep this exchange in memory.
            fault.__traceback__ = None
        error = read_failure(fault) if fault else None
        if error and not self._has_head:
            self._leg.abort(error)
        if isinstance(error, Refusal) and not self._has_head:
            self._begin_body()
            if self._keeps_bodies:
                self._observer.keep(error.body)
        self._due += self._leg.read_end(error)
        self._gate.end_response()
        self.wants_input = False
        self.next_request()
        return self._take_due()

    def _take_due(self) -> list[Any]:
        due, self._due = self._due, []
        return due

    def tick(self) -> Sequence[Any]:
        """Time has passed with no input. Until the server's status is known, a heartbeat would hide it."""
        awaits_status = self.wants_input and not self._has_head and not self._gate.output.has_begun
        if self.is_closed or awaits_status or not self._observer.is_accepted:
            return ()
        return self._gate.admit([])

    def _keep(self, data: bytes) -> None:
        self._observer.keep(data)
        if self._observer.room < 0 and not (self._course.request.is_streamed or self.setup.only_observes):
            self._leg.abort(exceeded(self.setup.limits, "event_size"))

    def admit(self, events: list[Event]) -> Sequence[Any]:
        """What async stages have let through."""
        return self._gate.admit(events)

    def close(self, ending: list[Event]) -> Iterable[Any]:
        """`ending` is `self.ending`, what async stages have made of it, or a failure of the driver's own."""
        failures = [event for event in self.ending if isinstance(event, Failure)]  # No stage can take one back.
        due = self._take_due()
        if self.setup.pipeline.async_stages:  # The notices of a request that got no response are still events.
            due = [item for events in due for item in self.admit(events)]
        items = self._gate.close([*ending, *failures], self._course.request, hides_usage=self._course.hides_usage)
        if self.error:
            self.error.partial = self.step(0)
        self._observer.end(self.error, self.spent)
        return chain(due, items)

    def __enter__(self) -> None:
        """A pump runs inside this block, so that the observer hears of an end whatever happens."""

    def __exit__(self, _: object, fault: BaseException | None, __: object) -> None:
        if isinstance(fault, Exception) and not self._observer.has_ended:
            self._observer.end(fault if isinstance(fault, StreamError) else stage_failed(fault), None)
        if not self.outlives_pump:
            self._observer.leave()
        if self.wants_input and isinstance(self._leg, Attempt):
            self._leg.abandon()

    @property
    def ending(self) -> list[Event]:
        """The calls, the usage and each choice's last event, once there is no next request."""
        return self._course.ending

    @property
    def response_is_whole(self) -> bool:
        """Whether the server has ended the last response by itself, so that its connection can be used again."""
        return self._leg.is_whole

    @property
    def forwarding_lane(self) -> Lane | None:
        """A driver may offer a read to it before `receive`. It runs no stage, and takes nothing once it is closed."""
        lane = self._leg.lane
        return lane if lane and lane.clock and not self._keeps_bodies else None

    @property
    def call_is_being_written(self) -> bool:
        """Whether a `tick` might let part of a call leave."""
        return isinstance(self._gate, ProgressGate) and self._gate.call_is_being_written

    @property
    def is_closed(self) -> bool:
        return self._gate.is_closed

    @property
    def error(self) -> StreamError | None:
        return self._gate.error

    @property
    def usage(self) -> Usage | None:
        """As the client is told it."""
        return self._gate.usage if self.is_closed else self._course.meter.reported

    @property
    def spent(self) -> Usage | None:
        """All that was read and generated."""
        return self._course.meter.spent

    @property
    def standing_draft(self) -> Draft | None:
        """The try that a second one is to mend."""
        return self._course.standing.draft if self._course.case.tally.second_tries else None

    @property
    def uncounted(self) -> int:
        """How many generations are not in `spent`."""
        return self._course.meter.uncounted

    @property
    def choices(self) -> list[int]:
        return sorted({0, *self._gate.transcripts})

    def step(self, choice: int) -> Step:
        """What has been delivered so far."""
        if self.wants_input and isinstance(self._leg, Attempt):
            self._leg.close_lane()
        return self._gate.transcripts[choice].step(self.usage, self.envelope.reasoning_fields)

    def result(self, choice: int) -> Step:
        if self.error:
            raise self.error
        if not self._gate.is_closed:
            raise RuntimeError("The stream was left before its end, so it has no result. Read it to its end first.")
        if choice not in self._gate.transcripts:
            raise ValueError(f"The response has no choice {choice}, only {sorted(self._gate.transcripts)}.")
        if self._gate.transcripts[choice].room < 0:
            error = exceeded(self.setup.limits, "held_size")
            error.partial = self.step(choice)
            raise error
        return self.step(choice)
