"""The command that serves a model on each back end, with the right tool parser or a wrong one."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpu_ci import needs
from gpu_ci.cpu import HOME
from gpu_ci.models import MODELS, Family

PARSERS = ("right", "wrong")
_SIZES = (
    # The memory in the table leaves no room for the models' whole context.
    *("--max-model-len", "16384"),
    # vLLM does not start without a Mamba block of Qwen's for each sequence, and on an H100 it assumes 1,024.
    *("--max-num-seqs", "32"),
    # The cache of Gemma's sliding windows must hold every token in flight.
    *("--max-num-batched-tokens", "2048"),
)


@dataclass(frozen=True, slots=True)
class Server:
    model: str
    """Its name in the API, which the reports repeat."""
    command: Sequence[str]
    """All but the host and the port."""
    missing: Callable[[], str | None]
    """Says what the machine lacks to start it."""
    brief_max_tokens: int | None = None
    """For a server so slow that a brief run must cut its answers short."""

    @property
    def environment(self) -> dict[str, str]:
        """As if its virtual environment were active: vLLM turns FlashInfer off unless `ninja` is on the PATH."""
        return {"PATH": os.pathsep.join([str(Path(self.command[0]).parent), *os.get_exec_path()])}


def vllm(name: str, parser: str, gpus: int) -> Server:
    model = MODELS[name]
    command = [needs.find("vllm") or "vllm", "serve", model.hub_id, *_parsing(model.family, parser)]
    command += [*model.family.weight_flags, *_SIZES]
    if gpus > 1:
        command += ["--tensor-parallel-size", str(gpus)]
    return Server(
        model.hub_id,
        command,
        lambda: needs.gpu_memory(model.memory_gb, gpus) or needs.program("vllm") or needs.access(model.hub_id),
    )


def scripted(name: str, parser: str, gpus: int) -> Server:
    # Under the hub's name, so that it gets the very requests that the real model would.
    family, model = MODELS[name].family, MODELS[name].hub_id
    python, tokenizer = HOME / "vllm/bin/python", HOME / "tokenizers" / family.name
    command = [str(python), "-m", "gpu_ci.cpu.scripted_vllm", "serve", str(tokenizer), *_parsing(family, parser)]
    command += ["--served-model-name", model, "--disable-log-stats"]
    return Server(model, command, lambda: needs.installed(python, tokenizer))


def llama(name: str, parser: str, gpus: int) -> Server:
    program, weights, model = HOME / "llama/bin/llama-server", HOME / "smollm2.gguf", "SmolLM2-135M-Instruct"
    template = Path(__file__).with_name("cpu") / "smollm2_tools.jinja"
    command = [str(program), "--model", str(weights), "--alias", model, "--ctx-size", "8192", "--parallel", "1"]
    # Its threads spin while they wait for each other, which is ruinous when a core is shared.
    command += ["--threads", "1", "--jinja", "--chat-template-file", str(template)]
    # It derives its parser from the template, so the only wrong one is none.
    if parser == "wrong":
        command += ["--skip-chat-parsing"]
    return Server(model, command, lambda: needs.installed(program, weights), brief_max_tokens=16)


def _parsing(family: Family, parser: str) -> list[str]:
    name = family.right_parser if parser == "right" else family.wrong_parser
    return ["--enable-auto-tool-choice", "--tool-call-parser", name, *family.flags]


@dataclass(frozen=True, slots=True)
class Backend:
    server: Callable[[str, str, int], Server]
    models: Sequence[str]
    defaults: Sequence[str]
    description: str


_MAIN = ("gemma", "qwen", "mistral")
BACKENDS = {
    "vllm": Backend(vllm, tuple(MODELS), _MAIN, "vLLM on a GPU"),
    "scripted": Backend(scripted, _MAIN, _MAIN, "vLLM with a scripted engine, which says nothing about any model"),
    "llama": Backend(llama, ("smollm2",), ("smollm2",), "llama.cpp on one CPU thread"),
}
