"""What `/metrics` shows: the default registry, or the sum of all workers' own."""

import os
from contextlib import suppress
from pathlib import Path

from prometheus_client import CollectorRegistry, generate_latest, multiprocess

WORKERS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"


def metrics_page() -> bytes:
    if not (folder := os.environ.get(WORKERS_FOLDER)):
        return generate_latest()
    _forget_dead_workers(folder)
    multiprocess.MultiProcessCollector(all_workers := CollectorRegistry())  # type: ignore[no-untyped-call]
    return generate_latest(all_workers)


def _forget_dead_workers(folder: str) -> None:
    """Their counts stay, and their open streams go. uvicorn tells nobody that it has replaced a worker."""
    for path in Path(folder).glob("gauge_live*.db"):
        if _is_dead(pid := int(path.stem.rpartition("_")[2])):
            with suppress(FileNotFoundError):  # another worker was quicker
                multiprocess.mark_process_dead(pid, folder)  # type: ignore[no-untyped-call]


def _is_dead(pid: int) -> bool:
    try:
        if os.name == "posix":  # on Windows, signal 0 is Ctrl-C
            os.kill(pid, 0)
    except OSError:  # a process of another user is no worker either
        return True
    return False
