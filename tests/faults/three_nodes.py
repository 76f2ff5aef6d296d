"""Holds a head without CPUs and two workers, or as many as it is told.

It prints its address, and obeys each line that it reads. `remove ID` kills a node.
`drain ID` gives it notice, as a cloud does.
"""

import sys

from ray._raylet import GcsClient
from ray.cluster_utils import Cluster
from ray.core.generated.autoscaler_pb2 import DRAIN_NODE_REASON_PREEMPTION

if __name__ == "__main__":
    small = {"object_store_memory": 10**8, "num_gpus": 0}
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "dashboard_host": "127.0.0.1", **small})
    workers = int(sys.argv[1])
    nodes = {node.node_id: node for node in (cluster.add_node(num_cpus=2, **small) for _ in range(workers))}
    print(cluster.address, flush=True)
    for line in sys.stdin:
        verb, node_id = line.split()
        if verb == "drain":
            assert GcsClient(cluster.address).drain_node(node_id, DRAIN_NODE_REASON_PREEMPTION, "a test", 0)[0]
        else:
            cluster.remove_node(nodes[node_id], allow_graceful=False)
        print("done", flush=True)
    cluster.shutdown()
