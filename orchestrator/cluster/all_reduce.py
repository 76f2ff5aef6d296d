"""A small all-reduce over a cluster, between processes that meet as the workers of a training do."""

import tempfile
from datetime import timedelta
from typing import Any

import ray

from orchestrator.cluster.checks import SHARED_MEMORY_ADVICE, Check, some_of
from orchestrator.cluster.survey import Member, answers
from orchestrator.wording import counted
from trainers.errors import first_line

VALUES = 2**18  # a megabyte

_ADVICE = {
    "gloo": "Open every TCP port between the nodes, or name their network's interface in GLOO_SOCKET_IFNAME.",
    "nccl": "Open every TCP port between the nodes, or name their network's interface in NCCL_SOCKET_IFNAME. "
    f"If /dev/shm is small: {SHARED_MEMORY_ADVICE} With NCCL_DEBUG=INFO, NCCL says more.",
}


def all_reduce_check(nodes: list[Member], on_gpus: bool, seconds: float) -> Check:
    """With NCCL over every GPU of these nodes, or else with gloo over one process on each, and at least two."""
    if on_gpus:
        backend, places = "nccl", [(node, f"cuda:{index}") for node in nodes for index in range(node.has.gpus)]
    else:
        backend, places = "gloo", [(node, "cpu") for node in (nodes if nodes[1:] else nodes * 2)]
    actor: Any = ray.remote(_Rank)
    ranks = [actor.options(num_cpus=0, scheduling_strategy=node.placement).remote() for node, _ in places]
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            found = answers([each.prepare.remote(rank == 0, folder) for rank, each in enumerate(ranks)], seconds)
            if not any(isinstance(each, Exception) for each in found):
                meeting = (backend, found[0], len(ranks), seconds)
                calls = [each.add_up.remote(*meeting, rank, places[rank][1]) for rank, each in enumerate(ranks)]
                found = answers(calls, seconds)
    finally:
        for each in ranks:
            ray.kill(each)

    names = [node.name for node, _ in places]
    among = f"{backend}, {len(ranks)} processes on {counted(len(set(names)), 'node')}"
    expected = len(ranks) * (len(ranks) + 1) // 2
    faults = {name: each for name, each in zip(names, found, strict=True) if isinstance(each, Exception)}
    if errors := [(name, each) for name, each in faults.items() if not isinstance(each, TimeoutError)]:
        cause = f"on {errors[0][0]}, {first_line(getattr(errors[0][1], 'cause', None) or errors[0][1])[:300]}"
    elif faults:
        cause = f"no answer from {some_of(list(faults))} within {seconds:g} seconds"
    elif any(each != [expected] for each in found):
        cause = f"the sum is not {expected} everywhere"
    else:
        return Check("All-reduce", "ok", among)
    return Check("All-reduce", "failed", f"{among}: {cause.rstrip('.')}. {_ADVICE[backend]}")


class _Rank:
    def prepare(self, first: bool, folder: str) -> str | tuple[str, int] | None:
        """The first gives the meeting point: an address or, on one machine, a file."""
        from torch.distributed import TCPStore  # type: ignore[attr-defined]

        from orchestrator.cluster.rendezvous import use_rays_interface

        use_rays_interface()
        if not first:
            return None
        if (address := ray.util.get_node_ip_address()) == "127.0.0.1":
            return f"{folder}/meeting"
        self._server = TCPStore(address, 0, is_master=True, wait_for_workers=False)
        return address, self._server.port

    def add_up(self, backend: str, point: Any, size: int, seconds: float, rank: int, device: str) -> list[float]:
        """Each rank adds its number, from 1. It returns the distinct sums."""
        import torch
        from torch import distributed
        from torch.distributed import FileStore, TCPStore  # type: ignore[attr-defined]

        patience = timedelta(seconds=seconds)
        if device != "cpu":
            torch.cuda.set_device(device)
        store = FileStore(point, size) if isinstance(point, str) else TCPStore(point[0], point[1], timeout=patience)
        distributed.init_process_group(backend, store=store, rank=rank, world_size=size, timeout=patience)
        values = torch.full((VALUES,), rank + 1.0, device=device)
        distributed.all_reduce(values)
        return list(values.unique().tolist())
