"""The faults that need the command in a process of its own."""

import json
import os
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from mlflow import MlflowClient

from benchmarks.loopback import loopback_settings
from orchestrator.tracking.server import QUIET, database_uri

pytestmark = pytest.mark.slow

# Tests that are checked against the same unbroken run stay in one process, which makes that run once.
one_worker, ddp, every_stage = map(pytest.mark.xdist_group, ("one_worker", "ddp", "every_stage"))
WORKERS = [pytest.param(1, marks=one_worker), pytest.param(2, marks=ddp)]

# In whichever process comes to finish a stage of one of those kinds, this kills the driver first.
KILLER = """
import os, signal, sys, time
if os.path.basename(sys.orig_argv[1]) == "robust-sweep":
    os.environ["DRIVER"] = str(os.getpid())
if os.environ.get("DRIVER") == str(os.getpid()) or "default_worker.py" in " ".join(sys.orig_argv):
    from orchestrator.store.stages import Store
    finish = Store.finish
    def fatal(store, stage, info, **options):
        if stage.kind in os.environ["KILL_IN"].split():
            open(os.path.join(os.path.dirname(__file__), "killed-in-" + stage.kind), "w").close()
            os.kill(int(os.environ["DRIVER"]), signal.SIGKILL)
            time.sleep(600)
        finish(store, stage, info, **options)
    Store.finish = fatal
"""


def finish(process, status=0):
    output = process.communicate(timeout=400)[0]
    assert (process.returncode, "Traceback" in output) == (status, False), output
    return output


def read_until(process, text):
    """Byte by byte, so that `finish` gets all the rest."""
    output = b""
    while not output.endswith(text.encode()):
        assert select.select([process.stdout], [], [], 400)[0] and len(output) < 5000, output
        byte = os.read(process.stdout.fileno(), 1)
        assert byte, output
        output += byte


def descendants(marker):
    """By a variable that they inherit, since orphans get another parent."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.status() != "zombie" and process.environ().get("STARTED_BY") == str(marker):
                found.append(process)
    return found


@pytest.fixture
def marked(tmp_path):
    # Without SPT_NOENV, Ray's process titles overwrite the environment that the system shows.
    yield os.environ | {"STARTED_BY": str(tmp_path), "SPT_NOENV": "1"}
    for process in descendants(tmp_path):
        with suppress(psutil.NoSuchProcess):
            process.kill()


@every_stage
def test_a_driver_killed_in_each_kind_of_stage(study, start, marked, tmp_path):
    unbroken, out = study.unbroken(*study.EVERY_STAGE), tmp_path / "runs"
    (tmp_path / "sitecustomize.py").write_text(KILLER)
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    # The kinds come in no fixed order, so each run dies in the first that it reaches of those that are left.
    kinds = {"prepare", "train", "infer", "distances", "detect", "refit"}
    while kinds:
        environment = marked | {"PYTHONPATH": path, "KILL_IN": " ".join(kinds)}
        assert start(study.command(out, *study.EVERY_STAGE), env=environment).wait(400) == -signal.SIGKILL
        reached = {kind for kind in kinds if (tmp_path / f"killed-in-{kind}").exists()}
        assert reached
        for kind in reached:
            assert any(not (stage / "manifest.json").exists() for stage in out.glob(f"store/{kind}/*"))
        kinds -= reached
    assert left_running(tmp_path) == []
    study.run(out, *study.EVERY_STAGE)
    study.check(out, unbroken)


def left_running(marker):
    """Left to themselves, Ray's agents take over a minute to notice that the rest of it is gone."""
    until = time.monotonic() + 20
    while (left := descendants(marker)) and time.monotonic() < until:
        time.sleep(0.2)
    return [process.cmdline() for process in left]


def stopped(driver, status, marker):
    """Checks how a driver has ended, whose ROOT is `marker`."""
    assert "run the same command again" in finish(driver, status)
    assert left_running(marker) == []
    client = MlflowClient(database_uri(marker))
    (run,) = client.search_runs([client.get_experiment_by_name("study").experiment_id])
    assert run.info.status == "KILLED"
    client.update_run(run.info.run_id, "RUNNING")  # for the next check


def terminate_all(driver, marker):
    """As Slurm and systemd do. The driver also hears it from the script that started it."""
    processes = descendants(marker)
    assert len(processes) > 4
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    read_until(driver, "Saving checkpoints")
    driver.terminate()


