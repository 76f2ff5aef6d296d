"""The two ways to run a stage on the cluster: as one Ray task, or as DDP under Ray Train."""

import gc
import math
import time
import uuid
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from orchestrator.cluster.faults import named_faults
from orchestrator.cluster.notice import Notice
from orchestrator.planning.resources import Allocation
from orchestrator.stages.base import Resource, Stage
from orchestrator.stages.context import Context
from orchestrator.stages.model_files import fetched_model

REPORT_SECONDS = 1
GARBAGE_THRESHOLD = 700  # Python's own, which `worker_start` has raised. Garbage may now hold tensors.


@dataclass(frozen=True, kw_only=True)
class Launch:
    """What every stage of a sweep is sent with."""

    context: Context
    allocation: Allocation
    driver_node: str  # Ray's id of the one node that has `context.pretrained.folder`
    board: Any
    scratch: str  # a folder in ROOT, for Ray Train's own files


def launch(stage: Stage, sent: Launch) -> "ray.ObjectRef[None]":
    """Starts the stage. Ray does not retry it, since the scheduler does."""
    allocation = sent.allocation
    if stage.resource is Resource.CPU:
        return _on_cpu.remote(stage, sent.context.of(stage))
    if stage.resource is Resource.TRAINER and allocation.workers > 1:
        # This task only waits for Ray Train's workers, so it stays beside the driver, which is on no spot machine.
        beside_driver = NodeAffinitySchedulingStrategy(sent.driver_node, soft=False)
        return _with_ddp.options(scheduling_strategy=beside_driver).remote(stage, sent)
    task = _on_gpu if allocation.gpus else _on_cpus
    return task.options(num_cpus=allocation.cpus, num_gpus=allocation.gpus).remote(stage, sent)


def warm_up(allocation: Allocation, stages: int) -> None:
    """Has the workers of the first `stages` stages import their libraries now, where those workers are reused."""
    if allocation.workers == 1 and not allocation.gpus:
        for _ in range(min(stages, allocation.concurrent)):
            _import_early.options(num_cpus=allocation.cpus).remote()


@ray.remote(max_retries=0)
def _import_early() -> None:
    _import_libraries()


@ray.remote(num_cpus=1, max_retries=0)
def _on_cpu(stage: Stage, context: Context) -> None:
    with named_faults():
        stage.run(context)


@ray.remote(max_retries=0)
def _on_cpus(stage: Stage, sent: Launch) -> None:
    _work(stage, sent, "cpu")


@ray.remote(max_retries=0, max_calls=1)  # a process that has used one GPU cannot be given another
def _on_gpu(stage: Stage, sent: Launch) -> None:
    _work(stage, sent, "cuda")


@ray.remote(num_cpus=0, max_retries=0)
def _with_ddp(stage: Stage, sent: Launch) -> None:
    from ray.train import FailureConfig, RunConfig, ScalingConfig
    from ray.train.torch import TorchTrainer

    from orchestrator.cluster.rendezvous import torch_config

    allocation, root = sent.allocation, sent.context.store.root
    per_worker = {"CPU": allocation.cpus} | ({"GPU": allocation.gpus} if allocation.gpus else {})
    with torch_config("nccl" if allocation.gpus else "gloo") as config:
        TorchTrainer(
            _ddp_worker,
            train_loop_config={"stage": stage, "sent": sent},
            torch_config=config,
            scaling_config=ScalingConfig(
                num_workers=allocation.workers, use_gpu=bool(allocation.gpus), resources_per_worker=per_worker
            ),
            # Ray Train insists on a folder that all nodes share. Under a name that it knows, it would resume.
            run_config=RunConfig(
                name=uuid.uuid4().hex,
                storage_path=root.path(sent.scratch),
                storage_filesystem=root.filesystem,
                failure_config=FailureConfig(max_preemption_failures=0),  # type: ignore[call-arg]
            ),
        ).fit()


def _ddp_worker(config: dict[str, Any]) -> None:
    from ray.train.torch import get_device

    _work(config["stage"], config["sent"], get_device() if config["sent"].allocation.gpus else "cpu")


@cache
def _import_libraries() -> None:
    """Keeps the garbage collector off the libraries' millions of lasting objects, now and between trainings."""
    gc.disable()
    try:
        import_module("transformers.modeling_utils")
    finally:
        gc.freeze()
        gc.set_threshold(GARBAGE_THRESHOLD)
        gc.enable()


def _work(stage: Stage, sent: Launch, device: Any) -> None:
    _import_libraries()
    import torch

    torch.set_num_threads(sent.allocation.cpus)
    reported = -math.inf

    def report(share_done: float) -> None:
        nonlocal reported
        if time.monotonic() - reported > REPORT_SECONDS:
            sent.board.report.remote(stage.job, share_done)
            reported = time.monotonic()

    notice = Notice(sent.board, stage.job)
    context = replace(sent.context.of(stage), device=torch.device(device), report=report, must_stop=notice.given)
    with named_faults(), closing(notice):
        if ray.get_runtime_context().get_node_id() != sent.driver_node:
            context = replace(context, pretrained=fetched_model(context.store, context.pretrained))
        stage.run(context)
