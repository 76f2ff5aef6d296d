"""The search, on synthetic text with planted failures."""

import numpy as np
import pytest

from detection.slices.fields import Fields, Labelled
from detection.slices.search import find_slices

ROWS, CLASSES = 1500, ["a", "b"]


def sentences(rng, rows=ROWS):
    chances, words = 1 / np.arange(5, 605), np.array([f"w{chr(97 + i % 25)}{chr(97 + i // 25)}" for i in range(600)])
    drawn = rng.choice(words, (rows, 18), p=chances / chances.sum())
    return [" ".join(row[: rng.integers(6, 19)]) for row in drawn]


def add(texts, rows, words, rng):
    return [
        f"{text.rpartition(' ')[0]} {rng.choice(words)}" if row else text for text, row in zip(texts, rows, strict=True)
    ]


def search(fields, labels, wrong, **options):
    found = find_slices(fields, labels, labels ^ wrong, CLASSES, **options)
    for each in found.findings:  # whatever is found, its rule gives its rows, and its figures are theirs
        scope = np.ones(len(labels), dtype=bool) if each.label is None else labels == each.label
        inside = each.rule.holds(fields) & scope
        assert np.flatnonzero(inside).tolist() == each.rows.tolist()
        assert (each.accuracy, each.rest_accuracy) == pytest.approx(
            (1 - wrong[inside].mean(), 1 - wrong[scope & ~inside].mean())
        )
        assert each.interval[0] <= each.accuracy <= each.interval[1]
    return found


def overlap(finding, planted):
    shared = planted[finding.rows].sum()
    return shared / (planted.sum() + len(finding.rows) - shared)


@pytest.fixture
def drawn():
    rng = np.random.default_rng(0)
    return rng, sentences(rng), rng.integers(2, size=ROWS), rng.random(ROWS) < 0.08


def errors(rng, planted, rate=0.75):
    return rng.random(len(planted)) < np.where(planted, rate, 0.08)


def test_a_word_that_fails_in_one_class_is_found_there_and_once(drawn):
    rng, texts, labels, rows = drawn
    found = search(
        Fields({"text": add(texts, rows, ["is not", "was not"], rng)}), labels, errors(rng, rows & (labels == 1))
    )
    assert [each.name for each in found.findings] == ["b with “not” in text"]
    assert "b with “is not” in text" in found.findings[0].merged


def test_a_word_of_a_script_without_spaces_is_found(drawn):
    rng, _, labels, rows = drawn
    texts = ["".join(rng.choice(["退", "款", *map(chr, range(0x4E00, 0x4E40))], 10)).replace("退款", "") for _ in rows]
    texts = [f"{text[:4]}退款{text[4:]}" if row else text for text, row in zip(texts, rows, strict=True)]
    assert search(Fields({"text": texts}), labels, errors(rng, rows)).findings[0].name == "Rows with “退款” in text"


def test_rare_words_that_act_alike_are_one_finding(drawn):
    rng, texts, labels, rows = drawn
    words = [f"rare{letter}" for letter in "abcdefg"]
    (finding,) = search(Fields({"text": add(texts, rows, words, rng)}), labels, errors(rng, rows)).findings
    assert set(finding.rule.words) == set(words)


def test_the_training_rows_pool_cues_that_are_too_rare_to_be_found_alone(drawn):
    rng, texts, labels, _ = drawn
    cues = [f"q{chr(97 + i // 5)}{chr(97 + i % 5)}" for i in range(25)]
    rows = (rng.random(ROWS) < 0.04) & (labels == 0)
    fields, wrong = Fields({"text": add(texts, rows, cues, rng)}), errors(rng, rows, 0.9)
    known = rng.integers(2, size=3000)
    training = Labelled(Fields({"text": add(sentences(rng, 3000), known == 1, cues, rng)}), known)
    assert not search(fields, labels, wrong).findings
    (finding,) = search(fields, labels, wrong, training=training).findings
    assert (finding.label, overlap(finding, rows)) == (0, 1)


