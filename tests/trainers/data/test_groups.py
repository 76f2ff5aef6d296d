import csv
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from trainers.data.bins import equal_edges
from trainers.data.corpus import load_corpus
from trainers.data.group_settings import GroupSettings
from trainers.data.groups import read_attributes
from trainers.data.settings import DataSettings
from trainers.errors import InputError


@pytest.fixture
def grouped(tmp_path, write_splits):
    """Loads rows of two classes that have these cells in the column `x`."""

    def load(cells, **groups):
        rows = [(f"row {row}", "ab"[row % 2], cell, "no") for row, cell in enumerate(cells)]
        folder = write_splits(tmp_path, rows, header=("text", "label", "x", "never"))
        return load_corpus(DataSettings(source=str(folder), text="text", groups={"with_label": False, **groups}))

    return load


def sizes(corpus):
    return list(zip(corpus.group_names, corpus.splits["train"].truth.sizes.tolist(), strict=True))


def test_a_chinese_keyword_groups_its_rows_and_each_unmatched_one_is_named(grouped):
    unmatched = [f"word{i}" for i in range(12)]
    corpus = grouped(["杯子裂了请退款吧", "杯子很好看"] * 20, keywords={"column": "x", "words": ["退款", *unmatched]})
    assert sizes(corpus) == [("keyword", 20), ("no keyword", 20)]
    (warning,) = [each for each in corpus.warnings if "keywords" in each]
    assert all(repr(word) in warning for word in unmatched) and "退款" not in warning


def test_a_column_without_a_negation_word_or_without_a_yes_gets_a_warning(grouped):
    warnings = " ".join(grouped(["yes", "no"], negation="text", overlapping=["x", "never"]).warnings)
    assert "no row of 'text' has a negation word" in warnings and "no row says yes in 'never'." in warnings
    assert not any("groups." in each for each in grouped(["yes", "no"], negation="x", overlapping="x").warnings)


@pytest.mark.parametrize(
    ("cells", "rule", "expected"),
    [
        (["100", "", "4", "5", "29", "30", "NA", "31"], [5, 30, 31, 100],
         {"under 5": 1, "5 to 29": 2, "30": 1, "31 to 99": 1, "100 or more": 1, '""': 2}),
        (["9,5", "10", "19,99", "20"], [10, 20], {"under 10": 1, "10 to under 20": 2, "20 or more": 1}),
        (["1.12", "4.87", "5.31", "8.02", "13.9", "77.7"], 3, {"under 5": 2, "5 to under 10": 2, "10 or more": 2}),
        (["0"] * 9 + ["7"], 4, {"under 7": 9, "7 or more": 1}),
        (["2024-10-01", "30/9/2024", "2023-12-31"], "quarter", {"2023-Q4": 1, "2024-Q3": 1, "2024-Q4": 1}),
        (["2024-10-01", "", "2024-02-09", "2024-02"], "Month", {"2024-02": 2, "2024-10": 1, '""': 1}),
        (["1/2/2024", "3/4/2023"], "year", {"2023": 1, "2024": 1}),
        (["2024-02-29", "2024-03-01", "2024-06-01"], [date(2024, 3, 1), "2024-06-01"],
         {"before 2024-03-01": 1, "2024-03-01 to 2024-05-31": 1, "2024-06-01 or later": 1}),
        (["9 May 2024", "2 Jan 2024"], 2, {"before 2024-05-09": 1, "2024-05-09 or later": 1}),
    ],
)  # fmt: skip
def test_bins_have_readable_names_in_their_natural_order(grouped, cells, rule, expected):
    assert sizes(grouped(cells, columns="X", bins={"x": rule})) == [(f"x={name}", n) for name, n in expected.items()]


@pytest.mark.parametrize(("cells", "rule"), [(["1", "2"], [30]), (["7", "7"], 4), (["", ""], 4), (["", ""], "year")])
def test_bins_that_divide_nothing_get_a_warning(grouped, cells, rule):
    assert any("divides no group" in warning for warning in grouped(cells, bins={"x": rule}).warnings)


@pytest.mark.parametrize(
    ("cells", "rule", "message"),
    [
        (["30", "forty", "50"], 2, r"train\.csv, record 2: 'x' is to be binned, and 'forty' is not a number"),
        (["1/1/2024", "3/4/2024"], "month", r"record 2: .*'3/4/2024'.* data\.groups\.date_order"),
    ],
)
def test_a_cell_that_cannot_be_binned_is_named_with_its_place(grouped, cells, rule, message):
    with pytest.raises(InputError, match=message):
        grouped(cells, bins={"x": rule})


@pytest.mark.parametrize("rule", [1, 101, True, 2.5, "week", [], [50, 30], [1, "2024-01-01"], [float("nan")], {"a": 1}])
def test_a_rule_that_makes_no_bins_is_refused(rule):
    with pytest.raises(ValidationError, match=r"must be a number of bins|must rise"):
        GroupSettings(bins={"x": rule})


def test_settings_with_bins_come_back_from_json():
    settings = GroupSettings(bins={"a": 4, "b": "month", 2024: [1, 2.5], "d": [date(2024, 1, 1)]})
    assert GroupSettings.model_validate_json(settings.model_dump_json()) == settings


def test_the_split_is_stratified_by_the_bins_that_are_scored_whatever_rows_are_dropped(tmp_path):
    rows = [(f"row {i}", "ab"[i % 2] if i < 300 else "", i) for i in range(400)]
    with (tmp_path / "all.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("text", "label", "x"), *rows])
    block = {"source": str(tmp_path / "all.csv"), "text": "text", "groups": {"bins": {"x": 4}}, "limit": {"train": 50}}
    corpus = load_corpus(DataSettings(**block, split={"validation": 0.2, "test": 0.2}))
    assert corpus.group_names[:3] == ["a, x=under 100", "a, x=100 to 199", "a, x=200 to 299"]
    assert corpus.splits["test"].truth.sizes.tolist() == [10] * 6


@given(st.sets(st.floats(-1e12, 1e12), min_size=10, max_size=60), st.integers(2, 10))
def test_distinct_numbers_fill_their_bins_evenly_and_in_order(numbers, count):
    cells = [repr(number) for number in sorted(numbers)]
    settings = GroupSettings(bins={"x": count}, decimal="point")
    filled = np.bincount(np.digitize(sorted(numbers), equal_edges(cells, count, settings)))
    assert len(filled) == count and np.ptp(filled) <= 1
    ranks = [each.rank for each in read_attributes({"x": cells}, settings, [])[0]]
    assert ranks == np.repeat(range(count), filled).tolist()


def test_a_slice_has_the_plain_value_of_its_cells(grouped):
    (slicing,) = grouped(['a, "b"', "", "x=1", "X=1", "x=1"], columns="x").splits["train"].truth.slices
    assert [slicing.values[each] for each in slicing.ids] == ['a, "b"', "", "x=1", "x=1", "x=1"]