@one_worker
def test_ctrl_c_and_sigterm_lose_no_step_and_leave_no_process(study, start, marked, tmp_path):
    unbroken, command = study.unbroken(), study.command(tmp_path, "resources.checkpoint_minutes=60")
    study.order("await notice at step 13", "await notice at step 27")
    study.reached(driver := start(command, env=marked))
    study.release()
    os.killpg(driver.pid, signal.SIGINT)  # as a terminal does
    stopped(driver, 130, tmp_path)

    driver = start(command, env=marked)
    assert study.reached(driver)["first step"] == 14
    terminate_all(driver, tmp_path)
    stopped(driver, 143, tmp_path)

    finish(start(command))
    assert study.check(tmp_path, unbroken)[0].data.tags["resumed_from_step"] == "27"


@ddp
def test_under_ddp_a_killed_worker_loses_the_steps_since_a_checkpoint_and_sigterm_none(study, start, marked, tmp_path):
    unbroken, command = study.unbroken(*study.DDP), study.command(tmp_path, *study.DDP)
    study.order("die", "await notice at step 22")
    driver = start(command, env=marked)
    reached = study.reached(driver)
    assert (reached["first step"], reached["timeout"]) == (21, 3 * 3600)
    read_until(driver, "It will go on from its last checkpoint")
    terminate_all(driver, tmp_path)
    stopped(driver, 143, tmp_path)

    finish(start(command))
    (run,) = study.check(tmp_path, unbroken)
    assert (run.data.tags["workers"], run.data.tags["resumed_from_step"]) == ("2", "22")


@every_stage
def test_two_sweeps_that_share_every_stage_start_together_on_a_new_root(study, start, tmp_path):
    unbroken, names = study.unbroken(*study.EVERY_STAGE), ("study", "other")
    for driver in [start(study.command(tmp_path / "runs", *study.EVERY_STAGE, f"name={name}")) for name in names]:
        finish(driver)
    for name in names:
        study.check(tmp_path / "runs", unbroken, name)


@one_worker
def test_a_disk_that_fills_during_a_write(study, start, tmp_path):
    """With 30 MB, a worker's checkpoint does not fit. With more, something else takes the last byte, midway."""
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("a small disk needs a mount namespace")
    unbroken, disk = study.unbroken(), tmp_path / "disk"
    disk.mkdir()
    script = f"mount -t tmpfs -o size=30m disk {shlex.quote(str(disk))}; echo; read _"
    holder = start(["unshare", "-rm", "sh", "-ec", script], stdin=subprocess.PIPE)
    holder.stdout.readline()
    inside = ["nsenter", "-t", str(holder.pid), "-U", "-m", "--preserve-credentials"]
    seen = Path(f"/proc/{holder.pid}/root{disk}")

    def ends_full_and_grows(driver, size):
        assert f"the disk of {disk} is full" in finish(driver, 1)
        assert not list(seen.glob("store/*/*/.*.*"))  # no half-written file holds on to space
        subprocess.run([*inside, "mount", "-o", f"remount,size={size}", disk], check=True)

    ends_full_and_grows(start([*inside, *study.command(disk)]), "200m")
    study.order("wait")
    study.reached(driver := start([*inside, *study.command(disk)]))
    with pytest.raises(OSError, match="No space"):
        (seen / "filler").write_bytes(bytes(200 * 2**20))
    study.release()
    ends_full_and_grows(driver, "500m")
    finish(start([*inside, *study.command(disk)]))
    study.check(shutil.copytree(seen, tmp_path / "copy"), unbroken)


@one_worker
def test_a_tracking_server_that_goes_down_midway_and_is_down_at_the_start(study, start, free_port, tmp_path):
    def serve():
        command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={free_port}", "--workers=1"]
        quiet = os.environ | QUIET | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        server = start(command, cwd=tmp_path, env=quiet, stdout=subprocess.DEVNULL)
        while True:
            assert server.poll() is None
            with suppress(OSError), socket.create_connection(("127.0.0.1", free_port)):
                return server
            time.sleep(0.2)

    unbroken, out, url = study.unbroken(), tmp_path / "runs", f"http://127.0.0.1:{free_port}"
    server, environment = serve(), os.environ | {"MLFLOW_TRACKING_URI": url}
    study.order("wait")
    study.reached(driver := start(study.command(out), env=environment))
    os.killpg(server.pid, signal.SIGKILL)
    study.release()
    assert "To bring MLflow up to date" in finish(driver)
    assert "MLflow cannot write to the server" in finish(start(study.command(out), env=environment))

    serve()
    assert "0 stages computed" in finish(start(study.command(out), env=environment))
    study.check(out, unbroken, server=url)