def test_values_ranges_and_traits_are_found_and_ranked_by_how_badly_they_fail(drawn):
    rng, texts, labels, rows = drawn
    region, age = rng.integers(30, size=ROWS), rng.integers(18, 80, size=ROWS).astype(float)
    texts = [text.upper() if row else text for text, row in zip(texts, rows, strict=True)]
    slices = [rows, (age >= 41) & (age < 47), np.isin(region, [3, 7, 11])]
    wrong = rng.random(ROWS) < np.select(slices, [0.95, 0.65, 0.4], 0.04)
    fields = Fields({"text": texts}, {"region": [f"r{each}" for each in region]}, {"age": age})
    findings = search(fields, labels, wrong).findings
    assert [each.rule.column for each in findings] == ["text", "age", "region"]
    assert [overlap(each, planted) for each, planted in zip(findings, slices, strict=True)] == [1, 1, 1]
    assert findings[1].name == "Rows where age is 41 to under 47"


def test_a_small_severe_failure_comes_before_a_large_mild_one_with_a_lower_p_value():
    rng, rows = np.random.default_rng(1), 8000
    labels, large, small = rng.integers(2, size=rows), rng.random(rows) < 0.4, rng.random(rows) < 0.004
    fields = Fields({}, {"large": large.astype(str).tolist(), "small": small.astype(str).tolist()})
    first, second = search(fields, labels, rng.random(rows) < np.select([small, large], [0.95, 0.2], 0.06)).findings
    assert (first.rule.column, second.rule.column) == ("small", "large")
    assert first.p_value > second.p_value


def test_a_topic_is_found_and_named_by_its_words(drawn):
    rng, texts, labels, rows = drawn
    words = [f"sea{chr(97 + i)}" for i in range(12)]
    texts = add(texts, rng.random(ROWS) < 0.6, words, rng)  # so that no one of them marks the topic
    texts = [
        " ".join([text, *rng.choice(words, 5, replace=False)]) if row else text
        for text, row in zip(texts, rows, strict=True)
    ]
    texts = [" ".join(text.split()[-rng.integers(6, 14) :]) for text in texts]
    finding = search(Fields({"text": texts}), labels, errors(rng, rows)).findings[0]
    assert finding.rule.kind == "topic"
    assert set(finding.rule.words[:4]) <= set(words)
    assert overlap(finding, rows) > 0.8


def test_an_encoder_finds_a_topic_whose_words_seldom_occur_together(drawn):
    rng, texts, labels, _ = drawn
    rows = rng.random(ROWS) < 0.1
    fields = Fields({"text": add(texts, rows, [f"s{chr(97 + i // 5)}{chr(97 + i % 5)}" for i in range(25)], rng)})
    wrong, vectors = errors(rng, rows, 0.35), rng.normal(size=(ROWS, 8)) + 6 * rows[:, None]
    assert not any(overlap(each, rows) > 0.5 for each in search(fields, labels, wrong).findings)
    assert overlap(search(fields, labels, wrong, vectors={"text": vectors}).findings[0], rows) > 0.5


def test_a_weak_class_is_named_but_its_words_are_no_findings(drawn):
    rng, texts, labels, _ = drawn
    fields = Fields({"text": add(texts, (labels == 1) & (rng.random(ROWS) < 0.5), ["typical"], rng)})
    found = search(fields, labels, errors(rng, labels == 1, 0.5))
    assert (found.findings, [each.weak for each in found.classes]) == ([], [False, True])


