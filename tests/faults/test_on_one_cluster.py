"""The faults that a sweep can meet within one local Ray cluster."""

import json
import os
import random
import shlex
import shutil
import threading
from pathlib import Path

import boto3
import pytest
import ray
from click.testing import CliRunner
from moto.server import ThreadedMotoServer

from benchmarks.fault_study import FaultStudy
from benchmarks.faults import survive
from orchestrator import load_results, load_sweep, plan_sweep
from orchestrator.cli import main
from orchestrator.cluster import tuning
from orchestrator.cluster.board import Board
from orchestrator.store.root import Root
from trainers.errors import TrainingError

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("every_stage"), pytest.mark.usefixtures("cluster")]


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def finished(study, tmp_path):
    """A finished sweep's ROOT, without MLflow's files."""
    unbroken = study.unbroken(*study.EVERY_STAGE)
    return shutil.copytree(unbroken, tmp_path / "runs", ignore=shutil.ignore_patterns("mlflow.*"))


@pytest.fixture(scope="module")
def bucket():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"127.0.0.1:{server.get_host_and_port()[1]}"
    boto3.client("s3", "us-east-1", endpoint_url=f"http://{endpoint}").create_bucket(Bucket="runs")
    yield lambda path: f"s3://{path}?scheme=http&endpoint_override={endpoint}&region=us-east-1"
    server.stop()


def test_on_s3_a_killed_worker_resumes_and_mlflow_is_rebuilt_on_another_machine(study, bucket, tmp_path, monkeypatch):
    unbroken, out = study.unbroken(*study.EVERY_STAGE), bucket("runs/of ours #1 100%")
    study.order("die")
    results = study.run(out, *study.EVERY_STAGE, study.FEW_CHECKPOINTS)  # each is an upload of 53 MB
    assert 0 < int(study.check(out, unbroken)[0].data.tags["resumed_from_step"]) < 25
    assert load_results(bucket("runs/of ours #1 100%/study")) == results
    assert {"ray.log", "report.html"} <= set(Root.at(out).sizes("study"))
    for verb, output in (("audit", "a.csv"), ("export", "model")):
        assert command(verb, bucket("runs/of ours #1 100%/study"), "-o", tmp_path / output).exit_code == 0

    monkeypatch.setenv("ROBUST_SWEEP_CACHE", str(tmp_path))
    assert "robust-sweep rebuild" in command("ui", out).stderr
    assert [command("rebuild", out).stdout.splitlines()[0] for _ in range(2)] == ["study: 3 trials"] * 2
    study.check(out, unbroken)
    cleaned = " ".join(command("clean", out).stdout.split())
    assert "Pretrained models copied for a cluster 18.0 MB" in cleaned
    assert cleaned.count("a first model") == 3  # the audit's judges
    assert not plan_sweep(load_sweep(study.file, study.EVERY_STAGE), out).new_steps()


def test_a_worker_runs_a_credential_process_under_the_users_home_and_its_threads_do_not_spin(bucket, tmp_path):
    keys = json.dumps({"Version": 1, "AccessKeyId": "test", "SecretAccessKey": "test"})
    (tmp_path / "keys.sh").write_text(f"echo ~ > {shlex.quote(str(tmp_path / 'home'))}; echo '{keys}'")
    (tmp_path / "config").write_text(f"[default]\ncredential_process = sh {shlex.quote(str(tmp_path / 'keys.sh'))}\n")

    # Variables of its own get it a new worker. One that has used S3 would not read these files again.
    files = {"AWS_CONFIG_FILE": str(tmp_path / "config"), "AWS_SHARED_CREDENTIALS_FILE": os.devnull}

    @ray.remote(max_calls=1, runtime_env={"env_vars": files})
    def write(root):
        del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
        root.write("pieces", b"one, ", memoryview(b"two"))
        return os.environ["OMP_WAIT_POLICY"]

    root = Root.at(bucket("runs/signed"))
    assert ray.get(write.remote(root)) == os.environ.get("OMP_WAIT_POLICY", "PASSIVE")
    assert ((tmp_path / "home").read_text().strip(), root.read("pieces")) == (str(Path.home()), b"one, two")


def test_tune_gives_up_on_trials_that_ray_cannot_place(study, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "DEAF_SECONDS", 1)
    plan = plan_sweep(load_sweep(study.file), tmp_path)
    board, no_node = ray.remote(Board).options(num_cpus=0).remote(), ray.NodeID.from_random().hex()
    search = tuning.Tuning(board, plan.sweep.settings.select, no_node, 1, threading.Event())
    with pytest.raises(TrainingError, match="Ray Tune could not start a trial"):
        search.run(plan.search(), lambda trial: search.end_trial(trial, None))


def test_a_missing_bucket_is_refused(study, bucket):
    result = command(*study.command(bucket("missing/runs"))[1:])
    assert (result.exit_code, result.stderr) == (2, "Error: There is no bucket 'missing'. Create it first.\n")


