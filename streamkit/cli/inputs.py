"""Reading the files and names that commands are given."""

import json
import sys
from pathlib import Path

from streamkit.cli.exits import fail
from streamkit.jsontext import Json
from streamkit.wire.recording import Recording


def read_recording(path: Path) -> Recording:
    if not (data := _read(path)).strip():
        fail(f"{_name(path)} is empty.")
    try:
        return Recording.from_bytes(data)
    except (ValueError, RecursionError) as fault:
        fail(f"The first line of {_name(path)} is not a recording's header: {fault}.")


def read_request(path: Path) -> Json:
    try:
        request = json.loads(_read(path))
    except (ValueError, RecursionError) as fault:
        fail(f"{_name(path)} is not JSON: {fault}.")
    if not (isinstance(request, dict) and request.keys() & {"model", "messages", "tools"}):
        fail(f"{_name(path)} is not the body of a chat request, which is an object with `messages` or `tools`.")
    return request


def _read(path: Path) -> bytes:
    try:
        return sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    except OSError as fault:
        fail(f"Cannot read {path}: {fault.strerror}.")


def _name(path: Path) -> str:
    return "Standard input" if str(path) == "-" else str(path)
