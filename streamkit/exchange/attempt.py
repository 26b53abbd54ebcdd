"""One upstream response on its way through the stages."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from streamkit.errors import Failure, StreamError
from streamkit.events import Answered, Ask, Event, Finish, SecondTry, ToolCall, Usage
from streamkit.exchange.sends import Send
from streamkit.limits import exceeded
from streamkit.pipeline import Context
from streamkit.pipeline.chain import Chain
from streamkit.wire.chat.envelope import Envelope
from streamkit.wire.chat.reader import ChatReader
from streamkit.wire.chat.template import Chunk
from streamkit.wire.framing import chunkwise

E = TypeVar("E", bound=Event)

ENDING = (ToolCall, Usage, Finish, Failure, SecondTry)
"""What waits until the whole response is known to have ended well."""

Deliver = Callable[[list[Event], bytes], Sequence[Any]]
"""Takes events that may leave, and their chunk's own bytes if no stage has changed them."""


class Attempt:
    def __init__(self, send: Send, context: Context, envelope: Envelope, deliver: Deliver) -> None:
        self.send = send
        self._reader = ChatReader(context.request, context.limits, envelope)
        self.held: list[Event] = []
        """What has come out of the stages and may not leave yet."""
        self.holds_all = False
        self.follows_output = False
        """Whether it is a second try, and the first had spoken or called."""
        self.done = False
        """Whether it needs no more input."""
        self.error: StreamError | None = None
        self._context, self._deliver, self._room = context, deliver, context.limits.held_size
        self._chains: dict[int, Chain] = {}

    def begin(self) -> None:
        """Begin the stages now, so that one can refuse the request. Otherwise they begin with the response."""
        self._chain(0)

    def read(self, data: bytes) -> Sequence[Any]:
        read_like_last, deliver = self._reader.read_like_last, self._deliver
        try:
            if not (like_last := read_like_last(data)):
                return self._read_afresh(data)
            # The hot path: one read is one chunk, and most often its event comes back the same.
            given, original = like_last
            chain = self._chains[(event := given[0]).choice]
            events = chain.push(event)
            if len(given) > 1:  # its token ids
                events += chain.push(given[1])
        except StreamError as error:
            self.abort(error)
            return self._deliver([], b"")
        if events == given and not self.holds_all:
            return deliver(events, original)
        return deliver(events and self._leaving(events), b"")

    def _read_afresh(self, data: bytes) -> Sequence[Any]:
        """Under load a read holds several chunks, and each is as likely to be like the last."""
        if len(reads := chunkwise(data)) == 1:
            return self._through_stages(self._reader.read(data))
        items: list[Any] = []
        for read in reads:
            items += self.read(read)
            if self.done:
                break
        return items

    def read_end(self, error: StreamError | None) -> Sequence[Any]:
        """The body has ended, or reading it has failed."""
        items = () if self.done else self._through_stages(self._reader.read_end())
        if error and (not self.done or (self.error and self.error.kind == "incomplete")):
            self.error = error
        return items

    @property
    def is_whole(self) -> bool:
        return self._reader.done and not self.error

    @property
    def was_ended_by_stage(self) -> bool:
        return self._chain(0).has_finished

    def of_kind(self, kind: type[E]) -> list[E]:
        return [event for event in self.held if isinstance(event, kind)]

    def abort(self, error: StreamError) -> None:
        self.done, self.error = True, self.error or error

    def end(self) -> Generator[Ask, Answered, list[Event]]:
        """End the stages, and give the last of what may leave."""
        events: list[Event] = []
        failure = None
        for choice, last_events in self._reader.ending(self.error).items():
            if failure:  # spares the other choices their regenerations
                last_events[-1] = failure.replace(choice=choice)
            elif self._chain(choice).has_finished and not self.error:  # the server did not get to end it
                last_events[-1] = Finish("stop", choice=choice)
            events += yield from self._chain(choice).end(last_events)
            failure = events[-1] if isinstance(events[-1], Failure) else None
        self.error = failure.error if failure else None
        return [event for event in events if not self._hold(event)]

    def _through_stages(self, chunks: Iterable[Chunk]) -> Sequence[Any]:
        items: list[Any] = []
        try:
            for given, original in chunks:
                events: list[Event] = []
                for event in given:
                    events += self._chain(event.choice).push(event)
                events = self._leaving(events)
                items += self._deliver(events, original if events == given else b"")
                if self.done:
                    return items
        except StreamError as error:
            self.abort(error)
        self.done |= self._reader.done
        return items or self._deliver([], b"")

    def _leaving(self, events: list[Event]) -> list[Event]:
        """In mid-stream, a stage may also fail the response or end its choice."""
        leaving = []
        for event in events:
            if type(event) is Failure:
                self.abort(event.error)
            elif type(event) is Finish:
                self.done |= sum(chain.has_finished for chain in self._chains.values()) >= self._context.request.choices
            elif not self._hold(event):
                leaving.append(event)
        return leaving

    def _hold(self, event: Event) -> bool:
        if is_held := self.holds_all or isinstance(event, ENDING):
            self.held.append(event)
            self.holds_all |= isinstance(event, SecondTry)
            self._room -= len(getattr(event, "text", " "))
            if self._room < 0:
                self.abort(exceeded(self._context.limits, "held_size"))
        return is_held

    def _chain(self, choice: int) -> Chain:
        if choice not in self._chains:
            self._chains[choice] = Chain(replace(self._context, choice=choice))
        return self._chains[choice]
