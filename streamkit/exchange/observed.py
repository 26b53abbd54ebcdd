"""An exchange that only watches."""

from collections.abc import Callable, Iterable, Sequence

from streamkit.errors import Failure, stage_failed
from streamkit.events import Event
from streamkit.exchange.exchange import Exchange
from streamkit.exchange.sends import Send
from streamkit.wire.failures import read_failure


class ObservedExchange(Exchange):
    """Gives the upstream's own bytes. Nothing that happens to them in the stages reaches the client."""

    _has_answer = _is_over = False

    def next_request(self) -> Send | None:
        return None if self._is_over else super().next_request()

    def receive_head(self) -> Sequence[bytes]:
        super().receive_head()
        self._has_answer = True
        self._gate.output.begin()
        return (b"",)

    def receive(self, data: bytes) -> Sequence[bytes]:
        self._watch(lambda: Exchange.receive(self, data))
        if not self.wants_input:  # clients stop reading at [DONE]
            self._end(None)
        self.wants_input = True
        return (data,)

    def receive_end(self, fault: Exception | None = None) -> Sequence[bytes]:
        self._end(fault)
        if fault and not self._has_answer:  # as it came, whatever the stages have made of it
            return list(self._gate.output.end([Failure(read_failure(fault))]))
        if fault:
            raise fault
        return ()

    def close(self, ending: list[Event]) -> Iterable[bytes]:
        return () if self._has_answer or self._is_over else super().close(ending)

    def _end(self, fault: Exception | None) -> None:
        self._watch(lambda: (Exchange.receive_end(self, fault), Exchange.close(self, self.ending)))
        self._is_over = True

    def _watch(self, work: Callable[[], object]) -> None:
        try:
            if not self._is_over:
                work()
        except Exception as fault:
            self._is_over = True
            self._observer.log_crash("A stage failed, so the rest of this response is not observed.")
            self._observer.end(stage_failed(fault), None)
