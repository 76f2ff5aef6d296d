"""Runs the commands of docs/tutorial.md as they stand there, with one seed and a shorter training."""

import csv
import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from orchestrator import load_results
from orchestrator.cli import main

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tutorial")]

PROJECT = Path(__file__).parents[2]
TUTORIAL = (PROJECT / "docs/tutorial.md").read_text("utf-8")
# A ticket begins with all that matters.
SMALLER = ["seeds=[0]", "train={epochs: 1.5, batch_size: 64, lr: 1e-3}", "model.max_length=16"]
COMMANDS = [
    shlex.split(line)
    for line in "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.S)).replace("\\\n", "").splitlines()
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tutorial")


@pytest.fixture(scope="module")
def printed(without_ray, folder):
    outputs = {}
    with pytest.MonkeyPatch.context() as patch, without_ray():
        patch.chdir(folder)
        patch.setattr("torch.cuda.device_count", lambda: 0)  # or `init` would choose BERT-base
        for program, verb, *rest in COMMANDS:
            if program == "python":
                subprocess.run([sys.executable, PROJECT / verb, *rest], check=True)
                continue
            changes = [f"--set={change}" for change in SMALLER] if verb == "run" else []
            result = CliRunner().invoke(main, [verb, *rest, *changes], catch_exceptions=False)
            assert result.exit_code == 0, result.output
            outputs[f"{verb} again" if verb in outputs else verb] = " ".join(result.stdout.split())
    return outputs


def rows_of(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_it_goes_the_whole_way_and_discover_prints_the_next_command(printed):
    assert ", ".join(printed) == (
        "init, plan, run, evaluate, discover, run again, export, predict, evaluate again, audit, compare"
    )
    assert re.search(r"Read [\d, ]+ 6,000 Used [\d, ]+ 6,000", printed["plan"])
    assert shlex.join([command for command in COMMANDS if command[1] == "run"][1]) in printed["discover"]
    assert re.search(r"clearly better on: [^.]*login with “dear”", printed["compare"])


def test_discover_finds_the_shortcut_and_the_second_run_fixes_it_on_the_test_rows(printed, folder):
    first = json.loads((folder / "found/tickets/findings.json").read_text("utf-8"))["findings"][0]
    assert (first["label"], first["words"][0]) == ("login", "dear")

    results = load_results(folder / "runs/tickets-groups")
    assert results["stages"]["trainings"] == 1  # Group DRO: ERM is reused, also by DFR
    assert not [warning for warning in results["warnings"] if "searched" in warning]
    worst = {trial["method"]: trial["metrics"]["test"]["worst_group_accuracy"] for trial in results["trials"]}
    # A third of these tickets name their topic outright. One billing ticket in six reads like a login problem.
    assert worst["erm"] < 0.5 and min(worst["group_dro"], worst["dfr"]) > 0.65


def test_the_audit_lists_the_planted_wrong_labels_by_their_rows_in_the_file(printed, folder):
    source, suspects = rows_of(folder / "tickets.csv"), rows_of(folder / "suspects.csv")
    listed = [int(row["file_row"]) - 2 for row in suspects]  # a spreadsheet counts from 1, and has a header
    assert len(set(listed)) == len(listed) == 100  # the tutorial's --top
    assert [(source[row]["body"], source[row]["topic"]) for row in listed] == [
        (s["text"], s["label"]) for s in suspects
    ]

    files = load_results(folder / "runs/tickets-groups")["trials"][0]["predictions"].values()
    held_out = {
        row for file in files for row in pq.read_table(folder / "runs/tickets-groups" / file)["row"].to_pylist()
    }
    assert held_out.isdisjoint(listed)

    # The generator takes these phrases only from a ticket's true topic, so any other label on them was planted.
    phrases = runpy.run_path(str(PROJECT / "examples/make_tickets.py"))["TOPICS"]
    planted = {
        row: topic
        for row, ticket in enumerate(source)
        for topic in phrases
        if row not in held_out and topic != ticket["topic"] and any(each in ticket["body"] for each in phrases[topic])
    }
    assert len(planted) > 10  # about 4,200 training rows × 35% with such a phrase × 1.5% wrong = 22
    suggested = {row: suspect["prediction"] for row, suspect in zip(listed, suspects, strict=True)}
    assert sum(suggested.get(row) == topic for row, topic in planted.items()) >= 0.8 * len(planted)  # chance: 2%


def test_transformers_alone_loads_the_export_and_gives_the_reported_predictions(printed, folder):
    method, seed = re.search(r"Wrote model: (\w+) .*?seed=(\d)", printed["export"]).groups()
    trial = next(
        t
        for t in load_results(folder / "runs/tickets-groups")["trials"]
        if (t["method"], str(t["seed"])) == (method, seed)
    )
    reported = pq.read_table(folder / "runs/tickets-groups" / trial["predictions"]["test"]).to_pydict()
    source, new, predicted = (rows_of(folder / f"{name}.csv") for name in ("tickets", "next_week", "predictions"))
    assert [{name: row[name] for name in new[0]} for row in predicted] == new

    code = re.search(r"```python\n(.*?)```", TUTORIAL, re.S)[1] + (
        "import json, sys\n"
        "print(json.dumps([each['label'] for each in classify(json.load(sys.stdin), batch_size=64)]))\n"
        "assert classify.tokenizer.model_max_length == 16 and 'trainers' not in sys.modules\n"
    )
    texts = json.dumps([source[row]["body"] for row in reported["row"]] + [row["body"] for row in new[:100]])
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", code], input=texts, cwd=folder, env=offline, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == reported["prediction"] + [
        row["prediction"] for row in predicted[:100]
    ]
    assert "| login with “dear”" in (folder / "model/README.md").read_text("utf-8")
