"""Starting a server, waiting for it, and always stopping it."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx


class DidNotStart(Exception):
    pass


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def running(
    command: Sequence[str], health_url: str, log: Path, *, patience: float = 300, environment: Mapping[str, str] = {}
) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as output:
        # A group of its own, since vLLM's engine is a child process that would keep the GPU.
        process = subprocess.Popen(
            command, stdout=output, stderr=subprocess.STDOUT, env={**os.environ, **environment}, start_new_session=True
        )
    try:
        _wait_until_healthy(process, health_url, log, patience)
        yield process
    finally:
        _stop(process)


def tail(log: Path) -> str:
    return "\n".join([f"Its log, {log}, ends:", *log.read_text(errors="replace").splitlines()[-15:]])


def _stop(process: subprocess.Popen[bytes]) -> None:
    try:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(30)
    finally:  # a second Ctrl-C cuts the wait short, and must not spare the server
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _wait_until_healthy(process: subprocess.Popen[bytes], url: str, log: Path, patience: float) -> None:
    deadline = time.monotonic() + patience
    with httpx.Client(trust_env=False) as client:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if client.get(url).is_success:
                    return
            time.sleep(0.1)
    cause = f"was not healthy after {patience:g} s" if process.poll() is None else f"exited with {process.returncode}"
    raise DidNotStart(f"The server {cause}. {tail(log)}")
