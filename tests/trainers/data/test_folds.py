import csv
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from trainers.data.folds import load_folds
from trainers.data.settings import DataSettings
from trainers.data.splitting.shares import fold_rows
from trainers.errors import InputError

HEADER = ("text", "label", "segment", "customer")
ROWS = [(f"ticket {i}", "ab"[i % 2], "rare" if i < 20 else "usual", f"c{i // 4}") for i in range(200)]


def write(file, rows, header=HEADER):
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows([header, *rows])
    return str(file)


@pytest.fixture
def folds(tmp_path):
    def load(rows=ROWS, header=HEADER, **settings):
        source = write(tmp_path / "all.csv", rows, header)
        return load_folds(DataSettings(**{"source": source, "text": "text", "folds": 5, **settings}))

    return load


def texts(corpus, split):
    return corpus.splits[split].texts[0]


@given(
    rows=st.lists(st.tuples(st.integers(0, 30), st.integers(0, 2), st.integers(0, 3)), min_size=1, max_size=120),
    count=st.integers(2, 20),
    seed=st.integers(0, 9),
)
def test_each_row_is_in_one_fold_with_the_rest_of_its_unit(rows, count, seed):
    units, labels = [str(row[0]) for row in rows], [row[1] for row in rows]
    parts = fold_rows(units, [row[1:] for row in rows], labels, count, seed)
    assert len(parts) == count
    assert sorted(row for part in parts for row in part) == list(range(len(rows)))
    assert sum(len({units[row] for row in part}) for part in parts) == len(set(units))


def test_every_row_is_tested_once_and_never_by_a_model_that_has_seen_it(folds):
    folding = folds(groups={"columns": "segment"})
    every = [row[0] for row in ROWS]
    assert texts(folding.whole, "test") == every
    assert sorted(text for corpus in folding.corpora for text in texts(corpus, "test")) == sorted(every)
    for corpus in folding.corpora:
        assert sorted(text for split in corpus.splits for text in texts(corpus, split)) == sorted(every)
        for split in corpus.splits.values():
            assert [every[row] for row in split.rows] == split.texts[0]
            assert [corpus.classes[label] for label in split.truth.labels] == [ROWS[row][1] for row in split.rows]
        # A fifth of each group is tested, and 15% of the rest is for validation.
        assert [split.truth.sizes.tolist() for split in corpus.splits.values()] == [
            [7, 61] * 2,
            [1, 11] * 2,
            [2, 18] * 2,
        ]
        assert corpus.splits["test"].truth.train_sizes.tolist() == [7, 61] * 2
    assert folding.pooled("test", [corpus.splits["test"].rows for corpus in folding.corpora]).tolist() == [*range(200)]


def test_the_seed_decides_the_folds_and_the_order_of_the_rows_does_not(folds):
    def tested(**settings):
        return [set(texts(corpus, "test")) for corpus in folds(**settings).corpora]

    assert tested() == tested(rows=ROWS[::-1]) != tested(split={"seed": 1})


