"""`ray up` on three hosts that share nothing but an S3 server. It needs root, sshd, rsync and iproute2."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from orchestrator import load_results, load_sweep, run_sweep

pytestmark = pytest.mark.launch

HERE = Path(__file__).parent
PLUGIN = """import socket, torch
from orchestrator import Method
class Spread(Method):
    name = "spread"
    def loss(self, batch):
        if torch.distributed.is_initialized():
            torch.distributed.all_gather_object(hosts := [None, None], socket.gethostname())
            assert hosts[0] != hosts[1]
        return batch.losses.square().mean()
"""
ROWS = [(f"{'so ' * (i % 4)}{'good' if i % 3 else 'bad'} film {i}", "ab"[(i % 3 > 0) ^ (i < 9)]) for i in range(48)]


@pytest.fixture(scope="module")
def work(tiny, write_splits, tmp_path_factory):
    missing = [tool for tool in ("/usr/sbin/sshd", "ssh", "rsync", "ip", "unshare") if not shutil.which(tool)]
    assert (os.geteuid(), missing) == (0, []), __doc__
    study = write_splits(tmp_path_factory.mktemp("launch") / "study/data", ROWS).parent
    shutil.copytree(tiny.folder, study / "model")
    (study / "spread.py").write_text(PLUGIN)
    document = {
        "data": {"source": "data", "text": "text"},
        "model": {"name": "model", "max_length": 32, "dropout": 0},
        "train": {"optimizer": "sgd", "lr": 0.01, "clip_norm": 1, "batch_size": 8, "precision": "fp32"},
        "plugins": ["spread.py"],
        # So few rows are all equally distant, and rounding would choose the outliers. This threshold flags none.
        "methods": {"spread": {}, "jttm": {"rule": "paper", "df": 1000, "identify": {"epochs": 0.5}}},
        # Each worker fills a node.
        "resources": {
            "workers": 2,
            "cpus_per_worker": os.cpu_count(),
            "gpus_per_worker": 0,
            "checkpoint_minutes": 0.001,
        },
    }
    (study / "study.yaml").write_text(json.dumps(document))
    return study.parent


@pytest.fixture(scope="module")
def seen(work):
    top = HERE.parents[1]
    namespaces = ["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
    hosts = ["bash", HERE / "hosts.sh", work, Path(sys.executable).resolve(), sysconfig.get_path("purelib"), top]
    environment = os.environ | {
        "HOME": str(work),
        "RAY_TMPDIR": str(work),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "RAY_USAGE_STATS_ENABLED": "0",
        "AWS_ENDPOINT_URL": "http://10.77.0.1:5555",
    }
    del environment["RAY_ADDRESS"]
    command = [*namespaces, *hosts, sys.executable, HERE / "laptop.py", work]
    done = subprocess.run(command, cwd=top, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def test_ddp_over_two_hosts_gives_the_predictions_of_one_local_worker(work, seen, without_ray, counted_figures):
    assert "study: test accuracy" in seen["job"]
    with without_ray():
        local = run_sweep(load_sweep(work / "study/study.yaml", ["resources=null"]), work / "local")
    for trial, same in zip(load_results(work / "ours/study")["trials"], local["trials"], strict=True):
        assert (trial["error"], trial["detection"]) == (None, same["detection"])
        assert counted_figures(trial) == counted_figures(same)
        remote = pq.read_table(work / "ours/study" / trial["predictions"]["test"])
        np.testing.assert_allclose(
            remote["p_a"], pq.read_table(work / "local/study" / same["predictions"]["test"])["p_a"], atol=1e-4
        )


def test_a_folder_that_the_workers_do_not_see_is_refused_before_training(seen):
    assert "does not share the store" in seen["folder"]
    assert "Training" not in seen["folder"]


def test_the_dashboard_wants_a_token_and_mlflow_is_reached_only_through_ssh(seen):
    assert "401" in seen["no token"]
    assert "study" in seen["experiments"]
    assert seen["open ports"] == [22]


def test_after_ray_down_the_laptop_rebuilds_mlflow_from_the_store(seen):
    assert (seen["ray after down"], seen["rebuilt"].splitlines()[0]) == (False, "study: 2 trials")
