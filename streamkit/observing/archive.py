"""Saves faulty exchanges, in a way that no fault of the disk can reach a request."""

import os
import re
import secrets
import threading
import time
from collections.abc import Iterable
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from streamkit.advice import advice
from streamkit.observing.folder import Folder, Full
from streamkit.observing.observer import Listener, Observer
from streamkit.observing.outcomes import ROUTINE
from streamkit.wire.recording import Recording

_CREDENTIAL = re.compile(r"auth|key|secret|password|cookie|credential|(?:^|[-_])token$", re.IGNORECASE)
_CONVERSATION = ("messages", "tools", "response_format")
_SHORTEST_SECRET = 8
_MOST_UNSAVED = 128
_SECONDS_TO_WAIT = 0.1


class Archive(Listener):
    """Each exchange is saved in a thread of its own, which Python lets finish before it exits.

    On a healthy disk that takes a moment, and the response's end waits for it, so that the caller finds the file. Once
    a save is slow, no response waits until one has been quick again.
    """

    def __init__(self, folder: str | os.PathLike[str], limit: int, *, rotates: bool = False) -> None:
        self.room = limit
        self._folder = Folder(Path(folder).absolute(), limit, rotates=rotates)
        try:
            self._folder.make()
        except OSError as fault:
            raise ValueError(f"The folder {folder} cannot be made: {fault.strerror}. Choose another one.") from fault
        self._saving = threading.Lock()
        self._unsaved: set[threading.Event] = set()
        self._was_quick = True
        self._last_complaint = ""

    def ended(self, seen: Observer) -> None:
        is_faulty = seen.is_accepted and (seen.error or seen.counts.keys() - ROUTINE)
        if not is_faulty or seen.has_left:
            return
        if seen.room < 0:
            self._complain(seen, f"it is larger than the limit of {self.room:,} bytes", advice("Raise {save_limit}."))
        elif len(self._unsaved) >= _MOST_UNSAVED:
            self._complain(seen, "the disk is too slow", advice("Point {save_to} at a faster one."))
        else:
            self._start_saving(seen)

    def _start_saving(self, seen: Observer) -> None:
        is_worth_waiting = self._was_quick and not self._unsaved
        released = threading.Event()
        self._unsaved.add(released)
        save = partial(copy_context().run, self._save, seen, released)  # Its advice must fit the way in.
        try:
            threading.Thread(target=save, name="streamkit-save", daemon=False).start()
        except RuntimeError:
            self._unsaved.discard(released)
            self._complain(seen, "no thread can be started", "Check the process's limit on threads.")
            return
        if is_worth_waiting:
            released.wait(_SECONDS_TO_WAIT)

    def _save(self, seen: Observer, released: threading.Event) -> None:
        with self._saving:
            began = time.monotonic()
            try:
                data = _without_credentials(_recording_of(seen), seen.headers)
                self._folder.add(_name_for(seen), data, on_long_count=released.set)
                self._last_complaint = ""
            except Full:
                remedy = advice("Empty it, raise {save_limit}, or set {save_rotate}.")
                self._complain(seen, f"it would take the folder past its limit of {self.room:,} bytes", remedy)
            except OSError as fault:
                self._complain(seen, str(fault.strerror), "Check the folder's permissions and the free space.")
            except RecursionError:
                self._complain(seen, "its request is nested too deeply", "Check the client that sent it.")
            except Exception:
                seen.log_crash("A faulty exchange could not be saved. Please report this, with the traceback.")
            self._was_quick = time.monotonic() - began < _SECONDS_TO_WAIT / 2
        self._unsaved.discard(released)
        released.set()

    def _complain(self, seen: Observer, cause: str, remedy: str) -> None:
        if cause != self._last_complaint:
            self._last_complaint = cause
            seen.warn(f"A faulty exchange was not saved in {self._folder.path}: {cause}. {remedy}")


def _recording_of(seen: Observer) -> Recording:
    error = seen.error
    further = [(route, body.decode(errors="replace")) for route, body in seen.bodies[1:]]
    return Recording(
        body=bytes(seen.bodies[0][1]),
        request=seen.request.body,
        request_id=seen.request_id,
        connection_lost=bool(error and error.__cause__ and error.kind in ("incomplete", "stalled")),
        regenerations=tuple(text for route, text in further if route != "detokenize"),
        raw_texts=tuple(text for route, text in further if route == "detokenize"),
    )


def _name_for(seen: Observer) -> str:
    kind = seen.error.kind if seen.error else next(iter(seen.counts))
    words = (re.sub(r"[^\w-]", "_", word, flags=re.ASCII) for word in (kind[:40], seen.request_id[:64]))
    return "-".join([time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), *words, secrets.token_hex(4)]) + ".sse"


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
