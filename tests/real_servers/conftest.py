"""These tests need what `gpu_ci/cpu/install.sh` and `install_fleet.sh` install."""

from contextlib import ExitStack, contextmanager
from functools import cache
from types import SimpleNamespace

import pytest

from gpu_ci.backends import scripted
from gpu_ci.cpu import HOME
from gpu_ci.processes import free_port, running


@pytest.fixture(scope="session")
def vllm(tmp_path_factory):
    """Starts vLLM's real server with scripted tokens, and gives its base URL and its log."""

    @contextmanager
    def start(family, *flags, **environment):
        port, log = free_port(), tmp_path_factory.mktemp("vllm") / "log"
        command = [HOME / "vllm/bin/python", "-m", "gpu_ci.cpu.scripted_vllm", "serve", HOME / "tokenizers" / family]
        command += ["--host", "127.0.0.1", "--port", str(port), "--disable-log-stats", *flags]
        with running(command, f"http://127.0.0.1:{port}/health", log, environment=environment):
            yield f"http://127.0.0.1:{port}/v1", log

    return start


@pytest.fixture(scope="session")
def well_set_up(tmp_path_factory):
    """Gives a family's server as the launcher starts it, with the right parsers. Each is started only once."""

    @cache
    def start(family):
        port, log = free_port(), tmp_path_factory.mktemp("vllm") / "log"
        server = scripted(family, "right", 1)
        command = [*server.command, "--host", "127.0.0.1", "--port", str(port)]
        servers.enter_context(running(command, f"http://127.0.0.1:{port}/health", log))
        return SimpleNamespace(family=family, model=server.model, url=f"http://127.0.0.1:{port}/v1", log=log)

    with ExitStack() as servers:
        yield start
