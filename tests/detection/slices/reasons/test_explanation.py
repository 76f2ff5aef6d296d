import json
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from detection.slices.fields import Fields, Labelled
from detection.slices.reasons import explain
from detection.slices.reasons.shares import Share, Z
from detection.slices.rules import Range, Topic, Trait, Values, Words

CLASSES = ["bad", "good"]
SO, VENDOR = Words("text", ("so",)), Values("vendor", ("b",))


class Found(NamedTuple):
    rule: object
    label: int | None


def synthetic(rows, seed, cause, searched):
    """Twelve words a row. Of 200 words, the first 60 lean to one class and the last 60 to the other."""
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=rows)
    chances = np.repeat([[2.5, 1.5, 1], [1, 1.5, 2.5]], [60, 80, 60], axis=1) / 330
    words = [[f"w{word}" for word in random.choice(200, 12, p=chances[label])] for label in labels]
    share = 0.15
    if not searched:
        share = {"shortcut": np.where(labels == 0, 0.3, 0.005), "dialect": 0.005}.get(cause, share)
    cued = random.random(rows) < share
    for row in np.flatnonzero(cued):
        if cause in ("shortcut", "mislabelled"):
            words[row].insert(3, "so")
        if cause == "mislabelled" and searched and random.random() < 0.5:
            labels[row] = 1 - labels[row]
        if cause == "one label" and searched:
            labels[row] = 1
        if cause == "dialect":
            words[row] = [word[::-1] for word in words[row]]
        if cause == "quoting":
            words[row] += [f"w{word}" for word in random.choice(200, 12, p=chances[1 - labels[row]])]
    return Labelled(Fields({"text": list(map(" ".join, words))}, {"vendor": list(np.where(cued, "b", "a"))}), labels)


@cache
def planted(cause):
    training, searched = synthetic(2000, 0, cause, False), synthetic(2000, 1, cause, True)
    linear = make_pipeline(CountVectorizer(), LogisticRegression()).fit(training.fields.texts["text"], training.labels)
    return training, searched, lambda columns: linear.predict(columns["text"])


def reason_for(cause, found, known=("training", "model"), **more):
    training, searched, model = planted(cause)
    given = {name: value for name, value in {"training": training, "model": model}.items() if name in known}
    return explain([found], *searched, model(searched.fields.texts), CLASSES, **given | more)[0]


@pytest.mark.parametrize("known", [("training", "model"), ("training",), ("model",), ()])
@pytest.mark.parametrize(
    ("cause", "found", "diagnosis"),
    [
        ("shortcut", Found(SO, 1), "shortcut"),
        ("mislabelled", Found(SO, None), "wrong_labels"),
        ("mislabelled", Found(VENDOR, 1), "wrong_labels"),
        ("quoting", Found(VENDOR, None), "unclear"),
    ],
)
def test_a_planted_cause_is_named_whatever_is_known_of_the_model(cause, found, diagnosis, known):
    assert reason_for(cause, found, known)["diagnosis"] == diagnosis


def test_little_data_is_named_only_where_the_training_rows_are_known():
    found, training = Found(VENDOR, None), planted("dialect")[0]
    reason = reason_for("dialect", found)
    assert reason["diagnosis"] == "little_data"
    assert f"are {training.fields.categories['vendor'].count('b')} of 2,000 training rows" in reason["summary"]
    assert reason_for("dialect", found, known=())["diagnosis"] == "unclear"


def test_without_its_column_in_training_a_dialect_shows_by_its_rare_words():
    training = planted("dialect")[0]
    reason = reason_for(
        "dialect", Found(VENDOR, None), training=Labelled(Fields(training.fields.texts), training.labels)
    )
    assert (reason["diagnosis"], reason["link"]["source"]) == ("little_data", "searched")
    assert "no column “vendor”" in reason["link"]["note"]
    assert reason["coverage"]["rare_words"] > 0.9 > 0.01 > reason["coverage"]["rest_rare_words"]


def test_rows_that_all_have_one_label_may_be_misread_as_well_as_mislabelled():
    reason = reason_for("one label", Found(VENDOR, 1), known=())
    assert reason["diagnosis"] == "unclear"
    assert "either all were labelled wrongly, or both models misread them" in reason["summary"]
    assert reason_for("one label", Found(VENDOR, 1))["diagnosis"] == "wrong_labels"  # training labelled them otherwise


