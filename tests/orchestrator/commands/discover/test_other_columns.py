"""Which of a file's other columns are tried."""

import numpy as np
import pandas as pd
import pytest

from orchestrator import InputError, discover
from orchestrator.commands.discovery.leaks import Outcomes
from orchestrator.commands.discovery.options import Searching
from orchestrator.commands.discovery.other_columns import checked_columns, choose_columns, default_cluster
from tests.failing_rows import WORDS

N, RANDOM = 1000, np.random.default_rng(0)
LABELS = RANDOM.integers(2, size=N)
SCORES = 1 / (1 + np.exp(-(2 * LABELS - 1 + RANDOM.normal(size=N))))
PREDICTIONS, OTHER = (SCORES > 0.5) * 1, LABELS ^ (RANDOM.random(N) < 0.15)
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(RANDOM.integers(300, size=N), "D")


def as_text(columns):
    return checked_columns({name: list(map(str, values)) for name, values in columns.items()}, Searching())


def why_skipped(columns, classes=("0", "1")):
    cells = as_text(columns)
    return choose_columns(cells, {}, None, Outcomes(list(classes), LABELS, PREDICTIONS), Searching()).skipped


@pytest.mark.parametrize(
    ("values", "why"),
    [
        (RANDOM.permutation(N) + 5000, "an id"),
        (RANDOM.permutation(5 * N)[:N], "an id"),
        (RANDOM.integers(10**17, 10**18, N), "an id"),
        ([f"T-{row:05}" for row in range(N)], "an id"),
        (SCORES, "a model's score"),
        (np.log(SCORES / (1 - SCORES)), "a model's score"),
        (np.maximum(SCORES, 1 - SCORES).round(3), "a model's score"),
        (1 / (1 + np.exp(-(2 * LABELS - 1 + RANDOM.normal(size=N)))), "a model's score"),
        (OTHER, "another model's predictions"),
        ([f"LABEL_{each}" for each in OTHER], "another model's predictions"),
        (LABELS == PREDICTIONS, "whether a model is right"),
        (np.where(OTHER == LABELS, "Correct", "Wrong"), "whether a model is right"),
        (np.where(LABELS, RANDOM.choice(["threat", "slur"], N), "none"), "gives the label away"),
        (LABELS * 50 + RANDOM.integers(50, size=N), "gives the label away"),
        ([" ".join(RANDOM.choice(WORDS, 5)) for _ in range(N)], "free text"),
        (["".join(map(chr, RANDOM.integers(0x4E00, 0x5E00, 30))) for _ in range(N)], "free text"),
        ([f"{1 + row % 12}/{1 + row % 11}/2024" for row in range(N)], "which number is the day"),
        ([f"1,{100 + row % 70}" for row in range(N)], "decimal mark or a thousands separator"),
        (["x"] * N, "the same value"),
    ],
)
def test_a_column_is_skipped_for_what_it_holds_whatever_its_name(values, why):
    assert why in why_skipped({"c": values})["c"]


def test_real_quantities_and_categories_are_tried():
    columns = {
        "a": RANDOM.integers(18, 90, N),
        "b": RANDOM.lognormal(3, size=N).round(2),
        "c": [f"${each:,.2f}" for each in RANDOM.lognormal(7, size=N)],
        "d": np.sort(RANDOM.choice(10**7, N, replace=False)) + 1_700_000_000,
        "e": DAYS,
        "f": DAYS.strftime("%Y%m%d"),
        "g": RANDOM.random(N),
        "h": (RANDOM.random(N) < 0.1 + 0.2 * LABELS) * 1,
        "i": np.where(OTHER, "water", "land"),  # a shortcut, which goes with the label
        "j": np.where(LABELS == PREDICTIONS, "web", "app"),  # on which every answer is wrong
        "k": RANDOM.choice(["", "NA"], N),
        "price": RANDOM.permutation(N),
        "credit_score": RANDOM.integers(300, 850, N),
        "store_id": RANDOM.integers(8, size=N),
    }
    assert why_skipped(columns) == {}


def test_names_and_other_columns_tell_what_values_alone_cannot():
    columns = {"customerID": RANDOM.integers(99, size=N), "p_1": RANDOM.random(N), "x": OTHER, "y": OTHER == LABELS}
    assert list(why_skipped(columns)) == list(columns)
    assert list(why_skipped({"c": RANDOM.choice(["Ham", "spam"], N)}, ["ham", "spam"])) == ["c"]


def test_the_repeating_id_with_the_largest_clusters_is_the_default_cluster():
    columns = {"id": np.arange(N), "pair_id": np.arange(N) // 2, "doc_id": np.arange(N) // 10}
    columns |= {"store_id": np.arange(N) % 8, "age": np.arange(N) % 60}
    cells, notes = as_text(columns), []
    assert default_cluster(cells, Searching(), notes) == "doc_id"
    assert "--skip doc_id" in notes[0]
    assert default_cluster(cells, Searching(column=["DOC_ID"]), []) == "pair_id"


def test_a_repeating_id_counts_rows_as_one_also_where_columns_are_named(rows):
    rows = rows.assign(id=rows.index // 3, shop=["a", "b"] * 300)
    found = discover(rows, predictions="answer", column="shop", progress=False)
    assert (found["columns"]["cluster"], found["searched"]["units"]) == ("id", 200)
    assert found["columns"]["tried"] == [{"column": "shop", "as": "categories"}]
    assert discover(rows, predictions="answer", skip="id", progress=False)["columns"]["cluster"] is None


def test_dates_are_searched_by_range_once_their_order_is_known(rows):
    month = 1 + rows.index % 12
    rows["opened"] = [f"{1 + row % 11}/{each}/2024" for row, each in enumerate(month)]
    rows["answer"] = rows.label.where(month < 11, rows.label.map({"ham": "spam", "spam": "ham"}))
    with pytest.raises(InputError, match=r"--column 'opened': .* Set --date-order to"):
        discover(rows, predictions="answer", column="opened", progress=False)
    first = discover(rows, predictions="answer", date_order="dmy", progress=False)["findings"][0]
    assert (first["kind"], first["words"], first["rows"]) == ("column", None, np.flatnonzero(month >= 11).tolist())
    assert "2024-10-11" < first["rule"]["at_least"] <= "2024-11-01"
    assert first["examples"][0]["value"] == rows.opened[first["examples"][0]["row"]]
