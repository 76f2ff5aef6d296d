"""Plug-ins that train as Group DRO and `jtt_denoised` do, and carry out the orders that a test leaves in a folder."""

import json
import os
import signal
import threading
import time
from pathlib import Path

import ray
import torch

from orchestrator.cluster.notice import THREAD_NAME
from orchestrator.stages.training.checkpoints import SLOW_STEP_SECONDS
from trainers.methods.group_dro import GroupDRO
from trainers.methods.jtt_denoised import JTTDenoised

ORDERS = Path("ORDERS")  # filled in by the tests
STEP = 25  # of an order, unless it ends in " at step N"
PAUSE_STEP, PAUSE_SECONDS = 20, 1.3  # before an order, so that even one of `Study.FEW_CHECKPOINTS` is due
SEEN = []  # the steps that this process has taken


class Saboteur(GroupDRO):
    name = "saboteur"

    def loss(self, batch):
        obey(batch)
        return super().loss(batch)


class SabotagedJudges(JTTDenoised):
    name = "sabotaged_judges"

    def first_loss(self, batch):
        obey(batch)
        return super().first_loss(batch)


def obey(batch):
    step = batch.state["step"] = batch.state.get("step", 0) + 1
    SEEN.append(step)
    if step == PAUSE_STEP and any(ORDERS.glob("*.order")):
        time.sleep(PAUSE_SECONDS)
    if not (action := take_order(step)):
        return
    if action == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    where = {"node": ray.get_runtime_context().get_node_id(), "first step": SEEN[0]}
    if torch.distributed.is_initialized():
        where["timeout"] = torch.distributed.group.WORLD._get_backend(torch.device("cpu")).options._timeout.seconds
    (ORDERS / ".reached").write_text(json.dumps(where))
    (ORDERS / ".reached").replace(ORDERS / "reached")
    if action == "exhaust memory":
        torch.empty(2**60, dtype=torch.uint8)
    while action == "wait" and (ORDERS / "reached").exists():
        time.sleep(0.1)
    while action == "await notice" and THREAD_NAME in [thread.name for thread in threading.enumerate()]:
        time.sleep(0.1)


def take_order(step):
    """The first order, if it is for this step. Under DDP, the second worker takes it."""
    try:
        order = min(ORDERS.glob("*.order"))
        action, _, at = order.read_text().partition(" at step ")
        if action == "await notice" and step == int(at) - 1:
            time.sleep(1.5 * SLOW_STEP_SECONDS)
        if step == int(at or STEP) and (not torch.distributed.is_initialized() or torch.distributed.get_rank() == 1):
            order.unlink()
            return action
    except (ValueError, FileNotFoundError):  # there is none, or another training has taken it
        pass
    return None
