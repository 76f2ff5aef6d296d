"""Damaged files under ROOT, and a ROOT that is copied, moved or read-only."""

import json
import os
import random
import shutil
import socket
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

import pytest

from benchmarks.fault_study import FaultStudy, command
from benchmarks.faults import survive
from orchestrator import load_results
from orchestrator.store.root import Root


@pytest.fixture(scope="module")
def made(without_ray, tmp_path_factory):
    with without_ray():
        yield FaultStudy(tmp_path_factory.mktemp("damage"), tmp_path_factory.mktemp("disk"))


@pytest.fixture
def study(made, tmp_path):
    """With a copy of its ROOT."""
    original = made.root
    made.root = shutil.copytree(original, tmp_path / "root-copy")
    yield made
    made.root = original


@pytest.fixture
def unchecked_until_read(monkeypatch):
    """As large stages are, and all on S3."""
    monkeypatch.setattr("orchestrator.store.stages.CHECKED_AHEAD_BYTES", 0)


def model_file(study, method, pattern):
    (trial,) = (trial for trial in load_results(study.root / "study")["trials"] if trial["method"] == method)
    (file,) = study.root.glob(f"store/*/{trial['training']}/{pattern}")
    return file


def zero_the_end(file):
    content = file.read_bytes()
    file.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


def cut(file):
    file.write_bytes(file.read_bytes()[:-9])


def change_first_byte(file):
    file.write_bytes(b"?" + file.read_bytes()[1:])


def replacing(old, new):
    def change(file):
        content = file.read_bytes()
        assert old in content
        file.write_bytes(content.replace(old, new, 1))

    return change


def as_released(root):
    """Leaves only what the first release wrote."""
    (root / "study/hashes.json").unlink()
    for file in root.glob("store/*/*/*.json"):
        content = json.loads(file.read_text())
        file.write_text(json.dumps({k: v for k, v in content.items() if k not in ("hashes", "restored", "sha256")}))


def export(study, method, name):
    return command("export", study.root / "study", "--method", method, "-o", study.root.with_name(name))


def contents(root):
    return {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("name", "damage", "released"),
    [
        ("logits-test.npy", zero_the_end, False),
        ("logits-validation.npy", zero_the_end, False),  # which the plan reads
        ("manifest.json", replacing(b'"started": 1', b'"started": 7'), False),
        ("logits-test.npy", change_first_byte, True),
        ("manifest.json", replacing(b'"files"', b'"filez"'), True),
        ("manifest.json", replacing(b'"curve"', b'"curvy"'), True),
    ],
)
def test_a_damaged_stage_is_computed_again_with_a_note(study, unchecked_until_read, name, damage, released):
    expected, file = study.predictions(), model_file(study, "dfr", name)
    if released:
        as_released(study.root)
    damage(file)
    ran, note = study.run(), f"{file.relative_to(study.root)} was damaged, so it was computed again."
    assert (ran.status, "1 stage computed" in ran.output, note in ran.output) == (0, True, True)
    assert note in load_results(study.root / "study")["warnings"]
    assert study.predictions() == expected


def test_a_stage_that_meets_a_damaged_parent_gets_it_anew(study, unchecked_until_read):
    expected = study.predictions()
    shutil.rmtree(study.root / "store/score")
    for file in (*study.root.glob("store/tokens/*/set-ids.npy"), *study.root.glob("store/train/*/*.safetensors")):
        zero_the_end(file)
    ran = study.run()
    assert (ran.status, "3 stages computed (1 training)" in ran.output) == (0, True)  # tokens, DFR's encoder, score
    assert study.predictions() == expected


def test_a_stored_sweep_reads_no_weights(study, monkeypatch):
    read, paths = Root.read, []
    monkeypatch.setattr(Root, "read", lambda root, path: paths.append(path) or read(root, path))
    assert "0 stages computed" in study.run().output
    assert {Path(path).suffix for path in paths} & {".npy", ".safetensors"} == {".npy"}


def test_plan_names_the_damage_and_changes_nothing(study):
    zero_the_end(file := model_file(study, "erm", "logits-test.npy"))
    before, ran = contents(study.root), command("plan", study.file, "--out", study.root)
    assert (ran.status, f"{file} is damaged" in ran.output, contents(study.root) == before) == (0, True, True)


@pytest.mark.parametrize(
    ("method", "name", "damage", "released"),
    [
        ("dfr", "model.safetensors", zero_the_end, False),
        ("erm", "epoch-*", zero_the_end, False),
        ("erm", "epoch-*", cut, True),
        ("dfr", "model.safetensors", replacing(b"pooler", b"poodle"), True),
    ],
)
def test_export_trains_damaged_weights_again(study, method, name, damage, released):
    # DFR sits on ERM's last weights, whichever epoch is the best.
    expected = (file := model_file(study, "erm", name)).read_bytes()
    if released:
        as_released(study.root)
    damage(file)
    ran = export(study, method, "model")
    assert (ran.status, "damaged" in ran.output, "reproduces 48 of the 48" in ran.output) == (0, True, True)
    assert file.read_bytes() == expected


