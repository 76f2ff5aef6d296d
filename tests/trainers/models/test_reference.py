import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from trainers.models import reference
from trainers.models.reference import fit_reference


def rows(count, cues, filler, seed, space=" "):
    """Texts of filler in which one cue gives the label away."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(len(cues), size=count)
    return [space.join(rng.permutation([cues[label], *rng.choice(filler, 5)])) for label in labels], labels


def accuracy(make, classes, count=300):
    (texts, labels), validation, (tested, truth) = make(count, 0), make(100, 1), make(200, 2)
    return np.mean(fit_reference(texts, labels, classes, *validation).probabilities(tested).argmax(axis=1) == truth)


@pytest.mark.parametrize(
    ("cues", "filler", "space"),
    [
        (["refund", "login", "a"], ["my", "the", "please", "card", "now"], " "),
        (["退款", "登录", "发票"], ["我的", "请", "现在", "问题"], ""),
        (["पैसा", "खाता", "👍"], ["मेरा", "कृपया", "अभी"], " "),
    ],
)
def test_it_learns_in_any_script(cues, filler, space):
    def make(count, seed):
        texts, labels = rows(count, cues, filler, seed, space)
        return [texts], labels

    assert accuracy(make, 3) > 0.97


def test_it_sees_whether_one_text_repeats_the_other():
    def make(count, seed):
        rng = np.random.default_rng(seed)
        words, labels = rng.integers(5000, size=(count, 9)).astype(str), rng.integers(2, size=count)
        second = [" ".join(each[:3] if label else each[6:]) for each, label in zip(words, labels, strict=True)]
        return [[" ".join(each[:6]) for each in words], second], labels

    assert accuracy(make, 2) > 0.97


def test_it_is_as_good_as_scikit_learns_pipeline():
    def make(count, seed):
        rng = np.random.default_rng(seed)
        labels = rng.integers(4, size=count)
        words = (rng.normal(size=(count, 8)) * 60 + 40 * labels[:, None]).astype(int) + 1000
        return [[" ".join(map(str, each)) for each in words]], labels

    ((texts,), labels), ((tested,), truth) = make(2500, 0), make(200, 2)
    theirs = make_pipeline(TfidfVectorizer(), LogisticRegression(C=5)).fit(texts, labels).score(tested, truth)
    assert 0.5 < theirs < 0.9
    assert accuracy(make, 4, 2500) == pytest.approx(theirs, abs=0.05)


def test_two_rows_are_enough_and_a_class_without_rows_gets_nothing():
    fitted = fit_reference([["good", "bad"]], np.array([0, 2]), 3, [["good"]], np.array([0]))
    probabilities = fitted.probabilities([["bad one", "so good", ""]])
    assert probabilities.argmax(axis=1)[:2].tolist() == [2, 0]
    assert probabilities[:, 1].tolist() == [0, 0, 0]
    assert probabilities.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("texts", "labels", "shares"), [(["", " ", "", ""], [0, 1, 1, 1], [0.25, 0.75]), (["a", "b"], [1, 1], [0, 1])]
)
def test_with_nothing_to_learn_it_gives_the_shares_of_the_classes(texts, labels, shares):
    fitted = fit_reference([texts], np.array(labels), 2, [["a"]], np.array([1]))
    assert fitted.probabilities([["a"]]).tolist() == [shares]


def test_validation_rows_choose_the_penalty():
    # Only a weak penalty lets the rare class win the rows that have its word.
    texts, labels = [["usual text"] * 40 + ["rare text"] * 2], np.array([0] * 40 + [1] * 2)
    weak, strong = (fit_reference(texts, labels, 2, [["rare text"]], np.array([label])) for label in (1, 0))
    assert weak.c > strong.c
    assert [each.probabilities([["rare text"]]).argmax() for each in (weak, strong)] == [1, 0]


def test_much_text_is_sampled_and_answered_in_parts(monkeypatch):
    texts, labels = rows(1000, ["aaa", "bbb"], ["xxx", "yyy"], 0)  # 23 characters each
    monkeypatch.setattr(reference, "MAX_CHARACTERS", 23 * 200)
    fitted = fit_reference([texts], labels, 2, [texts], labels)
    assert fitted.rows == 200
    assert fitted.probabilities([texts]).argmax(axis=1).tolist() == labels.tolist()


def test_a_character_of_three_bytes_counts_three_times_in_the_sample(monkeypatch):
    monkeypatch.setattr(reference, "MAX_CHARACTERS", 60)
    latin, chinese, labels = [["ab", "cd"] * 20], [["退款", "登录"] * 20], np.arange(40) % 2
    assert [fit_reference(texts, labels, 2, texts, labels).rows for texts in (latin, chinese)] == [30, 10]
