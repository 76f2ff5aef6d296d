"""Attaches a sweep to a cluster: connected, checked, and with all that its workers need in the store."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from orchestrator.cluster.backend import Backend
from orchestrator.cluster.connection import connect
from orchestrator.cluster.log import LOG_NAME
from orchestrator.planning.estimate import footprint
from orchestrator.planning.plan import Plan
from orchestrator.planning.resources import allocate, allocation_warnings, this_machine
from orchestrator.stages.base import Resource, stage_types
from orchestrator.stages.context import Context
from orchestrator.stages.model_files import publish_model
from orchestrator.store.stages import SCRATCH, Store

_ON_WORKERS = (Resource.TRAINER, Resource.WORKER)


def context_of(plan: Plan) -> Context:
    settings, inputs = plan.sweep.settings, [each for part in plan.parts for each in part.graph.every]
    return Context(
        store=Store(plan.root),
        pretrained=plan.pretrained,
        select=settings.select,
        validation={each.tokens.key: each.corpus.splits["validation"].truth for each in inputs if each.tokens},
        found_groups={place: stage for part in plan.parts for place, stage in part.graph.selection_groups().items()},
        accumulation_steps=settings.resources.accumulation_steps,
        checkpoint_seconds=60 * settings.resources.checkpoint_minutes,
    )


@contextmanager
def attach(
    plan: Plan, address: str | None, doing: Callable[[str], None], warn: Callable[[list[str]], None]
) -> Iterator[Backend]:
    root, name, resources, machine = plan.root, plan.sweep.name, plan.sweep.settings.resources, this_machine()
    scratch, log = f"{name}/{SCRATCH}/{uuid.uuid4().hex}", plan.folder / LOG_NAME
    doing("Joining the cluster" if address else "Starting Ray")
    try:
        with connect(address, machine, resources.workers > 1, log):
            from orchestrator.cluster.launchers import warm_up
            from orchestrator.cluster.ray_backend import RayBackend
            from orchestrator.cluster.survey import capacity, check_nodes
            from orchestrator.cluster.waiting import wait_for_node

            nodes = capacity() if address else [machine]
            allocation = allocate(resources, nodes, plan.trials, footprint(plan))
            if not address:  # a cluster may have other work, and would start nodes for this
                warm_up(allocation, sum(stage_types()[step.name].resource in _ON_WORKERS for step in plan.new_steps()))
            if address and (len(nodes) > 1 or allocation.gpus):
                wait_for_node(allocation, resources.wait_minutes, doing)
                doing("Checking the nodes")
                nodes = check_nodes(root, scratch, resources, warn)
                allocation = allocate(resources, nodes, plan.trials, footprint(plan))
            warn(allocation_warnings(resources, nodes))
            for model in plan.models if address else ():  # other nodes may yet join
                publish_model(plan.store, model)
            with closing(RayBackend(context_of(plan), allocation, nodes, scratch, resources.wait_minutes)) as backend:
                yield backend
    finally:
        with suppress(OSError):
            root.remove(scratch)
            if root.remote:
                root.write(f"{name}/{LOG_NAME}", log.read_bytes())