def test_a_link_that_the_model_does_not_use_is_no_shortcut():
    training, searched, _ = planted("shortcut")
    model = planted("quoting")[2]  # which has never seen "so"
    (reason,) = explain(
        [Found(SO, 1)], *searched, model(searched.fields.texts), CLASSES, training=training, model=model
    )
    assert (reason["link"]["points_to"], reason["flips"]["removed"]["flipped"]) == ("bad", 0)
    assert reason["diagnosis"] != "shortcut"


def test_a_reason_depends_on_the_seed_and_not_on_the_other_findings():
    training, searched, model = planted("shortcut")
    calls = []

    def counted(columns):
        calls.append(len(columns["text"]))
        return model(columns)

    findings = [Found(Words("text", ("w3", "w5")), 1), Found(VENDOR, 1), Found(SO, 1)]
    reasons = explain(findings, *searched, model(searched.fields.texts), CLASSES, training=training, model=counted)
    assert reasons[2] == reason_for("shortcut", findings[2]) != reason_for("shortcut", findings[2], seed=1)
    assert len(calls) == 1 and calls[0] <= 2 * 320


# Rows 0 to 3 are the slice. Rows 0 and 1 are one cluster.
CLAIMS = [
    "It is not red",
    "It is NOT blue",
    "It is only big",
    "It is not old",
    "It is not new",
    "It is red",
    "It is big",
]
LABELS, PREDICTIONS = np.array([1, 1, 1, 1, 0, 0, 1]), np.array([0, 0, 0, 1, 0, 1, 1])
PAIRS = Fields({"claim": CLAIMS, "evidence": ["not this"] * 7}, {"vendor": list("bbbbaaa")}, {"age": np.arange(7.0)})
NEGATION = Found(Words("claim", ("only", "not")), 1)


def test_the_counts_of_a_small_case_are_those_made_by_hand():
    training = Labelled(
        Fields({"claim": ["not a"] * 9 + ["only a"] + ["b"] * 20}), np.repeat([0, 1, 0, 1], [9, 1, 4, 16])
    )
    probabilities = np.eye(2)[PREDICTIONS] * 0.6 + 0.2
    clusters = np.array(list("aabcdef"))
    (reason,) = explain(
        [NEGATION],
        PAIRS,
        LABELS,
        PREDICTIONS,
        CLASSES,
        training=training,
        clusters=clusters,
        probabilities=probabilities,
    )
    assert reason["link"] == {
        "source": "training",
        "note": None,
        "n_with": 10,
        "n_without": 20,
        "points_to": "bad",
        "classes": [
            {"label": "bad", "n": 9, "with": 0.9, "without": 0.2},
            {"label": "good", "n": 1, "with": 0.1, "without": 0.8},
        ],
    }
    assert reason["answers"] == [{"label": "bad", "n": 3, "share": 1.0}]
    assert reason["other_side"] == {"label": "bad", "with": {"n": 1, "accuracy": 1}, "without": {"n": 1, "accuracy": 0}}
    assert reason["words"] == [{"word": "not", "n": 3, "accuracy": 1 / 3}, {"word": "only", "n": 1, "accuracy": 0}]
    assert [each["correct"] for each in reason["examples"]] == [False, False, True]
    assert sorted(clusters[each["row"]] for each in reason["examples"]) == ["a", "b", "c"]
    assert reason["examples"][2]["confidence"] == pytest.approx(0.8)
    assert reason["examples"][2]["texts"] == [
        {"column": "claim", "text": "It is not old", "spans": [[6, 9]]},
        {"column": "evidence", "text": "not this", "spans": []},
    ]
    assert reason["diagnosis"] == "unclear" and "too few" in reason["summary"]


def test_flips_are_counted_beside_a_control_that_keeps_the_cue():
    seen = {}

    def model(columns):
        seen.update(columns)
        return np.array([int(not {"not", "only"} & set(claim.lower().split())) for claim in columns["claim"]])

    flips = explain([NEGATION], PAIRS, LABELS, PREDICTIONS, CLASSES, model=model)[0]["flips"]
    assert flips["removed"] == {"n": 3, "flipped": 3, "rate": 1, "control": {"n": 3, "flipped": 0, "rate": 0}}
    assert flips["added"] == {"n": 1, "flipped": 1, "rate": 1, "control": {"n": 1, "flipped": 0, "rate": 0}}
    assert sorted(seen["claim"][:6:2]) == ["It is big", "It is blue", "It is red"]
    assert [len(claim.split()) for claim in seen["claim"]] == [3] * 6 + [4] * 2
    assert set(seen["evidence"]) == {"not this"}


