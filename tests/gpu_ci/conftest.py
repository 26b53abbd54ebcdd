import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """A folder in which every program that the launcher calls is a stand-in."""
    source = Path(__file__).with_name("stand_in.py").read_text()
    (tmp_path / "benchmarks").mkdir()
    (tmp_path / "benchmarks/__init__.py").touch()
    for name in ("vllm", "nvidia-smi", "hf", "streamkit.py", "benchmarks/bfcl.py"):
        (tmp_path / name).write_text(f"#!{sys.executable} -S\n{source}")
        (tmp_path / name).chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    return tmp_path
