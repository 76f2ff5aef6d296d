import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from orchestrator.results.hashes import read_hashes, write_hashes
from orchestrator.results.records import Results
from orchestrator.results.rows import read_rows, write_rows
from orchestrator.store.hashes import file_hash
from orchestrator.store.root import Root
from trainers.data.split import Split
from trainers.metrics.truth import GroundTruth

RESULTS = Results.from_json(json.loads((Path(__file__).parent / "released.json").read_text("utf-8")))


def test_rows_that_gain_clusters_under_the_same_name_are_not_taken_for_damaged(tmp_path):
    ids, root = np.array([0, 1, 0]), Root.at(tmp_path)
    split = Split(np.arange(3), [2, 3, 4], [list("abc")], GroundTruth(ids, ids, [], np.ones(2)), RESULTS.classes)
    paths, folder = write_rows(root, "study", "key", {"train": split, "test": split}), root.child("study")
    write_hashes(folder, {path: file_hash(folder.read(path)) for path in paths.values()} | {"other": "kept"})

    split = replace(split, truth=replace(split.truth, clusters=np.array([0, 0, 1])))
    write_rows(root, "study", "key", {"train": split, "test": split})
    truth = read_rows(folder, RESULTS.replace(rows=paths, positive=RESULTS.classes[1]), "test").truth
    assert (truth.clusters.tolist(), truth.positive) == ([0, 0, 1], 1)
    assert read_hashes(folder)["other"] == "kept"
