"""A real Valkey server, from the path or from where tests/frameworks/install.sh puts it."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import redis

from gpu_ci.processes import free_port
from tests.support import ROOT

TOOLS_HOME = Path(os.environ.get("GPU_CI_HOME", ROOT / ".gpu_ci"))
VALKEY = shutil.which("valkey-server", path=TOOLS_HOME / "valkey/bin") or shutil.which("valkey-server")


@contextmanager
def valkey(port=None):
    """Gives its URL."""
    assert VALKEY, "Run tests/frameworks/install.sh first."
    port = port or free_port()
    words = [VALKEY, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", "secret"]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        try:
            with redis.Redis("127.0.0.1", port, password="secret", retry=None) as client:
                while not _answers(client):
                    assert process.poll() is None
                    time.sleep(0.02)
            yield f"valkey://:secret@127.0.0.1:{port}"
        finally:
            process.kill()


def _answers(client):
    try:
        return client.ping()
    except redis.ConnectionError:
        return False
