"""deploy/slurm.sbatch on a real Slurm. It needs root, slurm-wlm and iproute2."""

import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import torch
from mlflow import MlflowClient

from orchestrator import load_results, load_sweep, run_sweep
from orchestrator.tracking.server import database_uri

HERE = Path(__file__).parent
TOOLS = ("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare")
MISSING = [tool for tool in TOOLS if not shutil.which(tool, path=f"{os.environ['PATH']}:/usr/sbin")]
pytestmark = [
    pytest.mark.launch,
    pytest.mark.skipif(bool(MISSING), reason=f"there is no {', '.join(MISSING)}: install slurm-wlm and iproute2"),
    pytest.mark.skipif(os.geteuid() != 0, reason="Slurm's nodes are namespaces, which need root"),
]

# It notes each step. In a job's first run it waits after three, until the job is stopping, and then goes on slowly.
PLUGIN = """import itertools, json, os, pathlib, socket, time
from orchestrator import Method
calls = itertools.count()
class Noted(Method):
    name = "noted"
    def loss(self, batch):
        if "NOTES" in os.environ:
            import ray
            notes, job = pathlib.Path(os.environ["NOTES"]), os.environ["SLURM_JOB_ID"]
            run, worker = int(os.environ.get("SLURM_RESTART_COUNT", 0)), f"{socket.gethostname()}-{os.getpid()}"
            has = {"run": run, "host": socket.gethostname(), "resources": ray.cluster_resources()}
            with (notes / f"steps-{job}-{run}-{worker}").open("a") as file:
                print(json.dumps(has | {"home": os.environ["HOME"]}), file=file)
            if run == 0 and next(calls) >= 3:
                (notes / f"waiting-{job}-{worker}").touch()
                time.sleep(2)
                while b"Stopping" not in (notes.parent / f"slurm-{job}.out").read_bytes():
                    time.sleep(0.2)
        return batch.losses.mean()
"""
ROWS = [(f"{'so ' * (i % 4)}{'good' if i % 3 else 'bad'} film {i}", "ab"[(i % 3 > 0) ^ (i < 9)]) for i in range(48)]
STEPS = 2 * 5 * len(ROWS) // 8  # seeds × epochs × batches
AWKWARD = "my $(touch x) 'study' *"


@pytest.fixture(scope="module")
def work(tiny, write_splits, tmp_path_factory):
    study = write_splits(tmp_path_factory.mktemp("slurm") / AWKWARD / "data", ROWS).parent
    (study / "noted.py").write_text(PLUGIN)
    (study.parent / "notes").mkdir()
    document = {
        "data": {"source": "data", "text": "text"},
        "model": {"name": tiny.settings.name, "max_length": 32},  # from the cache, and with its dropout
        "train": {"epochs": 5, "batch_size": 8, "precision": "fp32"},
        "plugins": ["noted.py"],
        "methods": {"noted": {}},
        "seeds": [0, 1],
        "resources": {"cpus_per_worker": 1, "gpus_per_worker": 0, "checkpoint_minutes": 600},
    }
    (study / "study.yaml").write_text(json.dumps(document))
    return study.parent


@pytest.fixture(scope="module")
def root(work):
    return work / AWKWARD / "runs"


@pytest.fixture(scope="module")
def seen(work, root):
    namespaces = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
    login = [sys.executable, HERE / "login_node.py", HERE.parents[1] / "deploy/slurm.sbatch", f"{AWKWARD}/study.yaml"]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        [*namespaces, "bash", HERE / "slurm_nodes.sh", work, *login, root],
        cwd=work,
        env=environment | {"NOTES": str(work / "notes")},
        stdout=subprocess.PIPE,
        text=True,
    )
    for log in (*work.glob("slurm-*.out"), *root.glob("*/ray.log")):
        print(log, log.read_text(), sep="\n", file=sys.stderr)
    done.check_returncode()
    return json.loads(done.stdout)


def steps(work, job):
    """By the job's run, from 0."""
    noted = defaultdict(list)
    for file in (work / "notes").glob(f"steps-{job['JobId']}-*"):
        for step in map(json.loads, file.read_text().splitlines()):
            noted[step["run"]].append(step)
    return noted


def test_a_job_requeues_itself_at_its_time_limit_and_gets_the_predictions_of_an_unbroken_run(
    work, root, seen, without_ray
):
    assert [seen["job"][key] for key in ("JobState", "ExitCode", "Restarts")] == ["COMPLETED", "0:0", "1"]
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as on the nodes
    try:
        with without_ray():
            unbroken = run_sweep(load_sweep(work / AWKWARD / "study.yaml"), work / "unbroken", progress=False)
    finally:
        torch.set_num_threads(threads)
    for trial, same in zip(load_results(root / "study")["trials"], unbroken["trials"], strict=True):
        predicted = pq.read_table(root / "study" / trial["predictions"]["test"])
        assert predicted.equals(pq.read_table(work / "unbroken/study" / same["predictions"]["test"]))


def test_the_second_run_has_other_nodes_and_repeats_no_step(work, seen):
    first, second = (steps(work, seen["job"])[run] for run in (0, 1))
    assert len(first) >= 8 and second and len(first) + len(second) == STEPS
    assert len({step["host"] for step in first}) == 2
    assert seen["first node"] not in {step["host"] for step in second}


def test_ray_has_what_slurm_gave_each_job_and_no_more(work, seen):
    def had(job):
        has = steps(work, seen[job])[0][0]["resources"]
        return has["CPU"], has.get("GPU", 0), round((has["memory"] + has["object_store_memory"]) / 2**20)

    assert (had("job"), had("other")) == ((2, 2, 2 * 3072), (2, 0, 2048))


def test_two_jobs_on_one_node_have_their_own_ports_folders_and_tokens(seen):
    slurmd, chosen_by_the_system = 6818, range(32768, 61000)
    assert [port for port in seen["ports"] if port not in chosen_by_the_system] == [slurmd]
    assert [mode for name, mode in seen["scratch"].items() if name.startswith("ray-")] == [0o700, 0o700]
    assert (seen["tokens"], seen["tokens shown"]) == (2, [])
    assert "AuthenticationError" in seen["without the token"]


def test_a_cancelled_job_writes_its_checkpoint_and_stays_cancelled(root, seen):
    assert [seen["other"][key] for key in ("JobState", "Restarts")] == ["CANCELLED", "0"]
    assert len(list(root.glob("store/*/*/.checkpoint"))) == 1  # those of the finished trainings are gone


def test_mlflow_has_the_runs_of_both_jobs_once(root, seen):
    client = MlflowClient(database_uri(root))

    def runs(name):
        return client.search_runs([client.get_experiment_by_name(name).experiment_id])

    results = load_results(root / "study")
    ids = [results["mlflow_run_id"], *(trial["mlflow_run_id"] for trial in results["trials"])]
    assert sorted((run.info.run_id, run.info.status) for run in runs("study")) == [(i, "FINISHED") for i in sorted(ids)]
    assert [run.info.status for run in runs("other")] == ["KILLED"]


def test_the_jobs_leave_nothing_behind_and_never_look_beyond_the_cluster(work, seen):
    left = [each for each in seen["left"] if "torchinductor" not in each]  # torch's own cache
    assert (left, seen["first node"], seen["dropped"]) == ([], "node1", 1)  # the packet is the test's own
    assert steps(work, seen["job"])[0][0]["home"] == os.environ["HOME"]
    assert not list(work.rglob("x"))
