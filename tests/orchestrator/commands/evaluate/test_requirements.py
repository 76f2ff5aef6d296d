import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.commands.requirements import parse_requirement
from trainers.errors import InputError
from trainers.metrics.names import METRICS

SPACE = st.sampled_from(["", " ", "  "])


def holds(text, **metrics):
    return parse_requirement(text).checked({"metrics": metrics})["holds"]


@given(st.sampled_from(list(METRICS)), st.booleans(), st.integers(0, 1000), st.integers(0, 1000), SPACE, st.booleans())
def test_a_requirement_holds_as_whole_numbers_compare(metric, at_least, bound, value, space, in_percent):
    number = f"{bound // 10}.{bound % 10}%" if in_percent else f"{bound // 1000}.{bound % 1000:03}"
    text = space.join(["", metric, ">=" if at_least else "<=", number, ""])
    assert holds(text, **{metric: value / 1000}) == (value >= bound if at_least else value <= bound)
    assert holds(text, **{metric: bound / 1000})
    assert not holds(text, **{metric: None})


@given(st.lists(st.sampled_from(["auc", "fpr", ">=", "<=", "<", "=", "0", "9", ".", "e", "-", "%", " ", "nan", "٣"])))
def test_any_text_is_refused_or_gives_a_known_metric_and_a_fraction(parts):
    for text in ("".join(parts), "auc>=" + "".join(parts)):
        try:
            requirement = parse_requirement(text)
        except InputError:
            continue
        assert requirement.metric in METRICS
        assert 0 <= requirement.bound <= 1
        assert text.count("=") == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("accuracy>=90", "write 0.9 or 90%"),
        ("fpr<=-0.1", "from 0 to 1"),
        ("acuracy>=0.9", "Did you mean 'accuracy'"),
        ("accuracy", "redirections"),
        *((text, "METRIC>=VALUE") for text in ("auc>0.9", "auc=>0.9", "auc>=0,9", "auc>=nan", "auc>=.9,fpr<=.1", "")),
    ],
)
def test_a_malformed_requirement_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_requirement(text)


def test_rounding_fails_no_requirement_and_a_real_miss_does():
    assert holds("fpr_gap<=0.3", fpr_gap=0.4 - 0.1)
    assert not holds("accuracy>=0.9", accuracy=0.8999999)