def test_lost_workers_get_a_bounded_number_of_tries_and_lack_of_memory_gets_none(study, tmp_path):
    study.order("die", "die", "exhaust memory", "die")
    (trial,) = study.run(tmp_path, "resources.retries=1")["trials"]
    assert trial["error"].startswith("its worker or node was lost. That was try 2")
    (trial,) = study.run(tmp_path)["trials"]
    assert trial["error"].startswith("it ran out of memory. Raise resources.accumulation_steps")
    assert [file.name for file in study.orders.glob("*.order")] == ["3.order"]
    assert command("clean", tmp_path).exit_code == 0
    # Three tries have each saved many checkpoints.
    assert [file.name for file in tmp_path.glob("store/train/*/*")] == [".checkpoint"]


def test_judges_that_lose_a_worker_serve_the_healthy_point_though_the_first_point_diverged(study, tmp_path):
    study.order("die")
    methods = "methods={sabotaged_judges: {folds: 2, judge_epochs: 5, identify: {lr: [1e30, 1e-3], epochs: 0.5}}}"
    diverged, healthy = study.run(tmp_path, methods, "train.epochs=0.5")["trials"]
    assert diverged["error"].startswith("first model: the loss became NaN")
    assert (healthy["status"], list(study.orders.glob("*.order"))) == ("finished", [])


def test_cut_and_deleted_files_of_every_kind_are_computed_again(study, finished):
    study.run(finished, *study.EVERY_STAGE)
    cut = ["prepare/*/train-ids.npy", "train/*/logits-test.npy", "detect/*/manifest.json", "tracking/*/*.json"]
    for pattern in [*(f"store/{each}" for each in cut), "study/results.json", "study/predictions/*-test.parquet"]:
        for file in (files := list(finished.glob(pattern))):
            file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
        assert files
    for pattern in [
        "train/*/model.safetensors",
        "infer/*/embeddings-00000.npy",
        "distances/*/squared.npy",
        "refit/*/m*",
    ]:
        assert [file.unlink() for file in list(finished.glob(f"store/{pattern}"))]
    next(finished.glob("store/train/*")).joinpath(".checkpoint").write_bytes(b"\x10\x00\x00")

    assert study.run(finished, *study.EVERY_STAGE)["stages"]["trainings"] == 3
    study.check(finished, study.unbroken(*study.EVERY_STAGE))
    assert len(list(finished.glob("study/results.json.*.damaged"))) == 1


def test_a_few_faults_of_the_benchmark_and_damage_that_only_a_worker_meets(tmp_path, monkeypatch):
    small = FaultStudy(tmp_path, tmp_path)
    for kind in ("worker", "byte", "zeroed"):
        survive(small, kind, random.Random(kind))

    monkeypatch.setattr("orchestrator.store.stages.CHECKED_AHEAD_BYTES", 0)
    shutil.rmtree(small.root / "store/distances")
    for shard in small.root.glob("store/infer/*/labels-00000.npy"):
        shard.write_bytes(shard.read_bytes()[:-1] + b"\1")
    assert small.recover("clean").endswith("2 stages computed")


def test_a_damaged_database_stops_no_sweep_and_is_rebuilt(study, finished):
    (finished / "mlflow.db").write_bytes((study.unbroken(*study.EVERY_STAGE) / "mlflow.db").read_bytes()[:9000])
    result = command(*study.command(finished, *study.EVERY_STAGE)[1:])
    assert (result.exit_code, "MLflow cannot write" in result.stderr, "rebuild" in result.stdout) == (0, True, True)
    assert load_results(finished / "study")["mlflow_run_id"] is None
    assert "move the damaged database away" in command("rebuild", finished).stderr
    (finished / "mlflow.db").unlink()
    moved = finished.rename(finished.with_name("moved"))  # this process still holds the old database open
    assert command("rebuild", moved).exit_code == 0
    study.check(moved, study.unbroken(*study.EVERY_STAGE))


def test_clean_frees_what_it_shows_and_a_model_that_is_needed_again_is_trained_again(study, finished):
    def files():
        return {file.relative_to(finished) for file in finished.rglob("*") if file.is_file()}

    (finished / "store/train/abandoned").mkdir()
    (finished / "store/train/abandoned/.checkpoint").write_text("…")
    before, first = files(), json.loads(next(finished.glob("store/infer/*/manifest.json")).read_text())["spec"]["train"]
    assert "weights of 3 selected models" in command("clean", finished, "--dry-run").stdout  # DFR keeps the first model
    assert files() == before

    study.run(finished, study.EVERY_STAGE[0])
    before, shown = files(), command("clean", finished).stdout
    gone = {path for path in before - files() if path.parts[1] != "model"}
    assert gone == {Path("store/train/abandoned/.checkpoint"), Path("store/train", first, "model.safetensors")}
    assert "store/train/abandoned" in shown
    assert "a first model" in shown
    assert not plan_sweep(load_sweep(study.file, study.EVERY_STAGE), finished).new_steps()

    shutil.rmtree(finished / "store/infer")
    assert study.run(finished, *study.EVERY_STAGE)["stages"]["trainings"] == 1
    study.check(finished, study.unbroken(*study.EVERY_STAGE))
