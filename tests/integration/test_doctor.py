"""`doctor`, and the checks that `run` makes, on a Ray that gives out a GPU which is not there."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from orchestrator.cli import main
from orchestrator.cluster.connection import connect
from orchestrator.planning.resources import this_machine
from orchestrator.store.root import Root
from orchestrator.tracking.access import tracking_check

PATIENT = ("--timeout", 900)


@pytest.fixture(scope="module")
def false_gpu(tmp_path_factory):
    if (machine := this_machine()).gpus or machine.gpu_problem or "CUDA_VISIBLE_DEVICES" in os.environ:
        pytest.skip("it needs a machine without GPUs")
    with connect(None, replace(machine, gpus=1), dashboard=False, log=tmp_path_factory.mktemp("ray") / "ray.log"):
        yield


@pytest.fixture
def sweep(sweep_of, write_splits, tmp_path):
    write_splits(tmp_path / "data", [(f"row {i}", "ab"[i % 2]) for i in range(16)])
    sweep_of(tmp_path, methods={"erm": {}}, train={"epochs": 1}, reference=False)
    return tmp_path / "study.yaml"


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def by_check(output):
    """The status and the text of each check's last line."""
    return {line[9:23].strip(): (line[:8].strip(), line[24:]) for line in output.split("\n\n")[0].splitlines()}


def test_doctor_fails_for_the_gpu_alone_names_the_remedy_and_leaves_nothing(false_gpu, sweep, tmp_path):
    result = command("doctor", sweep, "--out", tmp_path / "new/runs", "--set", "seeds=[0, 1]", *PATIENT)
    checks = by_check(result.stdout)
    passed = ["Store", "MLflow", "Sweep", "Ray", "Resources", "Versions", "Shared memory", "All-reduce"]
    assert {name: status for name, (status, _) in checks.items()} == dict.fromkeys(passed, "ok") | {"GPU": "failed"}
    assert checks["GPU"][1].endswith("or start Ray with --num-gpus 0.")
    assert (checks["Sweep"][1][-8:], checks["All-reduce"][1]) == ("2 trials", "gloo, 2 processes on 1 node")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (1, "1 check failed.")
    assert not (tmp_path / "new").exists()


def test_a_run_trains_on_the_cpu_and_says_why_unless_it_asks_for_a_gpu(false_gpu, sweep, tmp_path):
    refused = command("run", sweep, "--out", tmp_path / "runs", "--set", "resources.gpus_per_worker=1")
    assert (refused.exit_code, "Ray counts 1 GPU, and torch finds 0" in refused.stderr) == (2, True)
    result = command("run", sweep, "--out", tmp_path / "runs")
    assert (result.exit_code, "Warning: Training is on the CPU, since Ray counts 1 GPU" in result.stderr) == (0, True)
    (trial,) = json.loads((tmp_path / "runs/study/results.json").read_text())["trials"]
    assert trial["status"] == "finished"


def test_an_all_reduce_that_breaks_or_never_ends_names_the_node_and_the_remedy(false_gpu):
    from orchestrator.cluster.all_reduce import all_reduce_check
    from orchestrator.cluster.survey import members

    (node,) = members()
    broken, silent = all_reduce_check([node], True, 900), all_reduce_check([node], False, 0)
    assert (broken.status, f"on {node.name}, " in broken.text, "NCCL_SOCKET" in broken.text) == ("failed", True, True)
    assert f"no answer from {node.name} within 0 seconds. Open every TCP port" in silent.text


def test_servers_that_never_answer_and_an_out_that_is_a_file_end_in_failures(tmp_path):
    (tmp_path / "runs").touch()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        environment = {"MLFLOW_TRACKING_URI": f"http://me:secret@{address}", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        done = subprocess.run(
            [Path(sys.executable).with_name("robust-sweep"), "doctor", "--address", address, "--timeout", "5"],
            cwd=tmp_path,
            env=os.environ | environment | {"RAY_AUTH_MODE": "disabled"},  # or it would stop for lack of a token
            capture_output=True,
            text=True,
        )
    checks = by_check(done.stdout)
    assert (done.returncode, checks["Store"][0], "secret" in done.stdout + done.stderr) == (1, "failed", False)
    for check in (checks["MLflow"], checks.get("Ray") or checks["GPU"]):  # a busy machine may not get as far as Ray
        assert (check[0], check[1].startswith("no answer within 5 seconds. Check")) == ("failed", True)


def test_a_damaged_database_is_found_and_left_as_it_is(tmp_path):
    (tmp_path / "mlflow.db").write_bytes(content := b"not a database" * 100)
    check = tracking_check(Root.at(tmp_path), None)
    assert (check.status, "robust-sweep rebuild" in check.text) == ("failed", True)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [content]


@pytest.mark.parametrize(
    "arguments", [["--set", "seeds=1"], ["--timeout", "0"], ["--timeout", "nan"], ["no-such.yaml"]]
)
def test_bad_input_gets_status_2_before_any_check(arguments):
    result = command("doctor", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