def test_digits_are_marked_and_removed_as_words_are():
    fields = Fields({"text": ["call 555 0100 now", "see you now", "call me"]})
    (reason,) = explain(
        [Found(Trait("text", "digits", 5, None), 1)],
        fields,
        np.array([1, 1, 1]),
        np.array([0, 1, 1]),
        CLASSES,
        model=lambda columns: np.array([int("555 0100" not in text) for text in columns["text"]]),
    )
    assert reason["examples"][0]["texts"][0]["spans"] == [[5, 8], [9, 13]]
    assert (reason["flips"]["removed"]["flipped"], reason["flips"]["added"]["flipped"]) == (1, 2)


@pytest.mark.parametrize(
    ("rule", "why"),
    [
        (VENDOR, "does not read this column"),
        (Range("age", None, 4), "does not read this column"),
        (Trait("claim", "words", 4, None), "A trait of the whole text"),
        (Topic("claim", {"red": 1.0, "blue": 1.0}, 0.4), "A topic cannot be removed"),
    ],
)
def test_a_cue_that_cannot_be_edited_says_so_and_asks_no_model(rule, why):
    (reason,) = explain([Found(rule, 1)], PAIRS, LABELS, PREDICTIONS, CLASSES, model=lambda columns: pytest.fail())
    assert reason["flips"] is None and why in reason["flips_note"]
    assert "training rows are not known" in reason["link"]["note"]


def test_copies_with_the_models_answer_as_their_label_show_wrong_labels():
    texts, labels = [f"Claim {i} holds." for i in range(8)], np.ones(8, dtype=int)
    fields = Fields({"text": texts}, {"vendor": ["b"] * 8})
    known = [*(f"claim {i} holds ." for i in range(6)), "holds Claim 6.", "Claim 7 holds."]
    training = Labelled(Fields({"text": known}), np.repeat([0, 1], [7, 1]))
    (reason,) = explain([Found(VENDOR, 1)], fields, labels, 1 - labels, CLASSES, training=training)
    assert (reason["diagnosis"], reason["copies"]) == ("wrong_labels", {"n": 8, "contradicted": 6})


def test_out_of_fold_the_searched_rows_are_the_training_rows():
    fields = Fields({"text": [f"a row{i}" for i in range(60)]}, {"vendor": ["b"] * 8 + ["a"] * 52})
    labels = np.arange(60) % 2
    predictions = np.where(np.arange(60) < 8, 1 - labels, labels)
    (reason,) = explain([Found(VENDOR, None)], fields, labels, predictions, CLASSES, out_of_fold=True)
    assert (reason["link"]["source"], reason["diagnosis"]) == ("training", "little_data")
    assert reason["summary"] == "The model had only 8 rows where vendor is “b” to learn from."


rows = st.lists(
    st.tuples(st.text("ab 不1!'́\n", max_size=8), st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=40
)
rules = st.sampled_from(
    [Words("text", ("a", "不")), Trait("text", "punctuation", 1, None), Trait("text", "words", 0, 9)]
)


@given(rows, rows, rules, st.sampled_from([None, 0]))
def test_any_rows_give_strict_json_with_examples_from_the_slice(searched, training, rule, label):
    (texts, labels, predictions), (known, known_labels, _) = zip(*searched, strict=True), zip(*training, strict=True)
    fields = Fields({"text": texts})
    (reason,) = explain(
        [Found(rule, label)],
        fields,
        np.array(labels),
        np.array(predictions),
        ["x", "y", "z"],
        training=Labelled(Fields({"text": known}), np.array(known_labels)),
        model=lambda columns: np.array([len(text) % 3 for text in columns["text"]]),
    )
    assert json.loads(json.dumps(reason, allow_nan=False)) == reason
    assert all(rule.holds(fields)[each["row"]] and label in (None, labels[each["row"]]) for each in reason["examples"])
    assert (reason["flips"] is None) != (reason["flips_note"] is None)


@given(st.integers(0, 50), st.integers(1, 50), st.integers(0, 50), st.integers(1, 50))
def test_one_share_exceeds_another_as_newcombes_interval_from_scipy_says(hits, misses, other_hits, other_misses):
    first, second = Share(hits, hits + misses), Share(other_hits, other_hits + other_misses)
    ours, theirs = (binomtest(*each).proportion_ci(2 * norm.cdf(Z) - 1, "wilson") for each in (first, second))
    lowest = first.rate - second.rate - np.hypot(first.rate - ours.low, theirs.high - second.rate)
    assert first.exceeds(second) == (lowest > 0)
