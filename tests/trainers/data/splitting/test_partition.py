import csv
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainers.data.corpus import load_corpus
from trainers.data.settings import DataSettings
from trainers.data.splitting.shares import split_rows, split_units, unit_members
from trainers.errors import InputError

ROWS = [(f"ticket {i}", "ab"[i % 2], "" if i < 40 else "NA", f"c{i // 4}") for i in range(400)]


@pytest.fixture
def corpus(tmp_path):
    def load(rows=ROWS, **settings):
        with (tmp_path / "all.csv").open("w", newline="") as stream:
            csv.writer(stream).writerows([("text", "label", "segment", "other"), *rows])
        return load_corpus(DataSettings(source=str(tmp_path / "all.csv"), text="text", **settings))

    return load


def sides(corpus, rows=ROWS, column=0):
    return [{rows[row][column] for row in split.rows} for split in corpus.splits.values()]


@given(strata=st.lists(st.integers(0, 5), min_size=1, max_size=300), seed=st.integers(0, 9))
def test_each_stratum_is_split_in_the_given_shares_to_within_a_row(strata, seed):
    splits = split_units(unit_members([str(row) for row in range(len(strata))], seed), strata, [0.7, 0.1, 0.2])
    for rows, share in zip(splits, [0.7, 0.1, 0.2], strict=True):
        own = Counter(strata[row] for row in rows)
        assert all(abs(own[stratum] - share * size) <= 1 for stratum, size in Counter(strata).items())


@given(rows=st.lists(st.tuples(st.sampled_from("abcdefghij"), st.integers(0, 3)), min_size=1))
def test_every_row_is_in_one_split_and_no_unit_is_divided(rows):
    units, strata = zip(*rows, strict=True)
    splits = split_units(unit_members(units, 0), strata, [0.6, 0.2, 0.2])
    assert sorted(row for side in splits for row in side) == list(range(len(rows)))
    assert sum(len({units[row] for row in side}) for side in splits) == len(set(units))


def test_one_file_is_split_by_group_and_a_blank_is_a_group(corpus):
    loaded = corpus(groups={"columns": "segment"})
    assert loaded.group_names == ['a, segment=""', "a, segment=NA", 'b, segment=""', "b, segment=NA"]
    assert [split.truth.sizes.tolist() for split in loaded.splits.values()] == [[14, 126] * 2, [3, 27] * 2, [3, 27] * 2]


def test_the_seed_changes_the_split_and_the_order_of_the_rows_does_not(corpus):
    shuffled = random.Random(0).sample(ROWS, len(ROWS))
    assert sides(corpus(shuffled), shuffled) == sides(corpus()) != sides(corpus(split={"seed": 1}))


def test_a_customers_rows_stay_on_one_side_and_so_do_repeats_of_a_text(corpus):
    assert list(map(len, sides(corpus(split={"by": "other"}), column=3))) == [70, 15, 15]
    repeated = ROWS + [(f" {text.upper()}", *rest) for text, *rest in ROWS]
    assert sum(map(len, sides(corpus(repeated), ROWS * 2))) == 400


def test_validation_is_taken_from_training_where_the_column_gives_only_train_and_test(corpus):
    rows = [(*row[:3], "Test" if i < 100 else "train") for i, row in enumerate(ROWS)]
    loaded = corpus(rows, split_column="other", split={"validation": 0.1})
    assert [len(split.rows) for split in loaded.splits.values()] == [270, 30, 100]
    assert loaded.splits["test"].rows.tolist() == list(range(100))


def test_groups_can_leave_the_label_out(corpus):
    loaded = corpus(groups={"columns": "segment", "with_label": False})
    assert loaded.group_names == ['segment=""', "segment=NA"]
    assert loaded.splits["test"].truth.sizes.tolist() == [6, 54]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rows": ROWS[:8], "split": {"by": "other"}}, "2 values of .other."),
        ({"rows": ROWS[:2]}, "has 2 rows to split"),
        (
            {"rows": [("text", "ab"[i % 2], i, "") for i in range(1001)], "groups": {"columns": "segment"}},
            "1,001 groups",
        ),
        ({"rows": [("text", i, "", "") for i in range(1001)]}, "2 to 1,000 classes"),
        ({"rows": []}, "The train split is empty"),
        ({"splits": {"test": "x"}}, "without data.split_column"),
        ({"sheet": "May"}, "is not a workbook"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused_with_the_cause(corpus, settings, message):
    with pytest.raises(InputError, match=message):
        corpus(**settings)


@pytest.mark.parametrize(("count", "values", "expected"), [(400, 50, [280, 60, 60]), (600, 63, [420, 90, 90])])
def test_many_small_groups_keep_the_shares_of_the_splits_and_of_the_classes(corpus, count, values, expected):
    rows = [(f"review {i}", "ab"[i % 2], i // 2 % values, "") for i in range(count)]
    loaded = corpus(rows, groups={"columns": "segment"})
    assert [len(split.rows) for split in loaded.splits.values()] == expected
    assert all(abs(split.truth.labels.mean() - 0.5) < 0.02 for split in loaded.splits.values())
    assert loaded.splits["train"].truth.sizes.all()
    assert sides(corpus(rows[::-1], groups={"columns": "segment"}), rows[::-1]) == sides(loaded, rows)


@given(strata=st.lists(st.integers(0, 60), min_size=100, max_size=300), seed=st.integers(0, 9))
def test_shares_end_within_two_points_and_splits_that_were_so_are_kept(strata, seed):
    def close(splits):
        return all(abs(len(rows) / len(strata) - share) < 0.020001 for rows, share in zip(splits, shares, strict=True))

    units, shares = [str(row) for row in range(len(strata))], [0.7, 0.15, 0.15]
    splits = split_rows(units, strata, [stratum % 2 for stratum in strata], shares, seed)
    by_stratum = split_units(unit_members(units, seed), strata, shares)
    assert close(splits) and (splits == by_stratum or not close(by_stratum))


@given(rows=st.lists(st.tuples(st.sampled_from("abcdefghij"), st.integers(0, 6)), min_size=1))
def test_every_class_reaches_the_training_split_in_whole_units(rows):
    units, labels = zip(*rows, strict=True)
    splits = split_rows(units, labels, labels, [0.2, 0.4, 0.4], 0)
    assert {labels[row] for row in splits[0]} == set(labels)
    assert sorted(row for side in splits for row in side) == list(range(len(rows)))
    assert sum(len({units[row] for row in side}) for side in splits) == len(set(units))


def test_a_cluster_stays_in_one_split(corpus):
    assert sum(map(len, sides(corpus(cluster="other"), column=3))) == 100
