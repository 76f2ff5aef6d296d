"""No GPU is used here: torch's answers are replaced by those that its source gives for such hardware."""

import warnings

import pytest

from trainers.training.distributed import ProcessGroup
from trainers.training.gpus import Gpus, has_kernels, usable_gpus


@pytest.mark.parametrize(
    ("built", "capability", "runs"),
    [
        (["sm_75", "sm_80"], (7, 0), False),
        (["sm_75", "sm_80"], (8, 9), True),
        (["sm_75", "sm_80"], (9, 0), False),
        (["sm_80", "compute_80"], (12, 0), True),
        (["sm_100", "compute_120"], (9, 0), False),
        (["sm_100a"], (10, 0), True),
    ],
)
def test_machine_code_runs_within_a_major_version_and_ptx_on_any_later_gpu(built, capability, runs):
    assert has_kernels(built, *capability) is runs


def test_gpus_count_up_to_the_first_without_kernels(pretend_gpus, capsys):
    pretend_gpus((8, 6), (9, 0))
    assert (usable_gpus(), ProcessGroup.alone().device.type) == (Gpus(("Card 86", "Card 90")), "cuda")
    pretend_gpus((8, 6), (6, 1))
    names, problem = usable_gpus()
    assert (names, "GPU 1, a Card 61" in problem, "CUDA_VISIBLE_DEVICES" in problem) == (("Card 86",), True, True)
    pretend_gpus((7, 0))
    assert [ProcessGroup.alone().device.type for _ in range(2)] == ["cpu", "cpu"]
    assert capsys.readouterr().err.count("this runs on the CPU, since torch") == 1


def test_an_old_driver_is_named_in_torchs_words(pretend_gpus, monkeypatch):
    def too_old():
        said = "CUDA initialization: The NVIDIA driver on your system is too old (found version 12020). Please update"
        warnings.warn(said, stacklevel=1)
        return False

    pretend_gpus((8, 6))
    monkeypatch.setattr("torch.cuda.is_available", too_old)
    names, problem = usable_gpus()
    assert names == ()
    assert "(The NVIDIA driver on your system is too old (found version 12020)). Update NVIDIA's driver" in problem


def test_a_build_for_the_cpu_is_named_only_beside_a_gpu_that_is_not_hidden(monkeypatch, tmp_path):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    monkeypatch.setattr("torch.backends.cuda.is_built", lambda: False)
    monkeypatch.setattr("trainers.training.gpus.NVIDIA_DEVICES", tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert usable_gpus() == Gpus()
    (tmp_path / "nvidia0").touch()
    assert "built for the CPU alone" in usable_gpus().problem
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert usable_gpus() == Gpus()
