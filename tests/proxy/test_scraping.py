"""The page of a proxy that has several workers."""

import os
import subprocess
import sys

from streamkit.proxy.scraping import WORKERS_FOLDER, metrics_page

WORKER = """
from prometheus_client import Counter, Gauge
Counter("streams", "").inc()
Gauge("open_streams", "", multiprocess_mode="livesum").inc()
print(flush=True)
input()
"""


def test_a_killed_workers_streams_are_no_longer_open_but_stay_counted(tmp_path, monkeypatch):
    monkeypatch.setenv(WORKERS_FOLDER, os.fspath(tmp_path))
    with subprocess.Popen([sys.executable, "-c", WORKER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        worker.stdout.readline()
        assert b"\nopen_streams 1.0" in metrics_page()
        worker.kill()
    assert b"\nopen_streams 1.0" not in metrics_page()
    assert b"\nstreams_total 1.0" in metrics_page()
