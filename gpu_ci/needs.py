"""What a server needs. Each test gives a sentence that says what is missing, or None."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

_GB_PER_MIB = 2**20 / 1e9
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def find(name: str) -> str | None:
    """Also looks in this Python's environment, which need not be activated."""
    return shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)


def program(name: str) -> str | None:
    return None if find(name) else f"The command {name} is not installed. Run: pip install '.[gpu]'"


def installed(*paths: Path) -> str | None:
    absent = next((path for path in paths if not path.exists()), None)
    return f"{absent} does not exist. Run gpu_ci/cpu/install.sh, or set GPU_CI_HOME." if absent else None


def gpu_memory(needed_gb: int, count: int) -> str | None:
    instead = "To run without one, use --backend scripted or --backend llama."
    if not (smi := find("nvidia-smi")):
        return f"No GPU was found: nvidia-smi is not installed. {instead}"
    worked, output = _ask(smi, "--query-gpu=index,uuid,memory.free,name", "--format=csv,noheader,nounits")
    if not worked:
        return f"No GPU was found: nvidia-smi said {output!r}. {instead}"
    gpus = [row for line in output.splitlines() if len(row := line.split(", ", 3)) == 4]
    # nvidia-smi ignores this variable, and vLLM obeys it.
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        wanted = [name.strip() for name in visible.split(",") if name.strip()]
        if any(name.startswith("MIG-") for name in wanted):
            return None  # the query does not list slices, so vLLM is left to judge
        gpus = [gpu for name in wanted for gpu in gpus if gpu[0] == name or gpu[1].startswith(name)]
    if len(gpus) < count:
        return f"GPUs needed: {count}. Visible: {len(gpus)}. Check --gpus and CUDA_VISIBLE_DEVICES."
    gpus = gpus[:count]
    if not all(gpu[2].isdigit() for gpu in gpus):
        return None  # a GPU that shares the system's memory gives no figure
    # The weights are split evenly, so the fullest GPU sets the limit.
    free_gb = min(int(gpu[2]) for gpu in gpus) * count * _GB_PER_MIB
    if free_gb >= needed_gb:
        return None
    return (
        f"The model needs {needed_gb} GB of GPU memory, and {free_gb:.1f} GB is free on "
        f"{' + '.join(gpu[3] for gpu in gpus)}. Free some, raise --gpus, or choose a smaller model."
    )


def access(hub_id: str) -> str | None:
    """Fetches one small file with the hub's own client, which knows the token, the cache and offline mode."""
    if not (client := find("hf")):
        return program("hf")
    worked, output = _ask(client, "download", hub_id, "config.json")
    if worked:
        return None
    if any(sign in output.lower() for sign in ("gated repo", "requires approval")):
        return (
            f"{hub_id} is gated. Accept its terms on its Hugging Face page, and set HF_TOKEN to that account's token."
        )
    return f"{hub_id} cannot be downloaded. Check the network and HF_TOKEN. hf said: {' '.join(output.split())[-300:]}"


def _ask(*command: str) -> tuple[bool, str]:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=120)
    except subprocess.TimeoutExpired:
        return False, "nothing for 120 s"
    return done.returncode == 0, _COLOUR.sub("", done.stdout + done.stderr).strip()
