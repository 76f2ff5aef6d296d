"""`discover ROOT/NAME`, on a model that has really learned a shortcut."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from orchestrator import InputError, discover, load_results, run_sweep
from tests.failing_rows import failing_rows, pasted

pytestmark = pytest.mark.slow

DATA = {"source": "mail.csv", "text": "body"}
SETTINGS = {"name": "mail", "train": {"epochs": 3, "lr": 1e-3, "batch_size": 32}, "methods": {"erm": {}}}
ROWS = failing_rows(1000).drop(columns="answer").assign(shop=["a", "b", "c", "d"] * 250)
ROWS = ROWS.rename(columns={"text": "body"})
ROWS["split"] = ["train", "validation", "train", "validation", "test"] * 200
ROWS.loc[1, "label"] = ""
VALIDATION = ROWS[(ROWS.split == "validation") & (ROWS.label != "")]


@pytest.fixture(scope="module")
def made(tmp_path_factory, sweep_of, without_ray):
    folder = tmp_path_factory.mktemp("made")
    ROWS.to_csv(folder / "mail.csv", index=False)
    sweep = sweep_of(folder, DATA | {"split_column": "split"}, **SETTINGS, select={"metric": "accuracy"})
    with without_ray():
        run_sweep(sweep, folder / "runs", progress=False)
    return folder


@pytest.fixture
def source(made, tmp_path, monkeypatch):
    """The run's data file. The current folder has a copy of its ROOT."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(made / "runs", "my runs")
    yield made / "mail.csv"
    ROWS.to_csv(made / "mail.csv", index=False)


def searched(**options):
    return discover("my runs/mail", progress=False, **options)


def shortcut(found):
    return next(each for each in found["findings"] if each["label"] == "ham" and "never" in (each["words"] or ()))


def forget_validation_rows():
    """As the results of earlier releases are."""
    results = load_results("my runs/mail")
    Path("my runs/mail", results["rows"].pop("validation")).unlink()
    Path("my runs/mail/results.json").write_text(json.dumps(results))
    Path("my runs/mail/hashes.json").unlink()


def test_the_validation_rows_are_searched_and_the_next_command_runs_beside_the_first(source, without_ray):
    before = {path: path.read_bytes() for path in Path("my runs/mail").rglob("*.*")}
    assert "Groups: found/mail/groups.yaml" in pasted("robust-sweep discover 'my runs/mail'").output
    found = json.loads(Path("found/mail/findings.json").read_bytes())
    own, (trial,) = shortcut(found), load_results("my runs/mail")["trials"]
    assert own["rows"] == VALIDATION.query("label == 'ham' and body.str.contains('never')").index.tolist()
    assert (found["searched"]["rows"], found["searched"]["left_out"]) == (399, 200)
    assert found["accuracy"] == pytest.approx(trial["metrics"]["validation"]["accuracy"])
    assert found["columns"]["tried"] == [{"column": "shop", "as": "categories"}]
    assert own["reason"]["link"]["n_with"] == ROWS[ROWS.split == "train"].body.str.contains("never").sum()
    assert own["reason"]["flips"]["added"]["rate"] > 0.5

    with without_ray():
        pasted(found["next"][0]["command"])
    fixed = load_results("my runs/mail-groups")
    assert own["name"] in fixed["groups"]
    assert (list(fixed["methods"]), fixed["trials"][0]["training"]) == (["erm", "group_dro", "dfr"], trial["training"])
    assert all(path.read_bytes() == content for path, content in before.items())
    again = discover("my runs/mail-groups", output="again", progress=False)["next"][0]["command"]
    assert "name=mail-groups-2" in again
    pasted(again.replace("robust-sweep run", "robust-sweep plan"))


def test_without_its_source_or_its_weights_a_run_is_still_searched_and_nothing_is_trained(source):
    ROWS[::-1].to_csv(source, index=False)
    weights = list(Path("my runs/store/train").rglob("*.safetensors"))
    for path in weights:
        path.unlink()
    found = searched()
    assert (found["columns"]["tried"], shortcut(found)["reason"]["flips"]) == ([], None)
    assert "has changed since the sweep ran" in found["warnings"][0]
    assert "not trained again" in shortcut(found)["reason"]["flips_note"]
    assert weights
    assert not any(path.exists() for path in weights)
    with pytest.raises(InputError, match="read from the sweep's source"):
        searched(column="shop")


def test_a_run_that_kept_no_validation_rows_needs_its_source_unchanged(source):
    expected = searched()
    forget_validation_rows()
    assert searched() == expected
    ROWS.assign(body=ROWS.body.where(ROWS.index != 3, "edited")).to_csv(source, index=False)
    with pytest.raises(InputError, match=r"kept no validation rows.*has changed"):
        searched()


def test_a_file_is_searched_with_a_runs_model_and_its_training_rows(source):
    failing_rows(seed=1).drop(columns="answer").rename(columns={"text": "body"}).to_csv("week.csv", index=False)
    found = discover("week.csv", model="my runs/mail", progress=False)
    assert found["training"] == {"name": "the training rows of mail", "rows": 400}
    assert not found["warnings"]
    own = discover(ROWS.drop(columns="split"), model="my runs/mail", progress=False)
    assert any("600 of the 999 rows are training or test rows of mail" in each for each in own["warnings"])
    assert shortcut(found)["reason"]["flips"]["added"]["rate"] > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "test"}, "only the validation rows"),
        ({"predictions": "x"}, "--predictions has no effect"),
        ({"method": "jtt"}, "no finished trial"),
        ({"output": "my runs/mail"}, "a report of its own"),
    ],
)
def test_what_does_not_suit_a_run_is_refused(source, options, message):
    with pytest.raises(InputError, match=message):
        searched(**options)


def test_under_folds_one_folds_validation_rows_are_searched_with_a_warning(tmp_path, sweep_of, without_ray):
    ROWS[:200].drop(columns="split").to_csv(tmp_path / "mail.csv", index=False)
    sweep = sweep_of(tmp_path, DATA | {"folds": 2}, **SETTINGS | {"train": {"epochs": 1}})
    with without_ray():
        trial = run_sweep(sweep, tmp_path / "runs", progress=False)["trials"][0]
    found = discover(tmp_path / "runs/mail", progress=False)
    own = pd.read_parquet(tmp_path / "runs/mail" / trial["predictions"]["validation"])
    assert (trial["fold"], found["searched"]["rows"]) == (1, len(own))
    assert found["accuracy"] == pytest.approx(np.mean(own.label == own.prediction))
    assert found["columns"]["tried"] == [{"column": "shop", "as": "categories"}]
    assert "test rows of the other folds" in found["warnings"][0]
