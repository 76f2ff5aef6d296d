import pytest

from trainers.data.positive import positive_class
from trainers.errors import InputError


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        ("0", "1"),
        ("-1", "1.0"),
        ("FALSE", "TRUE"),
        ("neg", "pos"),
        ("non-hateful", "hateful"),
        ("not sexist", "sexist"),
        ("NotAbusive", "abusive"),
        ("ham", "spam"),
        ("ok", "abusive"),
        ("safe", "unsafe"),
        ("cat", "dog"),
    ],
)
def test_of_two_classes_the_usual_one_is_positive_in_either_order(negative, positive):
    assert positive_class([negative, positive], None, "key") == 1
    assert positive_class([positive, negative], None, "key") == 0


def test_a_name_decides_and_more_classes_have_no_default():
    assert positive_class(["0", "1"], "0.0", "key") == 0
    assert positive_class(["a", "B", "c"], " b", "key") == 1
    assert positive_class(["a", "b", "c"], None, "key") is None
    with pytest.raises(InputError, match=r"data\.positive: 'd' is not one of the classes, 'a', 'b'"):
        positive_class(["a", "b"], "d", "data.positive")
