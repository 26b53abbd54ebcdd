"""An exchange that only watches."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from streamkit.errors import Failure, stage_failed
from streamkit.events import Event
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.sends import Send
from streamkit.wire.failures import read_failure


class ObservedExchange(Exchange):
    """Gives the upstream's own bytes. Nothing that happens to them in the stages reaches the client."""

    _has_answer = False
    _is_watching = True

    def next_request(self) -> Send | None:
        return super().next_request() if self._is_watching else None

    def receive_head(self) -> Sequence[bytes]:
        super().receive_head()
        self._has_answer = True
        self._gate.output.begin()
        return (b"",)

    def receive(self, data: bytes) -> Sequence[bytes]:
        if self._is_watching:
            with self._surviving_a_crash():
                super().receive(data)
        if not self.wants_input:  # Clients stop reading at [DONE], so the report cannot wait for the body's end.
            self._stop_watching(None)
        self.wants_input = True
        return (data,)

    def receive_end(self, fault: Exception | None = None) -> Sequence[bytes]:
        self._stop_watching(fault)
        if fault is None:
            return ()
        if self._has_answer:
            raise fault
        # The client gets the failure as it came, whatever the stages have made of it.
        return list(self._gate.output.end([Failure(read_failure(fault))]))

    def close(self, ending: list[Event]) -> Iterable[bytes]:
        if self._is_watching and not self._has_answer:
            return super().close(ending)
        return ()

    def _stop_watching(self, fault: Exception | None) -> None:
        if self._is_watching:
            with self._surviving_a_crash():
                super().receive_end(fault)
                super().close(self.ending)
        self._is_watching = False

    @contextmanager
    def _surviving_a_crash(self) -> Iterator[None]:
        try:
            yield
        except Exception as fault:
            self._is_watching = False
            self._observer.log_crash("A stage failed, so the rest of this response is not observed. Correct the stage.")
            self._observer.end(stage_failed(fault), None)
