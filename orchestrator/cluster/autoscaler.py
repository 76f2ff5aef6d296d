"""The nodes that a cluster can grow to, from the file that `ray up` leaves on its head, and why they do not come."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from orchestrator.cluster.ray_private import AutoscalerState
from orchestrator.planning.resources import Node

AMPLE_MEMORY = 1e15  # where a node type does not say
LONGEST_REASON = 400


def launch_config() -> dict[str, Any]:
    """Empty on any machine but a head."""
    file = Path.home() / "ray_bootstrap_config.yaml"
    return dict(YAML(typ="safe", pure=True).load(file) or {}) if file.is_file() else {}


def still_to_come(workers: list[Node], config: dict[str, Any]) -> list[Node]:
    """The nodes that the autoscaler may add to these, which are the present ones but for the head."""
    overall, coming = config.get("max_workers", 0), []
    for name, kind in config.get("available_node_types", {}).items():
        has = kind.get("resources") or {}
        node = Node(int(has.get("CPU", 0)), int(has.get("GPU", 0)), has.get("memory", AMPLE_MEMORY))
        most = kind.get("max_workers", 0 if name == config.get("head_node_type") else overall)
        present = sum((each.cpus, each.gpus) == (node.cpus, node.gpus) for each in workers)
        coming += [node] * (min(most, overall) - present) if node.cpus else []
    return sorted(coming, key=lambda node: (-node.gpus, -node.cpus))[: max(0, overall - len(workers))]


def launch_problem(state: AutoscalerState) -> str | None:
    """A sentence on what last went wrong, as the autoscaler tells it."""
    if crash := state.crash.strip().splitlines():
        return f"The autoscaler has stopped: {_sentence(crash[-1])}"
    records = (state.report.get("node_availability_summary") or {}).get("node_availabilities", {}).values()
    if refused := [each for each in records if not each["is_available"]]:
        last = max(refused, key=lambda each: each["last_checked_timestamp"])
        cause = "{category}: {description}".format_map(last["unavailable_node_information"])
        return f"The autoscaler's last error: launching {last['node_type']!r} failed with {_sentence(cause)}"
    # Its second version puts the cloud's answer only in its log, which is on the head.
    logged = [line[line.index("Failed to launch") :] for line in state.log.splitlines() if "Failed to launch" in line]
    if failed := [line for line in logged if "request id" not in line]:  # those with an id leave out the cause
        return f"The autoscaler's last error: {_sentence(failed[-1])}"
    if lost := state.report.get("failed_nodes"):
        return f"The autoscaler lost a {lost[0][1]!r} node, or could not set it up. `ray monitor` shows its log."
    return None


def _sentence(text: str) -> str:
    return " ".join(text.split())[:LONGEST_REASON].rstrip(".:") + "."
