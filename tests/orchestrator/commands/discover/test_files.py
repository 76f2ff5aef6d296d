"""`discover FILE`: which rows are searched, and what is written."""

import json
import subprocess
import sys
from pathlib import Path

import datasets
import pandas as pd
import pytest

from orchestrator import InputError, discover, load_sweep, to_frame
from tests.failing_rows import failing_rows, pasted, planted

ANSWER = ("--predictions", "answer")


def test_a_finding_has_the_positions_of_its_records_also_after_unlabelled_rows(command, rows):
    rows.loc[[0, 5, 300], "label"] = ""
    found = command(rows, *ANSWER).json
    first, own = found["findings"][0], planted(rows)
    assert {key: first[key] for key in ("kind", "label", "column", "words", "n", "accuracy", "rows")} == {
        **{"kind": "words", "label": "ham", "column": "text", "words": ["never"]},
        **{"n": len(own), "accuracy": 0, "rows": own},
    }
    rest = rows[rows.label == "ham"].drop(own)
    assert first["rest_accuracy"] == pytest.approx((rest.answer == "ham").mean())
    assert (found["format"], found["searched"]["rows"], first["predicted"]) == (1, 597, {"spam": len(own)})
    for example in first["examples"]:
        assert (example["texts"][0]["text"], example["number"]) == (rows.text[example["row"]], example["row"] + 2)
    assert {path.name for path in Path("found/rows").iterdir()} == {"findings.json", "groups.yaml", "report.html"}


def test_a_table_in_memory_gives_what_the_json_holds_and_writes_nothing(command, rows):
    written = command(rows, *ANSWER, "-o", "out").json
    found = discover(rows.set_index(rows.index[::-1]), predictions="answer", progress=False)
    assert to_frame(found).equals(to_frame(written))
    assert (found["groups_file"], found["next"], Path("found").exists()) == (None, [], False)
    assert to_frame(found)[["label", "words", "n"]].iloc[0].tolist() == ["ham", ["never"], len(planted(rows))]
    assert to_frame(found, "rows").query("finding == @found['findings'][0]['name']").row.tolist() == planted(rows)
    assert "never" in to_frame(found, "examples").text[0]


@pytest.mark.slow
def test_predictions_need_no_torch(rows, tmp_path):
    rows.to_csv(tmp_path / "rows.csv", index=False)
    script = "import sys, orchestrator; orchestrator.discover('rows.csv', predictions='answer', output='out')"
    subprocess.run([sys.executable, "-c", f"{script}; assert 'torch' not in sys.modules"], cwd=tmp_path, check=True)
    assert json.loads((tmp_path / "out/findings.json").read_bytes())["findings"]


def test_with_nothing_found_an_earlier_groups_file_is_set_aside(command, rows):
    command(rows, *ANSWER)
    command(rows, *ANSWER)
    groups = Path("found/rows/groups.yaml")
    assert not list(groups.parent.glob("*.bak"))
    groups.write_text(edited := groups.read_text("utf-8") + "# mine\n", "utf-8")
    found = command(rows.assign(answer=rows.label), *ANSWER).json
    assert (found["findings"], found["groups_file"], found["next"], groups.exists()) == ([], None, [], False)
    assert Path(f"{groups}.bak").read_text("utf-8") == edited
    assert to_frame(found).empty
    assert "accuracy" in to_frame(found)


@pytest.mark.parametrize(
    ("flags", "searched", "training"),
    [((), ["train", "dev"], None), (("--split", "validation"), ["dev"], 200), (("--split", "all"), None, None)],
)
def test_the_test_rows_of_a_file_are_searched_only_if_asked_for(command, rows, flags, searched, training):
    rows["split"] = ["train", "dev", "Test", "dev", "dev", "train"] * 100
    found = command(rows, *ANSWER, *flags).json
    assert found["findings"][0]["rows"] == [row for row in planted(rows) if not searched or rows.split[row] in searched]
    assert found["searched"]["left_out"] == (100 if searched else 0)
    assert (found["training"] or {}).get("rows") == training
    assert any("can no longer judge a fix" in warning for warning in found["warnings"]) == (not searched)


def test_training_rows_without_predictions_only_count_cues(command, rows):
    rows["split"] = ["train", "validation", "validation"] * 200
    found = command(rows.assign(answer=rows.answer.where(rows.split != "train")), *ANSWER).json
    link = found["findings"][0]["reason"]["link"]
    assert (found["searched"]["split"], link["source"]) == ("validation", "training")
    assert link["n_with"] == rows[rows.split == "train"].text.str.contains("never").sum()


def test_of_a_folder_the_validation_file_is_searched(command, rows):
    Path("data").mkdir()
    failing_rows(90, seed=1).drop(columns="answer").to_csv("data/train.csv", index=False)
    rows.to_csv("data/validation.csv", index=False)
    failing_rows(50, seed=2).to_csv("data/test.csv", index=False)
    found = command("data", *ANSWER).json
    assert found["findings"][0]["rows"] == planted(rows)
    assert (found["searched"]["left_out"], found["training"]) == (50, {"name": "data (train)", "rows": 90})
    assert "ham with “never” in text" in pasted(found["next"][0]["command"]).output

    pooled = command("data").json
    assert (pooled["searched"]["rows"], pooled["searched"]["starts"]) == (690, {"train": 0, "validation": 90})


