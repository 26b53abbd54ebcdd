import pytest

from gpu_ci import needs

GPUS = {
    # rule                                         visible     GB   count  the complaint
    "a model that fits is let through":            ("1",       75,  1, None),
    "the first GPU is the one that vLLM takes":    (None,      75,  1, "75 GB of GPU memory, and 41.9 GB is free"),
    "a GPU may be named by its id":                ("GPU-bb",  75,  1, None),
    "two GPUs hold twice as much":                 ("0,1",     75,  2, None),
    "the fullest GPU limits the others":           ("0,1",     100, 2, "83.9 GB is free on NVIDIA A100 + NVIDIA H100"),
    "hidden GPUs do not count":                    ("",        1,   1, "GPUs needed: 1. Visible: 0"),
    "a slice of a GPU is left for vLLM to judge":  ("MIG-cc",  75,  1, None),
}  # fmt: skip


@pytest.mark.parametrize(("visible", "needed", "count", "complaint"), GPUS.values(), ids=list(GPUS))
def test_gpu_memory(monkeypatch, visible, needed, count, complaint):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    missing = needs.gpu_memory(needed, count)
    assert complaint in missing if complaint else missing is None


def test_a_machine_without_a_gpu_is_told_of_the_cpu_back_ends(machine, monkeypatch):
    monkeypatch.setenv("FAULTS", "driver")
    assert "No GPU was found: nvidia-smi said 'No devices were found'" in needs.gpu_memory(1, 1)
    (machine / "nvidia-smi").unlink()
    assert "nvidia-smi is not installed. To run without one, use --backend scripted" in needs.gpu_memory(1, 1)


@pytest.mark.parametrize(("fault", "complaint"), [("gated", "a/b is gated"), ("offline", "said: Connection refused")])
def test_a_gated_model_is_told_from_a_hub_out_of_reach(monkeypatch, fault, complaint):
    monkeypatch.setenv("FAULTS", fault)
    assert complaint in needs.access("a/b")


def test_a_missing_cpu_back_end_names_its_installer(machine):
    assert needs.installed(machine) is None
    assert "gpu_ci/cpu/install.sh" in needs.installed(machine, machine / "absent")
