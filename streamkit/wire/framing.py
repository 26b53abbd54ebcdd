"""Splits a body into JSON payloads, whether it is SSE, JSON lines or one JSON document."""

import codecs
import re
from collections.abc import Iterator

import msgspec

from streamkit.errors import malformed
from streamkit.limits import Limits, exceeded

DONE = b"[DONE]"

_FIELD = re.compile(rb"[\w-]+:")
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


class ErrorPayload(bytes):
    """A payload that the server labelled as an error, whatever it holds."""


class UnendedPayload(bytes):
    """A payload that the end of the body may have cut."""


def framed(payload: bytes) -> bytes:
    return b"data: %b\n\n" % payload


def chunkwise(data: bytes) -> list[bytes]:
    """`data` cut after each blank line. As with any cut, what it means stays the same."""
    if not 0 <= data.find(b"\n\n") < len(data) - 2:
        return [data]
    *whole, rest = data.split(b"\n\n")
    return [event + b"\n\n" for event in whole] + ([rest] if rest else [])


def _is_json(data: bytes | bytearray) -> bool:
    try:
        _check_json(data)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


class Framer:
    """Follows the SSE standard, and also reads what real servers send in its place."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._event_size = limits, limits.event_size
        self._line = bytearray()
        self._data = bytearray()
        self._data_lines = 0
        self._name = self._unknown_field = b""
        self._in_document = False
        self._after_cr = False
        self._saw_payload = False
        self._between_events = False

    def lone_payload(self, data: bytes) -> bytes | None:
        """The payload of a read that is exactly one plain event, as nearly all are. Others go to `feed`."""
        if (
            self._between_events
            and data.find(10) == len(data) - 2 < self._event_size
            and data[-1] == 10
            and data[:7] == b"data: {"
            and 13 not in data
        ):
            return data[6:-2]
        return None

    def end(self) -> Iterator[bytes]:
        """The standard drops an event that no blank line ends, but that is often the error."""
        last_line, self._line = bytes(self._line), bytearray()
        yield from self._read_line(last_line) if last_line else ()
        for payload in self._dispatch():
            yield payload if isinstance(payload, ErrorPayload) else UnendedPayload(payload)
        if b":" in self._unknown_field and not self._saw_payload:  # as in "Error: no such model"
            raise malformed("it is neither an event stream nor JSON", self._unknown_field)

    def feed(self, data: bytes) -> Iterator[bytes]:
        if not data:
            return
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        *lines, rest = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
        if lines and self._line:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        for line in lines:
            yield from self._read_line(line)
        self._line += rest
        self._check_size(len(self._line))
        self._between_events = self._saw_payload and not (
            self._line or self._data_lines or self._name or self._after_cr
        )

    def _read_line(self, line: bytes) -> Iterator[bytes]:
        self._check_size(len(line))
        if not self._saw_payload:
            line = line.removeprefix(codecs.BOM_UTF8)
        name, _, value = line.lstrip().partition(b":")
        if name == b"data":
            self._in_document = False
            if self._data_lines == 1 and _is_json(self._data):  # the blank line was lost
                yield from self._dispatch()
            self._add(value.removeprefix(b" "))
        elif self._in_document:
            self._add(line)
        elif not line.strip():
            yield from self._dispatch()
        elif name == b"event":
            self._name = value.strip()
        elif name == b"error":  # older llama.cpp
            yield from self._dispatch()
            yield ErrorPayload(value.strip())
        elif line.lstrip().startswith((b"{", b"[")):
            yield from self._dispatch()
            self._add(line)
            self._in_document = line != DONE and not _is_json(line)
            if not self._in_document:
                yield from self._dispatch()
        elif name not in (b"", b"id", b"retry"):
            if not (self._saw_payload or _FIELD.match(line) or b"data".startswith(line) or b"event".startswith(line)):
                raise malformed("it is neither an event stream nor JSON", line)
            self._unknown_field = line

    def _add(self, line: bytes) -> None:
        self._data += b"\n" + line if self._data_lines else line
        self._data_lines += 1
        self._saw_payload = True

    def _dispatch(self) -> Iterator[bytes]:
        payload, name = bytes(self._data).strip(), self._name
        self._data.clear()
        self._data_lines, self._name = 0, b""
        if name == b"error":
            yield ErrorPayload(payload)
        elif payload and not payload.startswith(b":") and name not in (b"ping", b"keepalive", b"heartbeat"):
            yield payload

    def _check_size(self, pending: int) -> None:
        if len(self._data) + pending > self._event_size:
            raise exceeded(self._limits, "event_size")
