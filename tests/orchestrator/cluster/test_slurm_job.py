"""The parts of a Slurm job that need no Slurm. tests/launch/test_slurm.py has the whole."""

import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from orchestrator.cli import main
from orchestrator.cluster.slurm import job, node, step
from orchestrator.commands import slurm_job
from orchestrator.planning.resources import Node
from trainers.errors import TrainingError

SCRIPT = Path(__file__).parents[3] / "deploy/slurm.sbatch"
MB = 2**20


@pytest.fixture
def tools(tmp_path, monkeypatch):
    """Puts a shell script on the PATH, inside a job of two nodes. Returns the file that has its arguments."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    for name, value in {"JOB_ID": "12", "JOB_NUM_NODES": "2", "CPUS_ON_NODE": "2"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)

    def put(name, body=""):
        (tmp_path / name).write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >> "$0.calls"\n{body}\n')
        (tmp_path / name).chmod(0o755)
        (calls := tmp_path / f"{name}.calls").touch()
        return calls

    return put


@pytest.fixture
def signals():
    before = {each: signal.getsignal(each) for each in (signal.SIGUSR1, signal.SIGTERM)}
    yield slurm_job.Signals()
    for each, handler in before.items():
        signal.signal(each, handler)


@pytest.mark.parametrize(
    ("variables", "share"),
    [
        ({"MEM_PER_NODE": "3000"}, Node(4, 0, 3000 * MB)),
        ({"MEM_PER_CPU": "500", "GPUS_ON_NODE": "2"}, Node(4, 2, 2000 * MB)),
        ({"MEM_PER_GPU": "700", "STEP_GPUS": "1,2,5"}, Node(4, 3, 2100 * MB)),
        ({"MEM_PER_NODE": "0"}, Node(4, 0, psutil.virtual_memory().total)),
    ],
)
def test_a_node_has_its_jobs_share_and_no_gpu_that_the_job_lacks(variables, share):
    environment = {f"SLURM_{name}": value for name, value in (variables | {"CPUS_ON_NODE": "4"}).items()}
    assert job.granted(environment) == share
    assert job.hidden_gpus(environment) == ({} if share.gpus else {"CUDA_VISIBLE_DEVICES": ""})


def test_a_task_of_an_array_requeues_only_itself():
    assert job.job_id({"SLURM_JOB_ID": "9", "SLURM_ARRAY_JOB_ID": "9", "SLURM_ARRAY_TASK_ID": "3"}) == "9_3"


def test_a_temp_folder_too_long_for_rays_sockets_is_not_used(monkeypatch):
    for usual, used in [("/scratch/local", "/scratch/local"), ("/scratch/local/someone/job-1234567", "/tmp")]:
        monkeypatch.setattr("tempfile.tempdir", usual)
        assert node.temp_parent() == used


@pytest.mark.parametrize(
    ("driver", "restarts", "status", "requeued"),
    [
        ("trap 'exit 143' TERM; kill -USR1 $PPID; while sleep 0.1; do :; done", 1, 143, True),
        ("trap '' TERM; kill -USR1 $PPID; while sleep 0.1; do :; done", 0, 143, True),  # it hangs, and is killed
        ("trap 'exit 143' TERM; kill -USR1 $PPID; while sleep 0.1; do :; done", 2, 143, False),
        ("trap 'exit 143' TERM; kill -TERM $PPID; while sleep 0.1; do :; done", 0, 143, False),
        ("trap '' TERM; kill -USR1 $PPID; exit 0", 0, 0, False),  # it ends just in time
        ("exit 2", 0, 2, False),
        ("kill -KILL $$", 0, 137, False),
    ],
)
def test_only_a_sweep_that_the_time_limit_has_stopped_is_requeued(
    tools, signals, monkeypatch, driver, restarts, status, requeued
):
    @contextmanager
    def no_ray(*_):
        yield os.environ | {"RAY_ADDRESS": "nowhere"}

    monkeypatch.setattr(slurm_job, "ray_over_job", no_ray)
    if driver.startswith("trap ''") and requeued:
        monkeypatch.setattr(slurm_job, "DRIVER_SECONDS", 0.1)
    monkeypatch.setenv("SLURM_RESTART_COUNT", str(restarts))
    calls = tools("scontrol")
    assert slurm_job.run_job(["sh", "-c", driver], signals, dashboard=False, requeues=2, say=print) == status
    assert calls.read_text().split() == ["requeue", "12"] * requeued


def test_the_time_limit_during_rays_start_requeues_and_a_refusal_says_what_to_do(tools, signals):
    tools("srun", "kill -USR1 $PPID; read line")
    tools("scontrol", "echo 'Requested operation is presently disabled for job 12' >&2; exit 1")
    with pytest.raises(TrainingError, match=r"presently disabled for job 12\. .*submit the same job again"):
        slurm_job.run_job(["false"], signals, dashboard=False, requeues=2, say=print)


@pytest.mark.parametrize("second_node", ["exit 1", "echo ray-failed; read address; read end"])
def test_a_start_that_fails_is_tried_again_and_then_named(tools, monkeypatch, capfd, second_node):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    calls = tools("srun", 'echo "per task: ${SLURM_CPUS_PER_TASK-all}"; echo ray-started 10.0.0.1:5; ' + second_node)
    with pytest.raises(TrainingError, match="did not start on every node"), step.ray_over_job(False, lambda: False):
        pass
    assert calls.read_text().count("--nodes=2") == capfd.readouterr().err.count("per task: all") == 3


def test_the_script_passes_its_arguments_on_as_text_and_is_offline_by_default(tools, monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    calls, arguments = tools("robust-sweep", "echo $HF_HUB_OFFLINE"), ["a b.yaml", "--set", "name=$(id) `id` *;"]
    assert subprocess.run(["bash", SCRIPT, *arguments], capture_output=True, text=True).stdout == "1\n"
    assert calls.read_text().splitlines() == ["slurm-job", *arguments]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["quickstart"], "only inside a Slurm job"),
        (["--doctor", "--timeout", "9"], "only inside a Slurm job"),
        (["quickstart", "--address", "auto"], "Remove --address"),
        (["--requeues", "3"], "Missing argument 'SWEEP'"),
        (["quickstart", "--output", "x"], "No such option"),
    ],
)
def test_a_bad_command_line_is_refused_before_ray_starts(monkeypatch, arguments, message):
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    result = CliRunner().invoke(main, ["slurm-job", *arguments])
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


def test_the_script_names_a_missing_installation(tmp_path):
    done = subprocess.run(["/bin/bash", SCRIPT], env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert (done.returncode, "Activate its environment" in done.stderr) == (2, True)
