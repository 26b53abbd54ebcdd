"""What `/metrics` shows."""

import os
import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

from streamkit.errors import KINDS
from streamkit.events import Notice
from streamkit.observing.observer import Listener, Observer

WORKERS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_MOST_KINDS = 40
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)


class Metrics(Listener):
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

    def began(self, seen: Observer) -> None:
        self._streams.inc()
        self._open.inc()

    def first_output(self, seen: Observer) -> None:
        self._first_token.observe(time.monotonic() - seen.began_at)

    def notice(self, seen: Observer, notice: Notice) -> None:
        self._notices.labels(self._bounded(notice.kind)).inc()

    def ended(self, seen: Observer) -> None:
        self._open.dec()
        if error := seen.error:
            self._errors.labels(error.kind if error.kind in KINDS else self._bounded(error.kind)).inc()

    def page(self) -> bytes:
        if WORKERS_FOLDER not in os.environ:
            return generate_latest(self._registry)
        multiprocess.MultiProcessCollector(all_workers := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(all_workers)

    def _bounded(self, kind: str) -> str:
        if len(self._kinds) < _MOST_KINDS:
            self._kinds.add(kind)
        return kind if kind in self._kinds else "other"
