import numpy as np
import pytest

from trainers.data.corpus import load_corpus
from trainers.data.settings import DataSettings
from trainers.errors import InputError
from trainers.metrics.accuracy import measure

NLI = ("contradiction", "entailment", "neutral")


@pytest.fixture
def load(tmp_path, write_splits):
    def load(content, classes=NLI, name="set.csv", **block):
        folder = write_splits(
            tmp_path / "data", [("p", "h", c) for c in classes], header=("premise", "hypothesis", "label")
        )
        (tmp_path / name).write_text(content)
        ood = {"other": {"source": str(tmp_path / name), **block}}
        return load_corpus(DataSettings(source=str(folder), text=["premise", "hypothesis"], ood=ood))

    return load


@pytest.mark.parametrize("classes", [NLI, ("REFUTES", "SUPPORTS", "NOT ENOUGH INFO")])
def test_hans_counts_neutral_and_contradiction_as_non_entailment(load, classes):
    content = "gold_label\tsentence1\tsentence2\n" + "non-entailment\ta\tb\n" * 3 + "entailment\tc\td\n" * 2
    corpus = load(content, classes, "heuristics_evaluation_set.txt", preset="hans")
    hans, (contradiction, entailment, neutral) = corpus.splits["other"], map(corpus.classes.index, classes)
    metrics = measure(np.array([neutral, contradiction, entailment, entailment, neutral]), hans.truth)
    assert (metrics["accuracy"], metrics["groups"]["non-entailment"]["accuracy"]) == (3 / 5, 2 / 3)
    assert hans.texts == [list("aaacc"), list("bbbdd")]


def test_a_class_that_the_set_lacks_is_a_wrong_answer_under_its_own_name(load):
    other = load("premise,hypothesis,label\na,b,Neutral\nc,d,entailment\n").splits["other"]
    assert [other.label_names[i] for i in other.truth.answers(np.array([0, 1]))] == ["contradiction", "entailment"]
    assert measure(np.array([0, 1]), other.truth)["accuracy"] == 0.5


def test_labels_can_be_renamed_joined_and_dropped(load):
    content = "a,b,stars\nx,x,1\nx,x,3\nx,x,4\nx,x,5\nx,x,-\n"
    corpus = load(
        content, ("bad", "good"), text=["a", "b"], label="stars", labels={1: "bad", 3: None, 4: "good", 5: "good"}
    )
    other = corpus.splits["other"]
    assert (other.rows.tolist(), [other.label_names[i] for i in other.truth.labels]) == (
        [0, 2, 3],
        ["bad", "good", "good"],
    )
    assert "Dropped 2 of 5 other rows ('3', '-')." in corpus.warnings


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({}, r"record 2: 'no' is not one of the model's classes.*data\.ood\.other\.labels"),
        ({"no": ["neutral", "contradiction"]}, "a class is merged under one label and also counts for another"),
        ({"no": [], "neutral": []}, "has no labelled row"),
    ],
)
def test_labels_that_cannot_be_scored_are_refused(load, labels, message):
    with pytest.raises(InputError, match=message):
        load("premise,hypothesis,label\na,b,neutral\nc,d,no\n", labels=labels)


def test_numbers_are_taken_for_sentiment_only_in_a_sentiment_preset(load, tmp_path, write_splits):
    with pytest.raises(InputError, match="'Positive' is not one of the model's classes"):
        load("premise,hypothesis,label\na,b,Positive\n", ("0", "1"))
    (tmp_path / "cad.tsv").write_text("Sentiment\tText\nPositive\tfine\nNegative\tdull\n")
    source = write_splits(tmp_path / "sst", [("bad", 0), ("good", 1)])
    ood = {"cad": {"preset": "imdb_cad", "source": str(tmp_path / "cad.tsv")}}
    cad = load_corpus(DataSettings(preset="sst2", source=str(source), ood=ood)).splits["cad"]
    assert [cad.label_names[i] for i in cad.truth.labels] == ["1", "0"]


@pytest.mark.parametrize("columns", ["sentence1\tsentence2", "premise\thypothesis"])
@pytest.mark.parametrize(
    ("preset", "classes"), [("multinli", NLI), ("fever", ("REFUTES", "SUPPORTS", "NOT ENOUGH INFO"))]
)
def test_a_presets_own_column_names_do_not_hide_those_of_hans(tmp_path, write_splits, preset, classes, columns):
    source = write_splits(
        tmp_path / "own", [("c", "e", each) for each in classes], header=("claim", "evidence", "label")
    )
    (tmp_path / "hans.txt").write_text(f"gold_label\t{columns}\nnon-entailment\tthe premise\tthe hypothesis\n")
    ood = {"hans": {"preset": "hans", "source": str(tmp_path / "hans.txt")}}
    hans = load_corpus(DataSettings(preset=preset, source=str(source), ood=ood)).splits["hans"]
    assert hans.texts == [["the hypothesis"], ["the premise"]]


def test_a_sets_rows_with_several_labels_are_named_and_dropped(load):
    corpus = load("premise,hypothesis,label\na,b,['neutral']\nc,d,neutral|entailment\n")
    assert corpus.splits["other"].texts == [["a"], ["b"]]
    assert any("1 other rows have several labels" in warning for warning in corpus.warnings)


TEMPLATES = (
    "sentence1,sentence2,label,topic,template\na,b,bad,x,1\nc,d,good,x,1\ne,f,good,Y,\ng,h,good,y ,\ni,j,-,z,2\n"
)


def test_a_set_has_groups_slices_and_clusters_of_its_own(load):
    truth = load(TEMPLATES, ("bad", "good"), groups={"columns": "topic"}, cluster="template").splits["other"].truth
    scores = measure(np.array([0, 1, 1, 0]), truth)
    assert {name: each["n"] for name, each in scores["groups"].items()} == {
        "bad, topic=x": 1,
        "good, topic=x": 1,
        "good, topic=Y": 2,
    }
    assert (scores["worst_group"], scores["worst_group_accuracy"]) == ("good, topic=Y", 0.5)
    assert [(each.column, each.values, each.ids.tolist()) for each in truth.slices] == [
        ("topic", ["x", "Y"], [0, 0, 1, 1])
    ]
    assert (truth.clusters.tolist(), truth.positive) == ([0, 0, 1, 2], 1)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"columns": "subject"}, "no column 'subject'"),
        ({"columns": "topic", "min_size": 3}, r"data\.ood\.other\.groups\.min_size: no group has 3 rows"),
    ],
)
def test_groups_that_a_set_cannot_have_are_refused(load, groups, message):
    with pytest.raises(InputError, match=message):
        load(TEMPLATES, ("bad", "good"), groups=groups)
