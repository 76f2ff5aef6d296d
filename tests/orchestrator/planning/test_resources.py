import pytest

from orchestrator import InputError
from orchestrator.config.sweep import Resources
from orchestrator.planning.resources import Allocation, Node, allocate, allocation_warnings, this_machine

LAPTOP, GPU_NODE, HEAD = Node(8, 0, 16e9), Node(16, 2, 64e9), Node(4, 0, 16e9)


@pytest.mark.parametrize(
    ("resources", "nodes", "trials", "footprint", "expected"),
    [
        ({}, [LAPTOP], 20, 1e9, Allocation(workers=1, cpus=1, gpus=0, concurrent=8)),
        ({}, [LAPTOP], 2, 1e9, Allocation(workers=1, cpus=4, gpus=0, concurrent=2)),
        ({}, [LAPTOP], 20, 6e9, Allocation(workers=1, cpus=4, gpus=0, concurrent=2)),
        ({"workers": 2}, [LAPTOP], 20, 1e9, Allocation(workers=2, cpus=1, gpus=0, concurrent=4)),
        ({}, [HEAD, GPU_NODE, GPU_NODE], 20, 1e9, Allocation(workers=1, cpus=1, gpus=1, concurrent=4)),
        ({"workers": 3}, [GPU_NODE, GPU_NODE], 20, 1e9, Allocation(workers=3, cpus=1, gpus=1, concurrent=1)),
        ({"gpus_per_worker": 0.4}, [GPU_NODE], 20, 1e9, Allocation(workers=1, cpus=1, gpus=0.4, concurrent=4)),
        ({"gpus_per_worker": 2}, [GPU_NODE], 20, 1e9, Allocation(workers=1, cpus=1, gpus=1, concurrent=2)),
    ],
)
def test_as_many_trainings_run_as_fit(resources, nodes, trials, footprint, expected):
    assert allocate(Resources(**resources), nodes, trials, footprint) == expected


@pytest.mark.parametrize(
    ("resources", "nodes"),
    [
        ({"gpus_per_worker": 1}, [LAPTOP]),
        ({"workers": 9}, [LAPTOP]),
        ({"workers": 3}, [HEAD, GPU_NODE]),
        ({"gpus_per_worker": 3}, [GPU_NODE, GPU_NODE]),  # a worker cannot span nodes
    ],
)
def test_a_request_that_would_wait_for_ever_is_refused(resources, nodes):
    with pytest.raises(InputError, match="but the cluster has"):
        allocate(Resources(**resources), nodes, trials=1)


def test_more_gpus_than_a_worker_computes_on_get_a_warning():
    (warning,) = allocation_warnings(Resources(gpus_per_worker=2, workers=3), [GPU_NODE])
    assert "one is reserved for it, not 2. To train on 6 GPUs" in warning
    assert allocation_warnings(Resources(gpus_per_worker=1), [GPU_NODE]) == []


def test_a_gpu_that_torch_cannot_use_leaves_the_cpu_and_the_reason(pretend_gpus):
    pretend_gpus((7, 0))
    nodes = [this_machine()]
    assert allocate(Resources(), nodes, trials=1).gpus == 0
    (warning,) = allocation_warnings(Resources(), nodes)
    assert warning.startswith("Training is on the CPU") and "compute capability 7.0" in warning
    assert allocation_warnings(Resources(gpus_per_worker=0), nodes) == []
    with pytest.raises(InputError, match=r"0 GPUs\..*compute capability 7\.0"):
        allocate(Resources(gpus_per_worker=1), nodes, trials=1)
