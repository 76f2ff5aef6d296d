import numpy as np
import pytest

from trainers.data.corpus import load_corpus
from trainers.data.groups import has_negation
from trainers.data.normalize import normalize_fever
from trainers.data.settings import DataSettings
from trainers.errors import InputError
from trainers.metrics.accuracy import measure


@pytest.fixture
def corpus(tmp_path, write_splits):
    def load(train, validation=None, test=None, header=("text", "label"), **settings):
        folder = write_splits(tmp_path, train, validation, test, header)
        return load_corpus(DataSettings(source=str(folder), text="text", **settings))

    return load


def labelled(*labels):
    return [(f"row {row}", label) for row, label in enumerate(labels)]


def test_a_class_missing_from_validation_leaves_the_ids_as_they_are(corpus):
    loaded = corpus(labelled("a", "b", "c"), validation=labelled("c", "a"))
    assert loaded.classes == ["a", "b", "c"]
    assert loaded.splits["validation"].truth.labels.tolist() == [2, 0]
    assert "Absent from the validation split: 'b'." in loaded.warnings


def test_a_class_only_in_test_is_named(corpus):
    with pytest.raises(InputError, match=r"test\.csv, record 2: the test split has the class 'Spam'"):
        corpus(labelled("a", "b"), test=labelled("a", "Spam"))


@pytest.mark.parametrize("marker", ["-1", "-", "", "-1.0"])
def test_unlabelled_rows_are_dropped_with_a_count_and_keep_the_others_row_numbers(corpus, marker):
    loaded = corpus(labelled(0, marker, 1, 2, marker))
    assert loaded.classes == ["0", "1", "2"]
    assert loaded.splits["test"].rows.tolist() == [0, 2, 3]
    assert any(warning.startswith("Dropped 2 of 5 train rows") for warning in loaded.warnings)


@pytest.mark.parametrize("labels", [("-1", "1"), ("+", "-"), ("-1", "-2", "0")])
def test_a_negative_class_is_not_taken_for_a_missing_label(corpus, labels):
    assert corpus(labelled(*labels)).classes == sorted(labels)


def test_minus_one_beside_zero_and_one_needs_a_setting(corpus):
    with pytest.raises(InputError, match=r"data\.unlabelled"):
        corpus(labelled(-1, 0, 1))
    assert corpus(labelled(-1, 0, 1), unlabelled=[]).classes == ["-1", "0", "1"]
    assert corpus(labelled(-1, 0, 1), unlabelled=[-1]).classes == ["0", "1"]


def test_spellings_of_one_label_are_one_class_under_the_commonest(corpus):
    loaded = corpus(labelled("Spam", "Spam ", "SPAM", "1", "1", "1.0"))
    assert loaded.classes == ["1", "Spam"]
    assert loaded.splits["train"].truth.labels.tolist() == [1, 1, 1, 0, 0, 0]


def test_unicode_forms_of_a_label_are_one_class_and_a_stray_full_stop_is_named(corpus):
    loaded = corpus(labelled("caf\u00e9", "cafe\u0301", "\uff43af\u00e9", "tea", "tea."))
    assert loaded.splits["train"].truth.labels.tolist() == [0, 0, 0, 1, 2]
    assert any("'tea.' with and without its full stop" in warning for warning in loaded.warnings)


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        ({"validation": []}, "validation split is empty"),
        ({"test": labelled("-", "")}, "test split has no labels.*has 2 rows to split"),
        ({"train": labelled("a", "a")}, "needs 2 to 1,000 classes"),
        ({"train": labelled(*range(1001))}, "has 1,001"),
        ({"groups": {"min_size": 5}}, "no validation group has 5 rows"),
    ],
)
def test_unusable_data_is_refused(corpus, splits, message):
    with pytest.raises(InputError, match=message):
        corpus(**{"train": labelled("a", "b"), **splits})


def test_a_group_is_a_label_with_every_attribute(corpus):
    rows = [("Refund, please", "a", "EU"), ("not refunded", "a", "eu"), ("fine", "b", ""), ("fine", "b", "x, y")]
    groups = {"negation": "text", "keywords": {"column": "text", "words": ["refund"]}, "columns": ["region"]}
    truth = corpus(rows, header=("text", "label", "region"), groups=groups).splits["train"].truth
    assert [truth.group_names[group] for group in truth.groups] == [
        "a, no negation, keyword, region=EU",
        "a, negation, no keyword, region=EU",
        'b, no negation, no keyword, region=""',
        'b, no negation, no keyword, region="x, y"',
    ]


