import json

import numpy as np
import pytest

from orchestrator.commands.contrast import contrast
from orchestrator.commands.other_model import read_other_model
from orchestrator.results.records import DataBlock
from trainers.data.split import Split
from trainers.errors import InputError
from trainers.metrics.truth import GroundTruth

TRUTH = GroundTruth(np.array([0, 1, 1]), np.array([0, 1, 1]), ["NA", "b"], np.array([1, 1]))
TEST = Split(np.array([1, 3, 4]), [3, 5, 6], [["one", "=three", "four"]], TRUTH, ["NA", "b"])
DATA = DataBlock(text=["text"], label="label", normalize="none", binarize=[], groups={"min_size": 1}, label_noise=[0])
NESTED = DATA.model_copy(update={"text": ["data.text"]})


@pytest.fixture
def other_model(tmp_path):
    def read(content, unknown_is_wrong=False):
        (tmp_path / "theirs.csv").write_text(content)
        return read_other_model(
            tmp_path / "theirs.csv", "prediction", None, TEST, DATA, 5, unknown_is_wrong
        ).predictions

    return read


@pytest.mark.parametrize(
    "content",
    [
        "prediction\nb\nNA\nb\n",
        "Prediction,label\nx,\nB,na\nx,\nna,b\nb,b\n",
        "row;prediction\n4;b\n1;b\n3.0;NA\n",
        "row,text,prediction\n1,FOUR ,b\n2,'=three,NA\n3,one,b\n4,other,x\n",
    ],
    ids=["test-rows", "whole-source", "by-row", "by-text"],
)
def test_the_test_rows_are_found_however_the_file_is_laid_out(other_model, content):
    assert other_model(content).tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("prediction\nb\nb\n", "has 2 predictions, and there are 3 test rows"),
        ("text,prediction\none,b\nfour,b\n", "lacks 1 of the 3 test rows, such as row 5"),
        ("text,prediction\none,b\none,NA\n", "has the text of record 1, and another prediction"),
        ("row,prediction\n1,b\n1,b\n", "given twice"),
        ("label,prediction\nb,b\nNA,b\nb,b\n", "another label than the test row"),
        ("prediction\nb\nunsure\nb\n", "record 2: 'unsure' is not one of the classes.*--unknown-is-wrong"),
        ("answer\nb\n", "with --column"),
    ],
)
def test_a_file_that_does_not_match_is_refused(other_model, content, message):
    with pytest.raises(InputError, match=message):
        other_model(content)


def test_an_unknown_answer_can_count_as_wrong(other_model):
    found = contrast(TRUTH.labels, other_model("prediction\nNA\nunsure\nb\n", unknown_is_wrong=True), TRUTH)
    assert [(line.name, line.theirs, line.ours) for line in found.groups] == [("NA", 1, 1), ("b", 0.5, 1)]
    assert (found.worst.theirs, found.average.p_value) == (0.5, 1)


def test_nested_predictions_are_matched_by_their_nested_text(tmp_path):
    answers = {"four": "b", "=three": "NA", "one": "NA"}
    records = [{"data": {"text": text}, "model": {"class": answer}} for text, answer in answers.items()]
    (tmp_path / "theirs.json").write_text(json.dumps(records), "utf-16")
    found = read_other_model(tmp_path / "theirs.json", "model.class", None, TEST, NESTED, 5, False, "utf-16")
    assert (found.predictions.tolist(), found.matched_by) == ([0, 0, 1], "their text")


def test_rows_in_no_group_are_compared_too_but_are_never_the_worst_group():
    labels, inside = np.ones(30, dtype=int), np.arange(30) < 10
    truth = GroundTruth(labels, inside * 1, ["b, north"], np.array([1, 1]), overlapping=inside[:, None])
    found = contrast((np.arange(30) < 15) * 1, labels, truth, ["a", "b"])
    assert [line[:4] for line in found.groups] == [("b, north", 10, 1, 1), ("b (in no group)", 20, 1, 0.25)]
    assert found.groups[1].interval[1] < 0
    assert (found.worst.ours, found.left_out) == (1, ["b (in no group)"])
