"""A sweep that is given as a dict, with its data in memory."""

import copy
import json
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest

from orchestrator import InputError, load_sweep, plan_sweep
from trainers.data.corpus import load_corpus

REST = {"model": {"name": "google/bert_uncased_L-2_H-128_A-2", "max_length": 16}, "methods": {"erm": {}}}


def reviews(count, word="film"):
    return pd.DataFrame({"text": [f"{word} number {i}" for i in range(count)], "label": ["bad", "good"] * (count // 2)})


def sweep(source, **data):
    return load_sweep({"data": {"source": source, "text": "text", **data}, **REST})


def keys(loaded, tmp_path):
    plan = plan_sweep(loaded, tmp_path / "runs")
    return plan.texts_key, plan.scoring_key, [step.stage.key for step in plan.new_steps() if step.stage]


def test_a_dict_means_what_the_file_means_and_is_left_as_it_was(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written = {"data": {"source": "a.csv", "text": "text", "ood": {"new": "b.csv"}}, **REST}
    written |= {"seeds": [0, 1, 2], "train": {"lr": [0.25, 0.5], "epochs": 2}}
    Path("sweep.yaml").write_text(json.dumps(written))
    given = copy.deepcopy(written) | {"seeds": range(3), "train": {"lr": np.array([0.25, 0.5]), "epochs": np.int64(2)}}
    given["data"]["ood"]["new"], overrides = Path("b.csv"), ["model.max_length=8"]
    before = repr(given)
    assert load_sweep(given, overrides).resolved() == load_sweep("sweep.yaml", overrides).resolved()
    assert repr(given) == before


def test_a_frame_gives_the_rows_and_keys_of_the_same_data_in_a_file(tiny, tmp_path):
    frame = reviews(120).astype({"label": "category"})
    frame[7], frame["other"] = [1, "two", 1, None] * 30, [object()] * 120
    frame.loc[3, "text"] = frame.loc[4, "label"] = np.nan
    frame = frame.sample(frac=1, random_state=0).set_axis(["same"] * 120)
    frame.to_csv(tmp_path / "a.csv", index=False)
    data = {"groups": {"columns": [7]}}
    assert keys(sweep(frame, **data), tmp_path) == keys(sweep(tmp_path / "a.csv", **data), tmp_path)
    assert keys(sweep(frame[1:], **data), tmp_path) != keys(sweep(frame, **data), tmp_path)


def test_datasets_objects_and_dicts_of_splits_are_read_as_a_folder_of_files_is(tiny, tmp_path):
    frames = {"train": reviews(40), "dev": reviews(20, "book"), "test": reviews(20, "play")}
    (tmp_path / "data").mkdir()
    for split, frame in frames.items():
        frame[::-1].to_csv(tmp_path / f"data/{split}.csv", index=False)
    sets = datasets.DatasetDict(
        {
            split: datasets.Dataset.from_pandas(frame).class_encode_column("label").select(range(len(frame))[::-1])
            for split, frame in frames.items()
        }
    )
    expected = keys(sweep(tmp_path / "data", ood={"new": tmp_path / "data/dev.csv"}), tmp_path)
    assert keys(sweep(sets, ood={"new": {"source": sets, "split": "dev"}}), tmp_path) == expected
    mixed = {"train": sets["train"], "validation": frames["dev"][::-1], "test": tmp_path / "data/test.csv"}
    assert keys(sweep(mixed, ood={"new": frames["dev"][::-1]}), tmp_path) == expected


@pytest.mark.parametrize(
    ("source", "data", "message"),
    [
        (reviews(40), {"label": "stars"}, r"^the table in data\.source has no column 'stars'"),
        (reviews(40), {"ood": {"new": reviews(4)[["text"]]}}, r"^the table in data\.ood\.new has no column 'label'"),
        (
            datasets.DatasetDict(train=datasets.Dataset.from_dict({"label": [1]})),
            {},
            r"^the table in data\.source\['train'\] has no column 'text'",
        ),
        (reviews(40)["text"], {}, r"data\.source: must be a path, a pandas DataFrame .* not Series"),
        ({"train": reviews(4), "dev": reviews(4)}, {}, r"data\.source\.dev: unknown key"),
        (reviews(4), {"limit": {"train": {1, 2}}}, r"data\.limit\.train: must be .* not set"),
    ],
)
def test_a_fault_is_named_by_its_key_and_not_by_a_file_in_the_cache(source, data, message):
    with pytest.raises(InputError, match=message):
        load_corpus(sweep(source, **data).settings.data)


def test_what_is_no_sweep_is_refused():
    with pytest.raises(InputError, match="Data goes inside a dict"):
        load_sweep(reviews(4))
    with pytest.raises(InputError, match=r"seeds has more than 50,000 values"):
        load_sweep({"seeds": range(10**30)})
    loop = {}
    loop["train"] = loop
    with pytest.raises(InputError, match="nested more than 50 levels"):
        load_sweep(loop)
