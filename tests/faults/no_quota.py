"""Holds a head whose autoscaler is refused every GPU node, as a new AWS account's is. Prints its address."""

import json
import sys
from pathlib import Path

from ray.autoscaler.node_launch_exception import NodeLaunchException
from ray.autoscaler.node_provider import NodeProvider
from ray.autoscaler.tags import TAG_RAY_NODE_KIND, TAG_RAY_NODE_STATUS, TAG_RAY_USER_NODE_TYPE

HEAD_TAGS = {TAG_RAY_NODE_KIND: "head", TAG_RAY_USER_NODE_TYPE: "head", TAG_RAY_NODE_STATUS: "up-to-date"}
COMMANDS = ["initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray"]
CONFIG = {
    "cluster_name": "no-quota",
    "max_workers": 1,
    "idle_timeout_minutes": 5,
    "provider": {"type": "external", "module": "no_quota.Provider"},
    "auth": {},
    "file_mounts": {},
    "cluster_synced_files": [],
    "head_node_type": "head",
    "available_node_types": {
        "head": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "gpu": {"resources": {"CPU": 4, "GPU": 1}, "node_config": {}, "max_workers": 1},
    },
    **{f"{name}_commands": [] for name in COMMANDS},
}


class Provider(NodeProvider):
    def non_terminated_nodes(self, tag_filters):
        return ["head"] if tag_filters.items() <= HEAD_TAGS.items() else []

    def node_tags(self, node_id):
        return HEAD_TAGS

    def is_running(self, node_id):
        return True

    def internal_ip(self, node_id):
        return "127.0.0.1"

    def create_node(self, node_config, tags, count):
        """As Ray's provider for AWS passes on the cloud's answer."""
        raise NodeLaunchException("MaxSpotInstanceCountExceeded", "Max spot instance count exceeded", None)


if __name__ == "__main__":
    from ray.cluster_utils import Cluster

    (file := Path.home() / "ray_bootstrap_config.yaml").write_text(json.dumps(CONFIG))
    head = {"num_cpus": 0, "num_gpus": 0, "object_store_memory": 10**8, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args=head | {"autoscaling_config": str(file)})
    print(cluster.address, flush=True)
    sys.stdin.read()
    cluster.shutdown()
