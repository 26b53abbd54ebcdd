"""From a response's bytes to what comes out of the stages."""

import time
from collections.abc import Callable, Generator, Iterable

from streamkit.errors import Failure, StreamError, stalled
from streamkit.events import Answered, Ask, Event
from streamkit.limits import Limits
from streamkit.pipeline.chain import Chain
from streamkit.request import Request
from streamkit.wire.chat.decode import Decoder
from streamkit.wire.chat.template import ChunkTemplate, template_of
from streamkit.wire.framing import Framer, framed


class Untouched(Event, frozen=True, gc=False):
    """A chunk whose events no stage has changed, so that it can leave as it came."""

    data: bytes
    """The whole event, with its framing."""
    events: list[Event]


class Intake:
    def __init__(self, request: Request, limits: Limits, new_chain: Callable[[int], Chain]) -> None:
        self.done = False
        """Whether the response needs no more input."""
        self.error: StreamError | None = None
        self.marks_untouched = False
        self.passing: set[type[Event]] = set()
        """Kinds of event of the first choice that nothing after the stages needs to see any more."""
        self.has_passed = False
        self._framer, self._decoder = Framer(limits), Decoder(request, limits)
        self.envelope = self._decoder.envelope
        self._limits, self._new_chain = limits, new_chain
        self._chains = {0: new_chain(0)}
        self._quiet_since = 0.0
        self._template: ChunkTemplate | None = None

    def feed(self, data: bytes) -> list[Event] | None:
        """None says that `data` is one of the `passing` kinds of chunk, untouched, and can leave as it is."""
        try:
            event: Event | None = self._template.read(data) if self._template else None
            if event is None:
                self._template = None
                if (payload := self._framer.lone_payload(data)) is None:
                    return self._read(self._framer.feed(data))
                if (event := self._decoder.decode_plain(payload)) is None:
                    return self._read((payload,))
                self._template, self._quiet_since = template_of(data, event, self._limits.event_size), 0.0
            # The hot path: one read is one chunk, which is one event.
            chain = self._chains.get(event.choice) or self._chain(event.choice)
            output = chain.push(event)
        except StreamError as error:
            self.abort(error)
            return []
        if chain.error:
            self.abort(chain.error)
        elif self.marks_untouched and len(output) == 1 and output[0] is event and self._decoder.verbatim:
            if type(event) in self.passing and not event.choice:
                self.has_passed = True
                return None
            return [Untouched(data, output)]
        return output

    def close(self, error: StreamError | None) -> list[Event]:
        """The body has ended, or reading it has failed."""
        events = [] if self.done else self._read(self._framer.end())
        if error and (not self.done or (self.error and self.error.kind == "incomplete")):
            self.error = error
        return events

    def abort(self, error: StreamError) -> None:
        self.done, self.error = True, self.error or error

    def ending(self) -> Generator[Ask, Answered, list[Event]]:
        events: list[Event] = []
        failure = None
        for choice, last_events in self._decoder.ending(self.error).items():
            if failure:  # spares the other choices their regenerations
                last_events[-1] = failure.replace(choice=choice)
            events += yield from self._chain(choice).end(last_events)
            failure = events[-1] if isinstance(events[-1], Failure) else None
        return events

    def _read(self, payloads: Iterable[bytes]) -> list[Event]:
        output: list[Event] = []
        decoder, pings, count = self._decoder, self._decoder.pings, 0
        try:
            for payload in payloads:
                count += 1
                events, start = decoder.decode(payload), len(output)
                for event in events:
                    chain = self._chains.get(event.choice) or self._chain(event.choice)
                    output += chain.push(event)
                    if chain.error:
                        raise chain.error
                if self.marks_untouched and decoder.verbatim and output[start:] == events:
                    output[start:] = [Untouched(framed(payload), events)]
                if decoder.done:
                    self.done, self.error = True, decoder.error
                    break
            if count > decoder.pings - pings:
                self._quiet_since = 0.0
            else:
                self._watch_clock()
        except StreamError as error:
            self.abort(error)
        return output

    def _chain(self, choice: int) -> Chain:
        if choice not in self._chains:
            self._chains[choice] = self._new_chain(choice)
        return self._chains[choice]

    def _watch_clock(self) -> None:
        """Keep-alives reset the read timeout, so only the clock can show a stall behind them."""
        now = time.monotonic()
        self._quiet_since = self._quiet_since or now
        if now - self._quiet_since > self._limits.idle_timeout:
            raise stalled(f"The server has sent only keep-alives for {self._limits.idle_timeout:g} s.")
