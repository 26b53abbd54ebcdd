"""LiteLLM's library, in a process of its own, since its requirements clash with the project's."""

import pickle
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.support import ROOT

_worker_seconds = 0.0


def cpu_seconds() -> float:
    """One clock for all contenders: this process's CPU time, and what the worker has reported."""
    return time.process_time() + _worker_seconds


@contextmanager
def litellm_peer(litellm: Path) -> Iterator[Callable[..., Any]]:
    """Gives a function that sends a command to `litellm_worker`, run by the Python beside the `litellm` command."""
    command = [litellm.absolute().with_name("python"), "-m", "benchmarks.litellm_worker"]
    with tempfile.TemporaryFile() as log:
        with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log) as worker:

            def ask(*message: object) -> Any:
                global _worker_seconds
                try:
                    pickle.dump(message, worker.stdin)
                    worker.stdin.flush()
                    answer, seconds = pickle.load(worker.stdout)
                except (EOFError, BrokenPipeError):
                    log.seek(0)
                    raise RuntimeError(f"LiteLLM's process ended:\n{log.read()[-2000:].decode()}") from None
                _worker_seconds += seconds
                return answer

            yield ask
