import pytest

from orchestrator.config.selection import Selection
from orchestrator.config.validation import validated
from trainers.errors import InputError


def select(**block):
    return validated(Selection, block, "select")


def test_a_block_without_the_new_keys_is_recorded_as_it_was_released():
    recorded = select(metric="Accuracy", rule="Raw", threshold=None).model_dump(exclude_none=True)
    assert recorded == {"metric": "accuracy", "checkpoint": "last", "min_accuracy": 0.0}


@pytest.mark.parametrize(
    ("threshold", "words"),
    [
        ({"max_fpr": 0}, "the best recall at a false-positive rate of at most 0%"),
        ({"max_worst_fpr": 0.025}, "the best recall at a false-positive rate of at most 2.5% in every slice"),
        ({"min_recall": 0.9}, "the lowest false-positive rate at a recall of at least 90%"),
        ({"min_precision": 0.07}, "the best recall at a precision of at least 7%"),
        ({"best": "Macro_F1"}, "the best macro F1"),
    ],
)
def test_a_threshold_says_its_aim_and_is_read_back_from_its_record(threshold, words):
    rule = select(threshold=threshold)
    assert rule.threshold.description == words
    assert select(**rule.model_dump(exclude_none=True)) == rule


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"metric": "macro-f1"}, "select.metric: 'macro-f1' is not a metric.*macro_f1"),
        ({"rule": "steady"}, "select.rule: should be 'raw' or 'shrunk'"),
        ({"rule": "shrunk", "metric": "fpr_gap"}, "select.rule: shrunk has no effect on fpr_gap, as it is for worst_"),
        ({"threshold": {}}, "select.threshold: needs one of max_fpr, "),
        ({"threshold": 0.5}, "select.threshold: must be a block"),
        ({"threshold": {"max_fpr": 10}}, "select.threshold.max_fpr: should be less than or equal to 1"),
        ({"threshold": {"max_fpr": 0.1, "min_recall": 0.9}}, "threshold.min_recall: cannot stand beside max_fpr"),
        ({"threshold": {"best": "auc"}}, "select.threshold.best: should be 'accuracy'"),
    ],
)
def test_a_fault_is_refused_with_its_key(block, message):
    with pytest.raises(InputError, match=message):
        select(**block)
