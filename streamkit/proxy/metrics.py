"""What `/metrics` shows."""

import os

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

from streamkit.drivers.guard import Monitor
from streamkit.errors import KINDS

WORKERS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_MOST_KINDS = 40
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)


class Metrics(Monitor):
    """No label comes from a client or a model. Users' stages may make up kinds, so their number is capped."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._streams = Counter("streamkit_streams", "Chat completions begun.", registry=registry)
        self._open = Gauge(
            "streamkit_open_streams", "Chat completions in progress.", registry=registry, multiprocess_mode="livesum"
        )
        self._first_token = Histogram(
            "streamkit_first_token_seconds",
            "From the request to its first output.",
            registry=registry,
            buckets=_SECONDS,
        )
        self._notices = Counter("streamkit_notices", "Repairs and other notices.", ["kind"], registry=registry)
        self._errors = Counter("streamkit_errors", "Responses that failed.", ["kind"], registry=registry)
        self._kinds: set[str] = set()

    def began(self) -> None:
        self._streams.inc()
        self._open.inc()

    def first_output(self, seconds: float) -> None:
        self._first_token.observe(seconds)

    def notice(self, kind: str) -> None:
        self._notices.labels(self._bounded(kind)).inc()

    def error(self, kind: str) -> None:
        self._errors.labels(kind if kind in KINDS else self._bounded(kind)).inc()

    def ended(self) -> None:
        self._open.dec()

    def page(self) -> bytes:
        if WORKERS_FOLDER not in os.environ:
            return generate_latest(self._registry)
        multiprocess.MultiProcessCollector(all_workers := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(all_workers)

    def _bounded(self, kind: str) -> str:
        if len(self._kinds) < _MOST_KINDS:
            self._kinds.add(kind)
        return kind if kind in self._kinds else "other"
