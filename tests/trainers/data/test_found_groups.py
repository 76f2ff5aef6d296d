import csv
import random

import numpy as np
import pytest

from trainers.data.corpus import load_corpus
from trainers.data.folds import load_folds
from trainers.data.searched import SEARCHED_TEST, Searched, searched_warnings
from trainers.data.settings import SPLITS, DataSettings
from trainers.errors import InputError

NEGATED = {"name": "negated yes", "label": "YES", "column": "text", "words": ["not"]}


@pytest.fixture(scope="module")
def rows():
    """The word "not" is in 60% of the class no, and in 10% of yes. The words w0 to w9 are each in 30% of any class."""
    rng, made = random.Random(0), []
    for number in range(2000):
        label = "yes" if number % 2 else "no"
        words = ["not"] * (rng.random() < (0.1 if number % 2 else 0.6)) + ["rare"] * (number % 200 == 1)
        text = " ".join([f"row {number}", *words, *(f"w{i}" for i in range(10) if rng.random() < 0.3)])
        segment, day = rng.choice(["SMB", "smb", "Shop"]), f"{number % 28 + 1}/3/2024"
        made.append({"text": text, "label": label, "segment": segment, "day": day, "customer": str(number // 4)})
    return made


@pytest.fixture(scope="module")
def data(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("found") / "rows.csv"
    with path.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)

    def settings(*findings, groups=None, **more):
        block = {"findings": list(findings) or None, **(groups or {})}
        return DataSettings(source=str(path), text="text", groups=block, **more)

    settings.path = str(path)
    return settings


def members(split):
    return {name: split.rows[split.truth.members(i)].tolist() for i, name in enumerate(split.truth.group_names)}


def where(split, rows, test):
    return [row for row in split.rows.tolist() if test(rows[row])]


def test_a_finding_is_scored_beside_the_other_side_of_its_cue_and_the_rest_of_each_class(data, rows):
    for split in load_corpus(data(NEGATED)).splits.values():
        assert members(split) == {
            "negated yes": where(split, rows, lambda row: row["label"] == "yes" and " not" in row["text"]),
            "no without “not” in text": where(split, rows, lambda r: r["label"] == "no" and " not" not in r["text"]),
            "no": where(split, rows, lambda row: row["label"] == "no"),
            "yes, in no finding": where(split, rows, lambda row: row["label"] == "yes" and " not" not in row["text"]),
        }


def test_values_match_in_any_spelling_and_ranges_read_dates(data, rows):
    findings = (
        {"column": "Segment", "values": "sMb"},
        {"column": "day", "at_least": "2024-03-05", "below": "2024-03-07"},
    )
    test = load_corpus(data(*findings)).splits["test"]
    by_value, by_day = list(members(test).values())[:2]
    assert by_value == where(test, rows, lambda row: row["segment"] != "Shop")
    assert by_day == where(test, rows, lambda row: row["day"] in ("5/3/2024", "6/3/2024"))


def test_rules_read_the_text_that_the_model_sees(tmp_path, write_splits):
    folder = write_splits(tmp_path, [(f"row {i}" + " -LRB- x -RRB-" * (i < 8), "ab"[i % 2]) for i in range(40)])
    findings = [{"column": "text", "words": "("}, {"column": "text", "words": "so ,", "label": "b"}]
    settings = {"normalize": "fever", "distractor": {"test": 0.75}, "groups": {"findings": findings, "min_size": 1}}
    groups = members(load_corpus(DataSettings(source=str(folder), text="text", **settings)).splits["test"])
    assert groups["Rows with “(” in text"] == list(range(8))
    assert groups["b with “so ,” in text"] == groups["b, distractor"] and len(groups["b, distractor"]) == 5


@pytest.mark.parametrize("more", [{}, {"groups": {"columns": "segment"}, "cluster": "customer"}])
def test_findings_move_no_row_and_leave_the_given_groups_as_they_were(data, more):
    before, after = (load_corpus(data(*findings, **more)) for findings in ([], [NEGATED]))
    for split in SPLITS:
        assert after.splits[split].rows.tolist() == before.splits[split].rows.tolist()
        assert not more or members(after.splits[split]).items() > members(before.splits[split]).items()
    before, after = (load_folds(data(*findings, **more, folds=3)) for findings in ([], [NEGATED]))
    np.testing.assert_equal(after.rows, before.rows)
    assert all("negated yes" in corpus.group_names for corpus in after.corpora)


def test_ten_overlapping_findings_make_few_sizeable_training_groups_that_break_the_shortcut(data, rows):
    others = [{"label": "no", "column": "text", "words": f"w{i}"} for i in range(8)]
    corpus = load_corpus(data({"name": "tiny", "column": "text", "words": "rare"}, NEGATED, *others))
    train = corpus.splits["train"]
    sizes = np.bincount(train.truth.groups)
    assert len(sizes) == 8 and sizes.min() >= 20 and sizes.tolist() == train.truth.train_sizes.tolist()

    # With the groups drawn equally often, "not" says nothing of the class. In the file it says 6 to 1.
    weights, negated = 1 / sizes[train.truth.groups], np.array([" not" in rows[row]["text"] for row in train.rows])
    no, yes = np.bincount(train.truth.labels[negated], weights[negated])
    assert no == pytest.approx(yes)
    assert any("no training group of its own: 'tiny', " in each for each in corpus.warnings)
    validation = corpus.splits["validation"].truth
    assert validation.group_names.index("tiny") not in validation.deciding


def test_a_class_with_a_handful_of_rows_with_the_cue_is_not_divided(data):
    rare = {"column": "text", "words": ["rare"]}
    broad = {"column": "text", "words": ["rare", *(f"row {2 * i}" for i in range(200))]}  # 10 of yes, and 200 of no
    for finding, groups in ((rare, [1, 1]), (broad, [2, 1])):
        truth = load_corpus(data(finding)).splits["train"].truth
        assert [len(set(truth.groups[truth.labels == label])) for label in (0, 1)] == groups


def test_an_out_of_distribution_set_has_findings_only_if_it_is_given_them(data, rows, tmp_path):
    (other := tmp_path / "other.csv").write_text("body,label\nnot so,yes\nso,yes\nnot at all,no\n")
    block = {"source": str(other), "text": "body"}
    sets = {"plain": block, "found": block | {"groups": {"findings": [NEGATED], "min_size": 1}}}
    splits = load_corpus(data(NEGATED, ood=sets)).splits
    assert members(splits["plain"]) == {"no": [2], "yes": [0, 1]}
    assert members(splits["found"]) == {"negated yes": [0], "no": [2], "yes, in no finding": [1]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": "yess"}, "is of the class 'yess', which the rows do not have. Did you mean 'yes'"),
        ({"column": "txt"}, "has no column 'txt'"),
        ({"column": "segment", "words": None, "below": 3}, r"rows.csv, record \d+: a finding is a range of 'segment'"),
    ],
)
def test_a_finding_that_does_not_fit_the_data_is_refused(data, change, message):
    with pytest.raises(InputError, match=message):
        load_corpus(data(NEGATED | change))


def test_a_finding_without_rows_or_with_a_stale_name_gets_a_warning(data):
    warnings = " ".join(load_corpus(data(NEGATED | {"name": "yes with “not”", "words": ["never"]})).warnings)
    assert "No row is in the finding 'yes with “not”'" in warnings and "no longer has 'not'" in warnings


def test_a_run_is_warned_only_if_test_rows_were_searched(data, rows):
    def warned(texts, load=load_corpus, **more):
        loaded = load(data(NEGATED, groups={"searched": Searched.of({"body": texts})}, **more))
        return [each for each in getattr(loaded, "whole", loaded).warnings if "searched" in each]

    validation, test = (load_corpus(data()).splits[name].texts[0] for name in SPLITS[1:])
    assert warned(validation) == []
    (warning,) = warned([*reversed(validation), f" {test[7].upper()}\n"])
    assert warning.startswith(f"{SEARCHED_TEST}: discover saw 1 of the 300 test rows ")
    assert "saw 300 of the 2,000 test rows" in warned(validation, load_folds, folds=2)[0]


def test_a_text_that_repeats_in_validation_and_test_gets_other_words():
    validation, test = [["a", "thanks"]], [["thanks", "b", "thanks"]]
    (warning,) = searched_warnings(Searched.of({"text": validation[0]}), ["text"], "test", [test], [[validation]])
    assert warning.startswith("2 of the 3 test rows repeat the text of a training or validation row")


def test_a_pair_is_known_in_either_order_and_by_one_searched_column():
    claims, evidence = ["a", "b"], ["c", "d"]
    for searched in ({"second": evidence, "first": claims}, {"Evidence": evidence}):
        (warning,) = searched_warnings(Searched.of(searched), ["claim", "evidence"], "test", [[claims, evidence]])
        assert "saw 2 of the 2 test rows" in warning
    pair = Searched.of({"claim": claims, "evidence": evidence})
    assert "it is not known whether" in searched_warnings(pair, ["claim"], "test", [[claims]])[0]


def test_past_the_limit_a_sample_of_the_rows_gives_an_estimate_and_no_false_alarm():
    searched = Searched.of({"text": [f"row {i}" for i in range(20_000)]}, most=2000)
    assert searched_warnings(searched, ["text"], "test", [[[f"other {i}" for i in range(20_000)]]]) == []
    (warning,) = searched_warnings(searched, ["text"], "test", [[[f"row {i}" for i in range(17_000, 23_000)]]])
    estimate = int(warning.split("probably about ")[1].split(", ")[0].replace(",", ""))
    assert "saw at least" in warning and abs(estimate - 3000) < 500  # three standard errors


def test_cues_that_leave_much_the_same_rows_have_one_other_side(data):
    wider = {"name": "wider", "label": "yes", "column": "text", "words": ["not", "row 2", "row 4", "row 6", "row 8"]}
    assert [name for name in load_corpus(data(NEGATED, wider)).group_names if "without" in name] == [
        "no without “not” in text"
    ]


def test_a_finding_of_every_class_also_has_its_rows_scored_that_go_against_the_cue(data, rows):
    test = load_corpus(data({"name": "negated", "column": "text", "words": "not"})).splits["test"]
    against = where(test, rows, lambda row: row["label"] == "yes" and " not" in row["text"])
    assert members(test)["negated, other than no"] == against
