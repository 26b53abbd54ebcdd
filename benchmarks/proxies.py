"""How to start each proxy, with one worker, in front of an upstream on this machine."""

import json
import resource
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.load import KEY
from gpu_ci.processes import free_port, running

_NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events { worker_connections 8192; }
http {
    access_log off; client_max_body_size 64m; client_body_buffer_size 1m;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    upstream behind { server %s; keepalive 100; }
    server {
        listen 127.0.0.1:%d backlog=2048;
        location / {
            proxy_pass http://behind; proxy_buffering off; proxy_http_version 1.1; proxy_set_header Connection "";
        }
    }
}
"""


class Launch(NamedTuple):
    arguments: list[str]
    health_path: str
    environment: dict[str, str] = {}  # noqa: RUF012


def _nginx(upstream: str, port: int, folder: Path) -> Launch:
    (folder / "nginx.conf").write_text(_NGINX % (upstream.removeprefix("http://"), port))
    return Launch(["-p", str(folder), "-c", "nginx.conf", "-e", "stderr"], "/health")


def _router(upstream: str, port: int, _: Path) -> Launch:
    # Its default policy also keeps a tree of the prompts, which one upstream does not need.
    options = ["--policy", "round_robin", "--log-level", "error", "--prometheus-port", str(free_port())]
    return Launch(["--worker-urls", upstream, "--port", str(port), *options], "/health", {"TOKIO_WORKER_THREADS": "1"})


def _streamkit(upstream: str, port: int, _: Path) -> Launch:
    return Launch(["-m", "streamkit", "serve", "--upstream", f"{upstream}/v1", "--port", str(port)], "/healthz")


def _litellm(upstream: str, port: int, folder: Path) -> Launch:
    model = {"model": "hosted_vllm/m", "api_base": f"{upstream}/v1", "api_key": "none"}
    config = folder / "litellm.yaml"
    config.write_text(json.dumps({"model_list": [{"model_name": "m", "litellm_params": model}]}))
    # Without the local map it fetches prices as it starts.
    environment = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": KEY}
    arguments = ["--config", str(config), "--host", "127.0.0.1", "--port", str(port)]
    return Launch(arguments, "/health/liveliness", environment)


_LAUNCHES: dict[str, Callable[[str, int, Path], Launch]] = {
    "nginx": _nginx,
    "vllm-router": _router,
    "streamkit": _streamkit,
    "LiteLLM": _litellm,
}


class Running(NamedTuple):
    port: int
    process: psutil.Process

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])

    def memory(self) -> int:
        return self.process.memory_info().rss


def allow_many_connections() -> None:
    """The proxies inherit the limit."""
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard_limit, 65536), hard_limit))


@contextmanager
def started(
    name: str, upstream: str, program: str = sys.executable, more_arguments: Sequence[str] = ()
) -> Iterator[Running]:
    """It blocks until the proxy is healthy, and some ask the upstream first. So enter it in a thread."""
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        arguments, health_path, environment = _LAUNCHES[name](upstream, port, Path(folder))
        health_url = f"http://127.0.0.1:{port}{health_path}"
        command = [program, *arguments, *more_arguments]
        with running(command, health_url, Path(folder, "log"), environment=environment) as process:
            yield Running(port, psutil.Process(process.pid))