def test_an_export_that_does_not_reproduce_the_predictions_fails_and_says_how_to_go_on(study):
    as_released(study.root)
    zero_the_end(file := model_file(study, "erm", "model.safetensors"))
    ran = export(study, "dfr", "model")
    assert (ran.status, f"Delete {file}" in ran.output, study.root.with_name("model").exists()) == (1, True, False)
    file.unlink()
    assert export(study, "dfr", "model").status == 0


@pytest.mark.parametrize(
    ("pattern", "damage", "reader"),
    [
        ("study/results.json", replacing(b'"accuracy": 1.0', b'"accuracy": 0.0'), "report"),
        ("study/rows/*-test.parquet", replacing(b"train_sizes", b"train_sizez"), "compare"),
        ("store/infer/*/embeddings-00000.npy", zero_the_end, "report"),  # which no run of a stored sweep reads
        ("store/refit/*/manifest.json", cut, "clean"),
    ],
)
def test_a_command_that_cannot_compute_asks_for_a_run_which_helps(study, unchecked_until_read, pattern, damage, reader):
    for file in study.root.glob(pattern):
        damage(file)
    assert study.recover(reader).startswith(f"{reader} asked for a run")


def test_an_audit_embeds_the_rows_again(study):
    for file in study.root.glob("store/infer/*/logits.npy"):
        zero_the_end(file)
    assert study.recover("audit").startswith("audit was right")


def test_rebuild_leaves_out_a_changed_record(study):
    record = min(study.root.glob("store/tracking/*/*.json"), key=lambda file: file.stat().st_size)
    replacing(b'"seed": "0"', b'"seed": "1"')(record)
    assert f"{record} is damaged" in command("rebuild", study.root).output


@pytest.mark.parametrize("kind", ["cut", "zeroed", "deleted", "byte"])
def test_a_random_fault_of_the_benchmark_is_survived(study, kind):
    assert survive(study, kind, random.Random(kind)).startswith(kind)


def artifact_folders(database):
    with closing(sqlite3.connect(database)) as connection:
        rows = connection.execute(
            "SELECT artifact_uri FROM runs UNION SELECT artifact_location FROM experiments WHERE name = 'study'"
        )
        return {unquote(uri).partition("/mlflow.artifacts")[0] for (uri,) in rows}


def test_running_a_copy_changes_nothing_in_the_original(study):
    copy = shutil.copytree(study.root, study.root.with_name("it's 100% a copy"))
    study.run()
    before = contents(study.root)
    assert command("run", study.file, "--out", copy, "--set", "methods.dfr=null").status == 0
    assert contents(study.root) == before
    assert artifact_folders(copy / "mlflow.db") == {f"file://{copy}"}
    (artifact,) = copy.glob("mlflow.artifacts/*/artifacts/results.json")
    assert list(json.loads(artifact.read_text())["methods"]) == ["erm", "jttm"]


@pytest.fixture
def served(monkeypatch, tmp_path):
    """Runs `ui` up to the point where it becomes the server, and gives the database that it would show."""

    def serve(folder):
        started = []
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(os, "environ", dict(os.environ))
        monkeypatch.setattr(os, "execv", lambda _, arguments: started.extend(arguments))
        with socket.create_server(("127.0.0.1", 0)) as reserved:
            port = reserved.getsockname()[1]
        ran = command("ui", folder, "--port", port)
        return ran, next((Path(unquote(each[10:])) for each in started if each.startswith("sqlite:///")), None)

    return serve


def test_ui_takes_a_sweeps_folder_and_shows_the_artifacts_of_a_moved_root(study, served):
    _, database = served(study.root / "study")
    assert (database, artifact_folders(database)) == (study.root / "mlflow.db", {f"file://{study.root}"})


def test_ui_names_a_damaged_database(study, served):
    change_first_byte(study.root / "mlflow.db")
    ran, _ = served(study.root)
    assert (ran.status, "robust-sweep rebuild" in ran.output) == (2, True)


def test_a_read_only_root_is_planned_and_shown_and_the_commands_that_write_name_the_cause(study, served, monkeypatch):
    access, before = os.access, contents(study.root)  # permissions do not bind the root user, whom tests may run as
    monkeypatch.setattr(
        os, "access", lambda path, mode: access(path, mode) and not (mode & os.W_OK and str(study.root) in str(path))
    )
    assert "a run computes nothing" in command("plan", study.file, "--out", study.root).output
    for ran in (command("rebuild", study.root), study.run()):
        assert (ran.status, "is read-only" in ran.output) == (2, True)
    assert artifact_folders(served(study.root)[1]) == {f"file://{study.root}"}
    assert contents(study.root) == before
