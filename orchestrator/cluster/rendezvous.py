"""How the workers of a DDP training find each other."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import psutil
from ray.train import get_context
from ray.train.torch import TorchConfig
from ray.util import get_node_ip_address
from torch import distributed

from orchestrator.cluster.ray_private import torch_backend, torch_environment_setter

# The others wait in a collective while the first worker uploads a checkpoint. NCCL's own limit is ten minutes. A worker
# that is lost does not take this long to be noticed, since Ray Train watches them all.
TIMEOUT_SECONDS = 3 * 3600


@contextmanager
def torch_config(backend: str) -> Iterator[TorchConfig]:
    """Ray Train's settings for the meeting. On one machine it is through a file: torch's usual meeting point
    listens on every network interface, and asks DNS for the names of its clients."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        file = f"{folder}/meeting" if get_node_ip_address() == "127.0.0.1" else None
        yield _Config(backend=backend, timeout_s=TIMEOUT_SECONDS, file=file)


@dataclass
class _Config(TorchConfig):
    file: str | None = None

    @property
    def backend_cls(self) -> type["_Backend"]:
        return _Backend


class _Backend(torch_backend()):  # type: ignore[misc]
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        worker_group.execute(use_rays_interface)
        if backend_config.file is None:
            super().on_start(worker_group, backend_config)
            return
        worker_group.execute(torch_environment_setter())
        worker_group.execute(_meet, backend_config.backend, backend_config.file)


def use_rays_interface() -> None:
    """Gloo would go by the host's name, which Debian and Ubuntu resolve to loopback."""
    for interface, addresses in psutil.net_if_addrs().items():
        if any(each.address == get_node_ip_address() for each in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)


def _meet(backend: str, file: str) -> None:
    context = get_context()
    rank, size = context.get_world_rank(), context.get_world_size()
    store = distributed.FileStore(file, size)  # type: ignore[attr-defined]
    distributed.init_process_group(
        backend, store=store, rank=rank, world_size=size, timeout=timedelta(seconds=TIMEOUT_SECONDS)
    )