def test_a_dataset_dict_is_read_as_a_folder_is(rows):
    splits = {"train": failing_rows(90, seed=1), "validation": rows, "test": failing_rows(50, seed=2)}
    data = datasets.DatasetDict({name: datasets.Dataset.from_pandas(each) for name, each in splits.items()})
    found = discover(data, predictions="answer", progress=False)
    assert (found["findings"][0]["rows"], found["training"]["rows"]) == (planted(rows), 90)


def test_the_next_commands_work_with_awkward_names(command, rows, tiny):
    rows = rows.rename(columns={"text": "it's $HOME", "label": "a b"}).replace({"answer": {"ham": "0", "spam": "1"}})
    rows.assign(**{"no: 1": rows.index // 2}).to_csv("my week's.csv", index=False, encoding="utf-16")
    Path("my-week-s-groups.yaml").write_text("mine")
    flags = ["--text", "it's $HOME", "--label", "a b", "--map", "ham=0", "spam=1", "--encoding", "utf-16"]
    found = command("my week's.csv", *ANSWER, *flags, "--cluster", "no: 1", "-o", "out #1").json
    evaluate, init, run = (step["command"] for step in found["next"])
    assert found["findings"][0]["name"] in pasted(evaluate).output
    pasted(f"{init} --model {tiny.settings.name}")
    assert run == """robust-sweep run my-week-s-groups-2.yaml --set 'data.cluster="no: 1"'"""
    data = load_sweep("my-week-s-groups-2.yaml", ['data.cluster="no: 1"']).settings.data
    assert (data.cluster, data.groups.findings[0].words) == ("no: 1", ["never"])


def test_the_next_commands_follow_a_column_of_splits_and_score_only_rows_that_have_answers(command, rows, tiny):
    rows["part"] = ["train", "eval", "testing", "eval"] * 150
    rows["answer"] = rows.answer.where(rows.part != "testing")
    evaluate, init, _ = (step["command"] for step in command(rows, *ANSWER, "--split-column", "part").json["next"])
    assert "--split eval" in evaluate
    pasted(evaluate)
    assert "150 train, 300 validation, 150 test rows" in pasted(f"{init} --model {tiny.settings.name}").output


def test_training_rows_may_be_named(rows):
    train = failing_rows(200, seed=1).replace({"label": {"ham": "HAM"}})
    found = discover(rows, predictions="answer", train=train, progress=False)
    assert found["findings"][0]["reason"]["link"]["n_with"] == train.text.str.contains("never").sum()
    with pytest.raises(InputError, match=r"--train: .* has the labels 'a'.*Spell them alike"):
        discover(rows, predictions="answer", train=train.assign(label="a"), progress=False)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((*ANSWER, "--model", "x"), "not both"),
        (("--map", "ham=0"), "--map has no effect without"),
        ((*ANSWER, "--column", "Label"), "is the text, the label or"),
        ((*ANSWER, "--column", "region"), "has no column 'region'"),
        ((*ANSWER, "--skip", "region"), "has no column 'region'"),
        ((*ANSWER, "--split", "test"), "has no column 'split'"),
        ((*ANSWER, "--train", "gone.csv"), "--train: There is no file gone.csv"),
        ((*ANSWER, "--embed", "./gone"), "--embed: ./gone is not a folder"),
        ((*ANSWER, "--cluster", "label"), "is the label"),
        ((*ANSWER, "-o", "rows.csv"), "is not a folder"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(command, rows, flags, message):
    assert message in command(rows, *flags, status=2).output
    assert not Path("found").exists()


def test_a_run_that_has_not_finished_is_not_taken_for_data(command):
    for folder in ("runs/store", "runs/mail"):
        Path(folder).mkdir(parents=True)
    Path("runs/mail/unfinished.json").write_text('{"format": 1, "stages": []}')
    assert "Give the folder of a sweep that has run" in command("runs/mail", status=2).output


def test_more_rows_than_the_limit_are_refused(command, rows, monkeypatch):
    monkeypatch.setattr("orchestrator.commands.discovery.options.MAX_ROWS", 599)
    assert "has 600 rows to search, and the limit is 599" in command(rows, status=2).output


def test_a_nested_column_does_not_stop_the_search(command, rows):
    rows.assign(meta=[{"app": f"v{row % 2}"} for row in rows.index]).to_json("rows.jsonl", orient="records", lines=True)
    assert command("rows.jsonl", *ANSWER).json["findings"][0]["rows"] == planted(rows)
    tried = command("rows.jsonl", *ANSWER, "--column", "meta.app").json["columns"]["tried"]
    assert tried == [{"column": "meta.app", "as": "categories"}]


@pytest.mark.parametrize("count", [1, 7])
def test_a_handful_of_rows_gives_no_finding(count):
    rows = pd.DataFrame({"text": "a", "label": "x", "answer": "x", "age": range(count)})
    assert discover(rows, predictions="answer", progress=False)["findings"] == []