@pytest.mark.parametrize(
    ("claim", "negated"),
    [("It is NOT.", True), ("Only one", True), ("he (failed)", True), ("don't", False), ("cannot", False),
     ("a knot", False), ("no-one", False)],
)  # fmt: skip
def test_negation_is_the_papers(claim, negated):
    assert has_negation(claim) is negated


def test_fevers_placeholders_are_restored():
    text = "Paris -LRB- -LSB- paʁ -RSB- -RRB- is the ``City_of_Light'' -LRB- a name -RRB-"
    assert normalize_fever(text) == 'Paris is the "City of Light" ( a name )'


def test_a_limit_takes_the_same_scattered_rows_every_time(corpus):
    first, again = (corpus(labelled(*"ab" * 50), limit={"train": 10}) for _ in range(2))
    rows = first.splits["train"].rows.tolist()
    assert rows == again.splits["train"].rows.tolist() == sorted(set(rows))
    assert len(rows) == 10 and max(rows) > 50
    assert first.splits["train"].texts == [[f"row {row}" for row in rows]]
    assert len(first.splits["test"].rows) == 100


def test_small_test_groups_get_a_warning_with_their_size(corpus):
    warnings = corpus(labelled(*"a" * 200, *"bbb")).warnings
    (small,) = [warning for warning in warnings if "too small to tell methods apart" in warning]
    assert "'b' (n=3" in small and "'a'" not in small


def test_the_synthetic_shortcut_holds_in_training_alone():
    loaded = load_corpus(DataSettings(preset="synthetic"))
    train = dict(zip(loaded.group_names, loaded.splits["train"].truth.sizes, strict=True))
    assert train["REFUTES, negation"] > 5 * (train["SUPPORTS, negation"] + train["NOT ENOUGH INFO, negation"])
    assert set(loaded.splits["test"].truth.sizes) == {300}


def test_real_fever_has_its_documented_groups(real_data):
    loaded = load_corpus(DataSettings(preset="fever", source=str(real_data / "fever"), limit={"train": 10}))
    sizes = dict(zip(loaded.group_names, loaded.splits["test"].truth.sizes, strict=True))
    assert sum(sizes.values()) == 16284
    # The data's own count cuts words at every non-letter, which finds a few more than the paper's rule.
    for label, documented in {"SUPPORTS": 90, "REFUTES": 1668, "NOT ENOUGH INFO": 93}.items():
        assert documented - 10 <= sizes[f"{label}, negation"] <= documented


def test_a_row_in_two_overlapping_groups_counts_in_both_and_once_overall(corpus):
    rows = [("both", "a", "YES", "1"), ("one", "a", "true", ""), ("other", "a", "no", "0,8"), ("none", "b", "0", "0")]
    loaded = corpus(rows, header=("text", "label", "male", "female"), groups={"overlapping": ["male", "female"]})
    metrics = measure(np.array([1, 0, 0, 1]), loaded.splits["test"].truth)
    assert metrics["accuracy"] == 0.75
    assert {name: (g["n"], g["accuracy"]) for name, g in metrics["groups"].items()} == {
        "a, male": (2, 0.5),
        "a, female": (2, 0.5),
    }
    assert loaded.splits["train"].truth.groups.tolist() == [0, 0, 0, 1]


def test_an_overlapping_column_that_is_not_yes_or_no_is_refused(corpus):
    with pytest.raises(InputError, match="record 2: 'age' is '35'"):
        corpus([("x", "a", "1"), ("y", "b", "35")], header=("text", "label", "age"), groups={"overlapping": "age"})


def test_real_hatexplain_has_its_documented_overlapping_groups(real_data):
    groups = {"overlapping": ["african", "women"]}
    loaded = load_corpus(DataSettings(source=str(real_data / "hatexplain"), text="comment_text", groups=groups))
    assert loaded.splits["test"].truth.sizes.tolist() == [91, 87, 790, 421]
