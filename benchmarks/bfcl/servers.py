"""vLLM's real server with SmolLM3's tokenizer and template, a scripted engine, and one of three tool parsers."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.bfcl.answers import MODEL
from benchmarks.bfcl.question import CannotRun
from gpu_ci.cpu import HOME
from gpu_ci.processes import free_port, running

PARSERS = {"right": "hermes", "leaking": "llama3_json", "swallowing": "qwen3_xml"}


@contextmanager
def scripted_vllm(parser: str) -> Iterator[str]:
    """Gives its base URL. It takes the tokenizer and the template from the Hugging Face Hub, and no weights."""
    python, port = HOME / "vllm/bin/python", free_port()
    if not python.exists():
        raise CannotRun(f"{python} is missing. Run gpu_ci/cpu/install.sh, or ask a live model with --url.")
    command = [str(python), "-m", "gpu_ci.cpu.scripted_vllm", "serve", MODEL, "--disable-log-stats"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--max-model-len", "8192"]
    command += ["--enable-auto-tool-choice", "--tool-call-parser", PARSERS[parser]]
    with tempfile.TemporaryDirectory() as folder:
        with running(command, f"http://127.0.0.1:{port}/health", Path(folder, "server.log"), patience=900):
            yield f"http://127.0.0.1:{port}/v1"
