"""`evaluate --groups` with the file that `discover` writes."""

from pathlib import Path

import pandas as pd
import pytest

from orchestrator.commands.evaluate import evaluate
from orchestrator.commands.scoring.grouping import training_groups

ROWS = pd.DataFrame(
    {
        "body": ["it is NOT fine", "it is fine", "nothing", "not so"] * 30,
        "label": ["ok", "ok", "bad", "bad"] * 30,
        "answer": ["bad", "ok", "bad", "bad"] * 30,
        "segment": ["a"] * 60 + ["b"] * 60,
    }
)
FILE = "format: 1\nfindings:\n- {name: negated, label: ok, column: body, words: [not]}\n"


def scored(found):
    return {name: (each["n"], each["accuracy"]) for name, each in found["groups"].items()}


def test_the_findings_are_scored_alone_and_beside_a_group_column(command):
    Path("groups.yaml").write_text(FILE)
    arguments = ("--predictions", "answer", "--groups", "groups.yaml", "-o", "out")
    alone = {"negated": (30, 0), "ok, in no finding": (30, 1), "bad": (60, 1)}
    found = command(ROWS, *arguments).json
    assert scored(found) == alone and found["worst"]["worst_group_accuracy"] == "negated"
    given = {f"{label}, segment={value}": (30, share) for label, share in (("ok", 0.5), ("bad", 1)) for value in "ab"}
    assert scored(command(ROWS, *arguments, "--group", "segment").json) == alone | given


@pytest.mark.parametrize("groups", ["found/sweep.yaml", {"file": Path("found/groups.yaml")}])
def test_a_sweep_file_or_a_block_may_name_the_file(command, groups):
    Path("found").mkdir()
    Path("found/groups.yaml").write_text(FILE)
    Path("found/sweep.yaml").write_text("data: {groups: {file: groups.yaml, min_size: 1}}")
    found = evaluate(ROWS, predictions="answer", groups=groups, progress=False)
    assert scored(found)["negated"] == (30, 0) and found["min_size"] == (1 if isinstance(groups, str) else 20)


def test_a_mistake_in_the_file_is_refused_with_its_line(command):
    Path("groups.yaml").write_text(FILE.replace("words", "wordz"))
    said = command(ROWS, "--predictions", "answer", "--groups", "groups.yaml", status=2).stderr
    assert "groups.yaml, line 3, finding 1: wordz: unknown key" in said


def test_a_models_findings_follow_its_text_column_and_those_of_a_missing_column_are_left_out():
    block, notes = {"findings": [{"column": "text", "words": "not"}, {"column": "age", "below": 3}]}, []
    (finding,) = training_groups(block, {"text": "body"}, list(ROWS), notes).findings
    assert (finding.title, finding.column) == ("Rows with “not” in text", "body") and "'age'" in notes[0]
