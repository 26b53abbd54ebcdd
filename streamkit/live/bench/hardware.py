"""Names the machine that the client runs on."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from pathlib import Path


def hardware() -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    gpus = _output("nvidia-smi", "--query-gpu=name", "--format=csv,noheader").splitlines()
    parts = [
        f"{_processor()} ({cores} {'core' if cores == 1 else 'cores'})",
        *(f"{gpus.count(name)} x {name}" for name in dict.fromkeys(gpus)),
        f"{platform.system()} {platform.machine()}",
        f"{platform.python_implementation()} {platform.python_version()}",
    ]
    return ", ".join(parts)


def _processor() -> str:
    with suppress(OSError):
        if match := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M):
            return match[1].strip()
    return _output("sysctl", "-n", "machdep.cpu.brand_string") or platform.processor() or "An unknown processor"


def _output(*command: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout.strip()
    return ""
