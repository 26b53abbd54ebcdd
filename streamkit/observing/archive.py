"""The folder of faulty exchanges."""

import logging
import os
import re
import secrets
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from streamkit.observing.observer import Listener, Observer
from streamkit.wire.recording import Recording

log = logging.getLogger("streamkit")

_CREDENTIAL = re.compile(r"auth|key|secret|password|cookie|credential|(?:^|[-_])token$", re.IGNORECASE)
_CONVERSATION = ("messages", "tools", "response_format")
_SHORTEST_SECRET = 8


class Archive(Listener):
    def __init__(self, folder: str | os.PathLike[str], limit: int) -> None:
        self.room = limit
        self._folder = Path(folder).absolute()
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as fault:
            raise ValueError(f"The folder {folder} cannot be made: {fault.strerror}.") from fault
        self._lock = threading.Lock()
        self._size = self._counted_at = 0
        self._last_complaint = ""

    def ended(self, seen: Observer) -> None:
        error = seen.error
        if not (seen.is_accepted and (error or seen.counts)) or seen.has_left:
            return None
        if seen.room < 0:
            return self._complain(f"it is larger than the limit of {self.room:,} bytes")
        further = [(route, body.decode(errors="replace")) for route, body in seen.bodies[1:]]
        recording = Recording(
            body=bytes(seen.bodies[0][1]),
            request=seen.request.body,
            connection_lost=bool(error and error.__cause__ and error.kind in ("incomplete", "stalled")),
            regenerations=tuple(text for route, text in further if route != "detokenize"),
            raw_texts=tuple(text for route, text in further if route == "detokenize"),
        )
        self._save(recording, error.kind if error else next(iter(seen.counts)), seen.headers)

    def _save(self, recording: Recording, kind: str, headers: Iterable[tuple[bytes, bytes]]) -> None:
        """`headers` are the request's. They are not saved, but tell which secrets a server might echo."""
        data = _without_credentials(recording, headers)
        stamp, label = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), re.sub(r"\W", "_", kind, flags=re.ASCII)[:40]
        path = self._folder / f"{stamp}-{label}-{secrets.token_hex(4)}.sse"
        with self._lock:
            try:
                if self._used() + len(data) > self.room:
                    return self._complain(f"it would take the folder past its limit of {self.room:,} bytes")
                path.touch(mode=0o600)
                path.write_bytes(data)
                self._size, self._counted_at = self._size + len(data), self._folder.stat().st_mtime_ns
            except OSError as fault:
                self._complain(str(fault.strerror))

    def _complain(self, cause: str) -> None:
        if cause != self._last_complaint:
            self._last_complaint = cause
            log.warning("A faulty exchange was not saved in %s: %s.", self._folder, cause)

    def _used(self) -> int:
        """Count again only when a person or another worker has changed the folder."""
        if (changed_at := self._folder.stat().st_mtime_ns) != self._counted_at:
            self._size, self._counted_at = 0, changed_at
            for path in self._folder.glob("*.sse"):
                with suppress(FileNotFoundError):
                    self._size += path.stat().st_size
        return self._size


def _without_credentials(recording: Recording, headers: Iterable[tuple[bytes, bytes]]) -> bytes:
    fields = (recording.request or {}).items()
    request = _without_keys({key: value for key, value in fields if key not in _CONVERSATION})
    request |= {key: value for key, value in fields if key in _CONVERSATION}
    data = msgspec.structs.replace(recording, request=request).to_bytes()
    for name, value in headers:
        secret = value.split(b" ")[-1]
        is_placeholder = len(secret) < _SHORTEST_SECRET or (secret.isalpha() and secret.islower())  # as in "anything"
        if _CREDENTIAL.search(name.decode("latin-1")) and not is_placeholder:
            data = data.replace(secret, b"[credential]")
    return data


def _without_keys(value: Any) -> Any:
    """Some gateways take a key in the body."""
    if isinstance(value, dict):
        return {key: _without_keys(inner) for key, inner in value.items() if not _CREDENTIAL.search(key)}
    return [_without_keys(inner) for inner in value] if isinstance(value, list) else value