@pytest.fixture
def on_loopback(marked, tmp_path):
    """The environment for a cluster that a test starts."""
    return marked | loopback_settings(tmp_path)


@pytest.fixture
def three_nodes(request, start, on_loopback, tmp_path):
    """Gives the environment in which to join them, and a function that drains or removes a node."""
    script = [sys.executable, Path(__file__).with_name("three_nodes.py"), str(getattr(request, "param", 2))]
    # The nodes do not have the driver's model cache.
    nodes = start(script, env=on_loopback | {"HF_HOME": str(tmp_path)}, stdin=subprocess.PIPE, stderr=None)

    def tell(verb, node):
        print(verb, node, file=nodes.stdin, flush=True)
        assert nodes.stdout.readline() == "done\n"

    yield on_loopback | {"RAY_ADDRESS": nodes.stdout.readline().strip()}, tell
    nodes.communicate(timeout=60)


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize("three_nodes", [3], indirect=True, ids=["and a spare"])
def test_a_training_goes_on_after_its_node_is_drained_and_another_removed(study, start, three_nodes, tmp_path, workers):
    """The removal uses up the only retry."""
    (environment, tell), overrides = three_nodes, study.DDP if workers == 2 else ()
    unbroken = study.unbroken(*overrides)
    study.order("await notice at step 11", "wait")
    command = study.command(tmp_path / "runs", *overrides, "resources.retries=1", study.FEW_CHECKPOINTS)
    drained = study.reached(driver := start(command, env=environment))["node"]
    study.release()
    tell("drain", drained)
    reached = study.reached(driver)
    assert (reached["node"] != drained, reached["first step"]) == (True, 12)
    tell("remove", reached["node"])
    output = finish(driver)
    assert "its node is being taken away. It will go on" in output
    assert "was lost. It will go on from its last checkpoint" in output or "lost touch" in output
    assert int(study.check(tmp_path / "runs", unbroken)[0].data.tags["resumed_from_step"]) >= 20


def test_a_cluster_that_stays_too_small_ends_the_run(study, start, three_nodes, tmp_path):
    environment, tell = three_nodes
    doctor = [study.command(tmp_path)[0], "doctor", "--out", tmp_path / "runs", "--timeout=900"]
    assert "ok       All-reduce     gloo, 2 processes on 2 nodes" in finish(start(doctor, env=environment))
    study.order("wait")
    command = study.command(tmp_path / "runs", *study.DDP, "resources.cpus_per_worker=2", "resources.wait_minutes=0.1")
    driver = start(command, env=environment)
    tell("remove", study.reached(driver)["node"])
    output = finish(driver, 1)
    assert "Waiting up to 6 s for nodes" in output
    assert "too few nodes for a training" in output
    assert json.loads((tmp_path / "runs/study/unfinished.json").read_text())["stages"]


def test_a_node_that_the_cloud_refuses_is_explained_and_sigterm_ends_the_wait(study, start, on_loopback, tmp_path):
    script = Path(__file__).with_name("no_quota.py")
    path = os.pathsep.join([str(script.parent), *filter(None, [os.environ.get("PYTHONPATH")])])
    own = {"PYTHONPATH": path, "RAY_enable_autoscaler_v2": "0", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
    head = start([sys.executable, script], env=on_loopback | own, stdin=subprocess.PIPE, stderr=None)
    environment = on_loopback | {"RAY_ADDRESS": head.stdout.readline().strip()}
    command = study.command(tmp_path / "runs", "resources.gpus_per_worker=1")
    reason = "launching 'gpu' failed with MaxSpotInstanceCountExceeded: Max spot instance count exceeded"

    read_until(driver := start(command, env=environment), reason)
    driver.terminate()
    finish(driver, 143)
    error = finish(start([*command, "--set=resources.wait_minutes=0.02"], env=environment), 1).splitlines()[-1]
    assert error.startswith("Error: for 1 s the cluster has had too few nodes")
    assert reason in error
    head.communicate(timeout=60)
