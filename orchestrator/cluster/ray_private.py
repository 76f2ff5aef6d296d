"""Every name of Ray's that we use and that it does not promise to keep. `pyproject.toml` bounds Ray's version for them.

Ray is imported only inside these functions, since its settings must be in place first.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

HEAD = "node:__internal_head__"  # a resource that Ray gives to the head node
LOG_TAIL_BYTES = 2**18


class AutoscalerState(NamedTuple):
    """Each part is empty where there is no autoscaler, or where its version does not give that part."""

    crash: str  # a traceback
    report: dict[str, Any]  # only from its first version
    log: str  # its end, if this is the head


def forbid_upload_under_uv() -> None:
    """Ray reads this setting as it is imported, which a plug-in or the calling program may have done already."""
    from ray._private import ray_constants

    ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False


def listen_on_loopback_only() -> None:
    """The same holds for this one."""
    from ray._private import ray_constants

    ray_constants.ENABLE_RAY_CLUSTER = False


@contextmanager
def leaving_signals_alone() -> Iterator[None]:
    """`ray.init` would take over SIGTERM twice: in Python, and with a native handler that aborts."""
    from ray._private import ray_constants, utils

    before = utils.set_sigterm_handler, ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER
    utils.set_sigterm_handler = lambda sigterm_handler: None
    ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER = True
    try:
        yield
    finally:
        utils.set_sigterm_handler, ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER = before


def forbid_start_on_demand() -> None:
    """Any call to Ray after its shutdown would start a new one, with none of our settings."""
    from ray._private import auto_init_hook

    auto_init_hook.enable_auto_connect = False


def own_processes() -> list[Any]:
    """The `Popen` of each that `ray.init` has started."""
    from ray._private.worker import _global_node

    return [process for _, process in _global_node.live_processes()] if _global_node else []


def skip_grace() -> None:
    """`ray.shutdown` would send each of those SIGTERM, which they do not hear, and wait a second."""
    from ray._private.worker import _global_node

    if _global_node:
        _global_node.kill_all_processes = lambda **_: None


def draining_nodes() -> set[str]:
    """The ids of the nodes that Ray is about to give up."""
    from ray._private.state import state

    return set(state.get_draining_nodes())


def autoscaler_state() -> AutoscalerState:
    """What `ray status` reads, and the log."""
    from ray._private.ray_constants import DEBUG_AUTOSCALING_ERROR, DEBUG_AUTOSCALING_STATUS, MONITOR_LOG_FILE_NAME
    from ray._private.worker import global_worker
    from ray.experimental.internal_kv import _internal_kv_get

    node: Any = global_worker.node
    log = b""
    with suppress(OSError), Path(node.get_logs_dir_path(), MONITOR_LOG_FILE_NAME).open("rb") as stream:
        stream.seek(max(0, stream.seek(0, 2) - LOG_TAIL_BYTES))
        log = stream.read()
    return AutoscalerState(
        crash=(_internal_kv_get(DEBUG_AUTOSCALING_ERROR) or b"").decode(errors="replace"),
        report=json.loads(_internal_kv_get(DEBUG_AUTOSCALING_STATUS) or "{}").get("autoscaler_report", {}),
        log=log.decode(errors="replace"),
    )


def torch_backend() -> Any:
    """The class with which Ray Train sets up torch's process group."""
    from ray.train.torch.config import _TorchBackend

    return _TorchBackend


def torch_environment_setter() -> Callable[[], None]:
    """The function with which Ray Train gives a worker `RANK`, `WORLD_SIZE` and the like."""
    from ray.train.torch.config import _set_torch_distributed_env_vars

    return _set_torch_distributed_env_vars


def worker_errors(error: BaseException | None) -> list[BaseException]:
    """The errors that Ray Train has wrapped in this one, by their workers' ranks."""
    failures: dict[int, Any] = getattr(error, "worker_failures", None) or {}
    lost = getattr(error, "health_check_failure", None)
    return [failures[rank] for rank in sorted(failures)] or ([lost] if lost else [])


def start_node(around_dashboard: AbstractContextManager[None], **parameters: Any) -> str:
    """Starts a node that ends with this process, and gives the head's address. Without a `gcs_address` it is the head.

    `ray start` would add a server for Ray Client, on a fixed port, and shut down on SIGTERM.
    """
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    class OwnNode(Node):
        def start_api_server(self, **options: Any) -> None:
            with around_dashboard:
                super().start_api_server(**options)

    return str(OwnNode(RayParams(**parameters), head=not parameters["gcs_address"], shutdown_at_exit=False).address)


def address_file() -> Path:
    """Where `ray start` leaves its cluster's address."""
    from ray._common.utils import get_ray_address_file

    return Path(get_ray_address_file(None))
