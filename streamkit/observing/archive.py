"""The folder of faulty exchanges."""

import os
import re
import secrets
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from streamkit.observing.observer import Listener, Observer
from streamkit.wire.recording import Recording

_CREDENTIAL = re.compile(r"auth|key|secret|password|cookie|credential|(?:^|[-_])token$", re.IGNORECASE)
_CONVERSATION = ("messages", "tools", "response_format")
_SHORTEST_SECRET = 8
_OWN_NAME = re.compile(r"\d{8}T\d{6}Z-.*-[0-9a-f]{8}\.sse")


class _SavedFile(NamedTuple):
    written_at: int
    size: int
    path: Path


class Archive(Listener):
    def __init__(self, folder: str | os.PathLike[str], limit: int, *, rotates: bool = False) -> None:
        self.room, self._rotates = limit, rotates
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
            return self._complain(seen, f"it is larger than the limit of {self.room:,} bytes")
        further = [(route, body.decode(errors="replace")) for route, body in seen.bodies[1:]]
        recording = Recording(
            body=bytes(seen.bodies[0][1]),
            request=seen.request.body,
            request_id=seen.request_id,
            connection_lost=bool(error and error.__cause__ and error.kind in ("incomplete", "stalled")),
            regenerations=tuple(text for route, text in further if route != "detokenize"),
            raw_texts=tuple(text for route, text in further if route == "detokenize"),
        )
        self._save(_without_credentials(recording, seen.headers), seen)

    def _save(self, data: bytes, seen: Observer) -> None:
        with self._lock:
            try:
                if self._rotates:
                    self._make_room(len(data))
                if self._used() + len(data) > self.room:
                    return self._complain(seen, f"it would take the folder past its limit of {self.room:,} bytes")
                _write_whole(self._folder / _name_for(seen), data)
                self._size, self._counted_at = self._size + len(data), self._folder.stat().st_mtime_ns
            except OSError as fault:
                self._complain(seen, str(fault.strerror))

    def _make_room(self, size: int) -> None:
        """Drop the oldest of the files that were saved here. A tenth goes at once, so that this is seldom done."""
        if (excess := self._used() + size - self.room) <= 0:
            return
        own = sorted(file for file in self._files() if _OWN_NAME.fullmatch(file.path.name))
        if sum(file.size for file in own) < excess:
            return
        for file in own:
            file.path.unlink(missing_ok=True)
            self._size -= file.size
            if self._size + size <= 0.9 * self.room:
                break
        self._counted_at = self._folder.stat().st_mtime_ns

    def _complain(self, seen: Observer, cause: str) -> None:
        if cause != self._last_complaint:
            self._last_complaint = cause
            seen.warn(f"A faulty exchange was not saved in {self._folder}: {cause}.")

    def _used(self) -> int:
        """Count again only when a person or another worker has changed the folder."""
        if (changed_at := self._folder.stat().st_mtime_ns) != self._counted_at:
            self._size, self._counted_at = sum(file.size for file in self._files()), changed_at
        return self._size

    def _files(self) -> Iterator[_SavedFile]:
        for path in self._folder.glob("*.sse"):
            with suppress(FileNotFoundError):
                status = path.stat()
                yield _SavedFile(status.st_mtime_ns, status.st_size, path)


def _name_for(seen: Observer) -> str:
    kind = seen.error.kind if seen.error else next(iter(seen.counts))
    words = (re.sub(r"[^\w-]", "_", word, flags=re.ASCII) for word in (kind[:40], seen.request_id[:64]))
    return "-".join([time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), *words, secrets.token_hex(4)]) + ".sse"


def _write_whole(path: Path, data: bytes) -> None:
    """Nobody sees the file before it is complete, and a write that fails leaves nothing."""
    draft = path.with_name(f".{path.stem}.part")
    try:
        draft.touch(mode=0o600)
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _without_credentials(recording: Recording, headers: Iterable[tuple[bytes, bytes]]) -> bytes:
    """`headers` are the request's. They are not saved, but tell which secrets a server might echo."""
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
