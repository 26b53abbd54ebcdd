"""The proxy's log: its own records, uvicorn's and those of users' stages, as text or as JSON."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

_Fields = Callable[[], dict[str, object]]

_request: ContextVar[Sequence[_Fields]] = ContextVar("request", default=(dict,))
# uvicorn adds a copy of each message with colour codes.
_NO_FIELDS = frozenset({*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"})


@contextmanager
def about_request(fields: _Fields) -> Iterator[None]:
    """Whoever logs inside this block, the record gets the request's id and model."""
    holder = [fields]
    token = _request.set(holder)
    try:
        yield
    finally:
        _request.reset(token)
        # Connections and timers keep copies of this context, and `fields` would keep the whole request alive in them.
        holder[0] = fields().copy


def _fields() -> dict[str, object]:
    return _request.get()[0]()


class TextLines(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")

    def formatMessage(self, record: logging.LogRecord) -> str:
        line, request_id = super().formatMessage(record), _fields().get("request_id")
        return f"{line} [request {request_id}]" if request_id and not hasattr(record, "request_id") else line


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
        }
        extra = {name: value for name, value in vars(record).items() if name not in _NO_FIELDS | line.keys()}
        line |= _fields() | extra
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def log_config(*, as_json: bool) -> dict[str, Any]:
    """For `dictConfig`, which uvicorn calls in each worker."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"lines": {"()": JsonLines if as_json else TextLines}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "lines"}},
        "root": {"handlers": ["stderr"], "level": "INFO"},
    }