@pytest.mark.parametrize("settings", [{"split": {"by": "customer"}}, {"cluster": "customer"}])
def test_a_customer_is_in_one_split_of_each_fold(folds, settings):
    folding = folds(**settings)
    for corpus in folding.corpora:
        assert sum(len({ROWS[row][3] for row in split.rows}) for split in corpus.splits.values()) == 50
    assert folding.whole.splits["test"].truth.clusters.tolist() == [row // 4 for row in range(200)]


def test_a_repeated_text_is_in_one_split_of_each_fold(folds):
    for corpus in folds([*ROWS, *((text.upper(), *rest) for text, *rest in ROWS[:50])]).corpora:
        assert sum(len({text.lower() for text in texts(corpus, split)}) for split in corpus.splits) == 200


def test_a_sources_own_files_are_pooled_end_to_end_with_a_warning(folds, tmp_path):
    files = {"train": write(tmp_path / "a.csv", ROWS[:150]), "test": write(tmp_path / "b.csv", ROWS[150:])}
    whole = folds(source=files, split={"by": "customer"}).whole
    assert texts(whole, "test") == [row[0] for row in ROWS]
    assert whole.splits["test"].rows.tolist() == [*range(200)] and whole.records["test"] == 200
    assert "pools the source's own splits (150 train, 50 test rows)" in whole.warnings[0]


def test_rows_pooled_from_a_split_column_keep_their_places_in_the_file(folds):
    marked = [(*row, ["test", "train", "dev"][i % 3]) for i, row in enumerate(ROWS)]
    whole = folds(marked, (*HEADER, "part"), split_column="part").whole
    assert texts(whole, "test") == [row[0] for row in ROWS]
    assert whole.splits["test"].numbers == [*range(2, 202)]
    assert "(67 train, 66 validation, 67 test rows)" in whole.warnings[0]


def test_unlabelled_rows_are_in_no_fold_and_are_counted(folds):
    whole = folds([("no label", "", "usual", "c0"), *ROWS]).whole
    assert whole.splits["test"].rows.tolist() == [*range(1, 201)]
    assert (whole.ledger["test"].read, whole.ledger["test"].unlabelled, whole.ledger["test"].kept) == (201, 1, 200)


def test_limit_test_samples_the_rows_and_the_other_limits_apply_in_each_fold(folds):
    folding = folds(limit={"test": 100, "train": 30, "validation": 5})
    assert [[len(split.rows) for split in each.splits.values()][:2] for each in folding.corpora] == [[30, 5]] * 5
    assert sum(len(corpus.splits["test"].rows) for corpus in folding.corpora) == 100
    assert "the folds share 100 of the 200 rows" in folding.whole.warnings[0]


def test_a_group_smaller_than_the_folds_is_tested_whole_and_min_size_counts_all_its_rows(folds):
    rows = [*ROWS, *((f"odd {i}", "a", "tiny", "") for i in range(3))]
    folding = folds(rows, groups={"columns": "segment", "min_size": 10})
    tiny, truth = folding.whole.group_names.index("a, segment=tiny"), folding.whole.splits["test"].truth
    assert sorted(corpus.splits["test"].truth.sizes[tiny] for corpus in folding.corpora) == [0, 0, 1, 1, 1]
    assert sorted(truth.sizes[truth.deciding]) == [10, 10, 90, 90]
    assert any("Absent from the validation split: 'a, segment=tiny'" in each for each in folding.whole.warnings)


def test_a_class_of_two_rows_is_in_every_training_split(folds):
    folding = folds([*ROWS, ("x", "c", "rare", ""), ("y", "c", "usual", "")], groups={"columns": "segment"})
    assert all(set(corpus.splits["train"].truth.labels) == {0, 1, 2} for corpus in folding.corpora)


def test_each_row_of_an_out_of_distribution_set_goes_to_one_fold_with_its_cluster(folds, tmp_path):
    other = {"source": write(tmp_path / "other.csv", ROWS[:80]), "cluster": "customer"}
    folding = folds(ood={"other": other})
    tested_in = folding.tested_in["other"]
    assert Counter(tested_in.tolist()) == dict.fromkeys(range(5), 16)
    assert (tested_in.reshape(20, 4) == tested_in[::4, None]).all()
    assert (folding.pooled("other", [np.full(80, fold) for fold in range(5)]) == tested_in).all()


@pytest.mark.parametrize(
    ("rows", "settings", "cause"),
    [
        (ROWS[:8], {"folds": 10}, "8 rows, with 8 different texts, are too few to give each of 10 folds"),
        (ROWS, {"split": {"by": "segment"}}, r"2 values of 'segment' \(data.split.by\), are too few"),
        ([*ROWS, ("x", "c", "", "")], {}, "every row of the class 'c' is in one fold"),
        (ROWS, {"groups": {"min_size": 50}}, "Fold 1: data.groups.min_size: no validation group has 50 rows"),
    ],
)
def test_rows_that_cannot_fill_the_folds_are_refused(folds, rows, settings, cause):
    with pytest.raises(InputError, match=cause):
        folds(rows, **settings)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"folds": 1}, "greater than or equal to 2"),
        ({"folds": 21}, "less than or equal to 20"),
        ({"distractor": {}}, "cannot go with data.distractor"),
        ({"split_file": "splits.csv"}, "cannot go with data.split_file"),
        ({"split": {"test": 0.3}}, "has no effect with data.folds"),
    ],
)
def test_settings_that_do_not_suit_folds_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        DataSettings(**{"source": "all.csv", "text": "text", "folds": 5, **settings})
