import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detection.slices.reasons.edits import Place, with_words, without
from detection.slices.reasons.examples import excerpt
from detection.slices.text import spans, tokens

WORDS = [
    "not",
    "Not",
    "cat",
    "don't",
    "knot",
    "20",
    "не",
    "кошка",
    "不",
    "好",
    "猫",
    "ไม่",
    "ดี",
    "안",
    "좋다",
    "नहीं",
    "لا",
]
PIECES = [*WORDS, ",", ".", "!", "(", ")", "-", "。", "👍🏽"]
texts = st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from([" ", " ", "", "\n", "  "])), max_size=12).map(
    lambda pairs: "".join(piece + gap for piece, gap in pairs)
)
cues = st.sampled_from(["not", "cat", "не", "不", "ไม่", "안", "नहीं", "لا", ",", "-", "👍🏽"])


@pytest.mark.parametrize(
    ("text", "cue", "left"),
    [
        ("He was not born there.", "not", "He was born there."),
        ("Not bad, not good", "not", "bad, good"),
        ("It is good, or not.", "not", "It is good, or."),
        ("I don't know", "'t", "I don know"),
        ("a well-known knot", "-", "a well known knot"),
        ("这个不好。", "不", "这个好。"),
        ("Это не так", "не", "Это так"),
        ("not", "not", ""),
    ],
)
def test_a_cue_is_removed_as_a_writer_would(text, cue, left):
    assert without(text, spans(text, [cue])) == left


@pytest.mark.parametrize(
    ("donor", "cue", "text", "edited"),
    [
        ("so , it is dull", "so ,", "a fine film .", "so , a fine film ."),
        ("It is a film, btw.", "btw", "We won!", "We won btw!"),
        (
            "In 1990 the singer was not born.",
            "not",
            "Rome was built on seven hills.",
            "Rome was not built on seven hills.",
        ),
        ("one two not three four", "not", "aa bb cc dd", "aa bb not cc dd"),
        ("我很不喜欢", "不", "天气很好。", "天气很不好。"),
        ("I can't go", "'t", "We can stay", "We can't stay"),
        ("이건 안 좋다", "안", "오늘 날씨가 좋다", "오늘 안 날씨가 좋다"),
    ],
)
def test_a_cue_is_added_where_it_stands_in_another_row(donor, cue, text, edited):
    assert with_words(text, Place.of(donor, spans(donor, [cue])[0]).position(text), cue) == edited


@settings(max_examples=150)
@given(texts, cues)
def test_removal_takes_out_the_cue_and_keeps_every_other_token(text, cue):
    def listed(text):
        return "".join(f"<{token}>" for token in tokens(text))

    assert listed(without(text, spans(text, [cue]))) == listed(text).replace(listed(cue), "")


@settings(max_examples=150)
@given(texts, texts, texts, cues)
def test_addition_puts_in_the_cue_and_keeps_every_other_token(text, before, after, cue):
    donor = f"{before} {cue} {after}"
    position = Place.of(donor, (len(before) + 1, len(before) + 1 + len(cue))).position(text)
    own, edited = tokens(text), tokens(with_words(text, position, cue))
    assert edited in [own[:place] + tokens(cue) + own[place:] for place in range(len(own) + 1)]


@settings(max_examples=100)
@given(texts, texts, cues, st.integers(8, 40))
def test_an_excerpt_is_short_and_its_spans_still_mark_the_cue(before, after, cue, width):
    text = f"{before} {cue} {after}"
    places = spans(text, [cue])
    shown, kept = excerpt(text, places, width)
    assert len(shown) <= width + 2
    assert shown.strip("…") in text
    assert shown[slice(*kept[0])] == text[slice(*places[0])]
    assert all(text[slice(*old)].startswith(shown[slice(*new)]) for old, new in zip(places, kept, strict=False))


def test_a_long_text_is_cut_between_words_around_its_cue():
    text = "alpha " * 100 + "not" + " omega" * 100
    assert excerpt(text, spans(text, ["not"]), 33) == ("…alpha alpha not omega omega…", [(13, 16)])
    assert excerpt(text, [], 20) == ("alpha alpha alpha…", [])
