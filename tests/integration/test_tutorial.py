"""Runs the commands of docs/tutorial.md as they stand there, on a smaller grid."""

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
SMALLER = ["seeds=[0, 1]", "train.epochs=1.5", "identify=null", "methods={erm: {}, group_dro: {step_size: 0.1}}"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tutorial")


@pytest.fixture(scope="module")
def printed(cluster, folder):
    outputs = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr("torch.cuda.device_count", lambda: 0)  # or `init` would choose BERT-base
        for line in "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.S)).splitlines():
            program, verb, *rest = shlex.split(line, comments=True)
            if program == "python":
                subprocess.run([sys.executable, PROJECT / verb, *rest], check=True)
                continue
            changes = [f"--set={change}" for change in SMALLER] if verb == "run" else []
            result = CliRunner().invoke(main, [verb, *rest, *changes], catch_exceptions=False)
            assert result.exit_code == 0, result.output
            outputs["gate" if "--require" in rest else verb] = " ".join(result.stdout.split())
    return outputs


def rows_of(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_it_goes_the_whole_way_and_improves_the_weak_segment(printed, folder):
    assert " ".join(printed) == "evaluate init plan run report audit compare export predict gate"
    assert re.search(r"“(login|outage), segment=enterprise”", printed["evaluate"][:200])
    assert re.search(r"Read [\d, ]+ 6,000 Used [\d, ]+ 6,000", printed["plan"])
    assert re.search(r"clearly better on: [^.]*(login|outage), segment=enterprise", printed["compare"])
    assert "Worst-group accuracy goes from" in (folder / "runs/tickets/report.html").read_text("utf-8")


def test_the_audit_lists_the_planted_wrong_labels_by_their_rows_in_the_file(printed, folder):
    source, suspects = rows_of(folder / "tickets.csv"), rows_of(folder / "suspects.csv")
    listed = [int(row["file_row"]) - 2 for row in suspects]  # a spreadsheet counts from 1, and has a header
    assert len(set(listed)) == len(listed) == 100  # the tutorial's --top
    assert [(source[row]["body"], source[row]["topic"]) for row in listed] == [
        (s["text"], s["label"]) for s in suspects
    ]

    files = load_results(folder / "runs/tickets")["trials"][0]["predictions"].values()
    held_out = {row for file in files for row in pq.read_table(folder / "runs/tickets" / file)["row"].to_pylist()}
    assert held_out.isdisjoint(listed)

    # The generator takes these phrases only from a ticket's true topic, so any other label on them was planted.
    phrases = runpy.run_path(str(PROJECT / "examples/make_tickets.py"))["TOPICS"]
    planted = {
        row: topic
        for row, ticket in enumerate(source)
        for topic in phrases
        if row not in held_out and topic != ticket["topic"] and any(each in ticket["body"] for each in phrases[topic])
    }
    assert len(planted) > 15  # about 4,200 training rows × 40% with such a phrase × 1.5% wrong = 25
    suggested = {row: suspect["prediction"] for row, suspect in zip(listed, suspects, strict=True)}
    assert sum(suggested.get(row) == topic for row, topic in planted.items()) >= 0.8 * len(planted)  # chance: 2%


def test_transformers_alone_loads_the_export_and_gives_the_reported_predictions(printed, folder):
    method, seed = re.search(r"Wrote model: (\w+) .*?seed=(\d)", printed["export"]).groups()
    trial = next(
        t for t in load_results(folder / "runs/tickets")["trials"] if (t["method"], str(t["seed"])) == (method, seed)
    )
    reported = pq.read_table(folder / "runs/tickets" / trial["predictions"]["test"]).to_pydict()
    source, predicted = rows_of(folder / "tickets.csv"), rows_of(folder / "predictions.csv")
    assert [{name: row[name] for name in source[0]} for row in predicted] == source
    assert [predicted[row]["prediction"] for row in reported["row"]] == reported["prediction"]

    code = re.search(r"```python\n(.*?)```", TUTORIAL, re.S)[1] + (
        "import json, sys\n"
        "print(json.dumps([each['label'] for each in classify(json.load(sys.stdin), batch_size=64)]))\n"
        "assert classify.tokenizer.model_max_length == 64 and 'trainers' not in sys.modules\n"
    )
    texts = json.dumps([source[row]["body"] for row in reported["row"]])
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", code], input=texts, cwd=folder, env=offline, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == reported["prediction"]
    assert "| login, segment=enterprise |" in (folder / "model/README.md").read_text("utf-8")
