"""Prometheus metrics, in the default registry. That is what vLLM's `/metrics` shows too."""

import threading
import time
from typing import get_args

from prometheus_client import Counter, Gauge, Histogram

from streamkit.errors import KINDS
from streamkit.observing.observer import Listener, Observer
from streamkit.observing.outcomes import Verdict

_MOST_MODELS = _MOST_KINDS = 100
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)

_OPEN = Gauge("streamkit_open_streams", "Chat completions in progress.", multiprocess_mode="livesum")
_RESPONSES = Counter("streamkit_responses", "Responses, by how they ended.", ["model", "outcome"])
_WITH_NOTICE = Counter("streamkit_responses_with_notice", "Responses with a kind of notice.", ["model", "kind"])
_WITH_ERROR = Counter("streamkit_responses_with_error", "Responses that ended in an error.", ["model", "kind"])
_SECOND_TRIES = Counter("streamkit_second_tries", "Steps that were generated again.", ["model"])
_FIRST_TOKEN = Histogram(
    "streamkit_model_first_token_seconds", "From the request to its first output.", ["model"], buckets=_SECONDS
)


class Metrics(Listener):
    """Clients make up models and users' stages make up kinds, so the number of both is capped."""

    def __init__(self) -> None:
        self._models: set[str] = set()
        self._kinds: set[str] = set()
        self._lock = threading.Lock()

    def began(self, seen: Observer) -> None:
        _OPEN.inc()

    def first_output(self, seen: Observer) -> None:
        seconds = time.monotonic() - seen.began_at
        _FIRST_TOKEN.labels(self._model(seen)).observe(seconds)

    def ended(self, seen: Observer) -> None:
        _OPEN.dec()
        model = self._model(seen)
        _RESPONSES.labels(model, seen.outcome).inc()
        for kind in set(map(self._kind, seen.counts)):
            _WITH_NOTICE.labels(model, kind).inc()
        if tries := seen.counts["second_try"] + seen.counts["failed_second_try"]:
            _SECOND_TRIES.labels(model).inc(tries)
        if error := seen.error:
            kind = error.kind if error.kind in KINDS else self._kind(error.kind)
            _WITH_ERROR.labels(model, kind).inc()

    def _model(self, seen: Observer) -> str:
        """A name becomes a label once the upstream has accepted a request for it."""
        with self._lock:
            if seen.model not in self._models:
                # Some servers say that there is no such model only inside a 200.
                is_served = seen.is_accepted and not (seen.error and seen.error.status in (400, 401, 403, 404))
                if not (seen.model and is_served):
                    return "unknown"
                if len(self._models) >= _MOST_MODELS:
                    return "other"
                self._models.add(seen.model)
                # `rate` misses the first count of a series that did not begin at zero.
                for outcome in get_args(Verdict):
                    _RESPONSES.labels(seen.model, outcome)
                _SECOND_TRIES.labels(seen.model)
        return seen.model

    def _kind(self, kind: str) -> str:
        if len(self._kinds) < _MOST_KINDS:
            self._kinds.add(kind)
        return kind if kind in self._kinds else "other"


METRICS = Metrics()
"""The process has one, as it has one default registry."""