def test_passages_that_fail_as_a_whole_are_no_findings():
    rng = np.random.default_rng(2)
    passage, labels = np.repeat(np.arange(100), 12), rng.integers(2, size=1200)
    evidence, wrong = np.array(sentences(rng, 100))[passage].tolist(), (rng.random(100) < 0.2)[passage]
    claims = [
        f"name{chr(97 + i // 10)}{chr(97 + i % 10)} {text}"
        for i, text in zip(passage, sentences(rng, 1200), strict=True)
    ]
    assert search(Fields({"claim": claims}), labels, wrong).findings  # which is the trap
    assert not search(Fields({"claim": claims}), labels, wrong, clusters=passage).findings
    shared = search(Fields({"claim": claims, "evidence": evidence}), labels, wrong)
    assert not shared.findings
    assert 90 < shared.units <= 100


def test_a_value_that_differs_within_clusters_is_compared_there():
    rng = np.random.default_rng(3)
    sentence, language = np.divmod(np.arange(1800), 6)
    wrong = (rng.random(300) < 0.4)[sentence] | (rng.random(1800) < np.where(language == 2, 0.17, 0.01))
    fields = Fields({}, {"language": [f"l{each}" for each in language]})
    (finding,) = search(fields, sentence % 2, wrong, clusters=sentence).findings
    assert finding.rule.values == ("l2",)


def test_random_errors_seldom_give_a_finding_and_the_stated_failure_is_mostly_found():
    rng, runs = np.random.default_rng(4), 20
    labels, rows = rng.integers(2, size=400), np.arange(400) < 20
    fields = Fields({"text": add(sentences(rng, 400), rows, ["cue"], rng)}, numbers={"age": rng.normal(size=400)})
    nothing = [search(fields, labels, errors(rng, rows, 0.08)) for _ in range(runs)]
    assert sum(bool(each.findings) for each in nothing) <= 1
    too_small, stated, _ = nothing[0].detectable
    assert (too_small.rows, too_small.accuracy, stated.rows) == (4, None, 20)
    hits = sum(bool(search(fields, labels, errors(rng, rows, 1 - stated.accuracy)).findings) for _ in range(runs))
    assert 12 <= hits <= 19


@pytest.mark.parametrize("texts", [[""] * 300, ["!"] * 300, ["the same text"] * 300, ["a", "b"], ["one row"]])
@pytest.mark.parametrize("rate", [0, 0.5, 1])
def test_rows_that_cannot_be_told_apart_give_nothing(texts, rate):
    rng, rows = np.random.default_rng(5), len(texts)
    fields = Fields({"a": texts, "b": texts}, {"blank": [""] * rows}, {"none": np.full(rows, np.nan)})
    assert search(fields, np.arange(rows) % 2, rng.random(rows) < rate).findings == []


def test_a_cue_that_harms_two_classes_is_found_in_each_and_does_not_fill_the_top_of_the_list(drawn):
    rng, texts, _, other = drawn
    labels = rng.integers(3, size=ROWS)
    cued = rng.random(ROWS) < np.where(labels == 0, 0.6, 0.1)
    wrong = rng.random(ROWS) < np.select([cued & (labels > 0), other & ~cued], [0.9, 0.6], 0.03)
    fields = Fields({"text": add(texts, cued, ["dear"], rng)}, {"other": other.astype(str).tolist()})
    findings = find_slices(fields, labels, np.where(wrong, (labels + 1) % 3, labels), ["a", "b", "c"]).findings
    assert {findings[0].name, findings[2].name} == {"b with “dear” in text", "c with “dear” in text"}
    assert findings[1].rule.column == "other"


def test_a_column_behind_wrong_labels_is_not_explained_away_by_the_words_of_those_rows(drawn):
    rng, texts, truth, _ = drawn
    vendor = rng.integers(8, size=ROWS)
    flipped = (vendor == 2) & (rng.random(ROWS) < 0.3) | (rng.random(ROWS) < 0.03)
    fields = Fields({"text": add(texts, truth == 1, ["good"], rng)}, {"vendor": [f"v{each}" for each in vendor]})
    names = [each.name for each in search(fields, truth ^ flipped, flipped).findings]
    assert {"a with “good” in text", "Rows where vendor is “v2”"} <= set(names)
