import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detection.slices.candidates.words import common_phrases
from detection.slices.fields import Fields
from detection.slices.passages import shared_passages
from detection.slices.rules import Range, Topic, Trait, Values, Words, slice_name
from detection.slices.text import TokenizedColumn, phrase, spans, tokens
from detection.slices.traits import trait_values

TEXT = st.text("abAB é'\u2019.,\t1退款환ไ่ी…½İß👍\u200d\x1c", max_size=12) | st.text(max_size=8)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It is NOT so, really", ["it", "is", "not", "so", ",", "really"]),
        ("don\u2019t", ["don", "'t"]),
        ("'quoted'", ["'", "quoted", "'"]),
        ("我的iPhone坏了", ["我", "的", "iphone", "坏", "了"]),
        ("कमी नहीं", ["कमी", "नहीं"]),
        ("Cafe\u0301 \uff21\uff22", ["café", "ab"]),
    ],
)
def test_tokens_keep_stop_words_and_punctuation_in_any_script(text, expected):
    assert tokens(text) == expected


@given(TEXT)
def test_a_phrase_reads_back_as_its_tokens(text):
    parts = tokens(text)[:3]
    assert not parts or tokens(phrase(parts)) == parts


@given(st.lists(TEXT, min_size=1, max_size=6), st.integers(0, 3), st.integers(1, 3))
def test_the_rows_with_a_phrase_are_those_that_a_plain_search_finds(texts, start, size):
    wanted = tokens(texts[0])[start : start + size] or ["a"]
    expected = [any(own[i : i + len(wanted)] == wanted for i in range(len(own))) for own in map(tokens, texts)]
    assert TokenizedColumn(texts).has([phrase(wanted)]).tolist() == expected
    assert [bool(spans(text, [phrase(wanted)])) for text in texts] == expected


def test_spans_are_places_in_the_text_as_it_was_written():
    text = "We DON\u2019T  like it"
    assert [text[start:end] for start, end in spans(text, ["don't", "like it", "it"])] == ["DON\u2019T", "like it"]


def test_no_phrase_runs_from_one_row_into_the_next():
    column = TokenizedColumn(["a b c"] * 9 + ["", "b"])
    found = common_phrases(column)
    names = [" ".join(column.vocabulary[i] for i in ids if i >= 0) for ids in found.tokens]
    assert dict(zip(names, found.presence.sum(axis=0), strict=True)) == {"a b": 9, "b c": 9, "a b c": 9}


@pytest.mark.parametrize(
    ("trait", "expected"),
    [
        ("words", [4, 0]),
        ("characters", [16, 0]),
        ("digits", [2, 0]),
        ("punctuation", [1, 0]),
        ("capital_words", [1, 0]),
        ("capitals", [3 / 10, 0]),
        ("accents", [1 / 10, 0]),
        ("script_cyrillic", [3 / 10, 0]),
        ("overlap", [2 / 4, 0]),
    ],
)
def test_traits_are_as_counted_by_hand(trait, expected):
    fields = Fields({"a": ["NOT café 42 нет!", ""], "b": ["not 42 or 43 !", "x"]})
    assert trait_values(fields, "a", trait, "b").tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rule", "rows", "name"),
    [
        (Words("text", ("not", "only one")), [0, 1], "A with “not” or “only one” in text"),
        (Values("plan", ("", "pro")), [0, 2], "A where plan is blank or “pro”"),
        (Range("age", 30, 50), [0], "A where age is 30 to under 50"),
        (Range("day", None, 738886.0, dates=True), [1], "A where day is before 2024-01-01"),
        (Trait("text", "words", None, 2), [2], "A with at most 1 word in text"),
        (Topic("text", {"one": 2, "not": 1, "so": -1}, 1.4), [1], "A on the topic of “one”, “not” in text"),
    ],
)
def test_a_rule_picks_the_rows_that_its_name_says(rule, rows, name):
    numbers = {"age": np.array([30, 50, np.nan]), "day": np.array([738886.0, 738885, np.nan])}
    fields = Fields({"text": ["Not so", "only one", "only"]}, {"plan": ["pro", "free", ""]}, numbers)
    assert (np.flatnonzero(rule.holds(fields)).tolist(), slice_name(rule, "A")) == (rows, name)


def test_rows_share_a_passage_by_either_text_of_a_pair_but_not_by_a_prompt():
    passages = [f"passage {i} tells of p{i} q{i} r{i} s{i} t{i}" for i in range(20) for _ in range(3)]
    claims = [f"c{i} d{i}" for i in range(60)]
    assert shared_passages(Fields({"claim": claims, "evidence": passages})).tolist() == [i // 3 for i in range(60)]
    assert len(set(shared_passages(Fields({"claim": claims, "prompt": ["is this true"] * 60})))) == 60


def test_rows_share_a_template_whether_its_fillers_are_rare_or_common():
    forms = ["your order {} has left our depot this morning", "we could not charge the card that ends in {}"]
    assert shared_passages(Fields({"text": [forms[i % 2].format(i) for i in range(8)]})).tolist() == [0, 1] * 4
    short = Fields({"text": [f"i verb{i} {filler}" for i in range(200) for filler in ("cats", "dogs", "owls")]})
    ids = shared_passages(short, weighted=True).reshape(200, 3)
    assert (ids == ids[:, :1]).all(axis=1).mean() > 0.9
    assert len(set(ids[:, 0])) == 200
