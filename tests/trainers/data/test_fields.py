from datetime import date

import numpy as np

from trainers.data.fields import fields_like, read_fields

TEXTS = {"text": ["a", "b", "c", "d"]}


def test_each_column_is_read_as_what_it_holds():
    others = {
        "price": ["1.234,5", "12,50 €", "NA", "7"],
        "opened": ["25/3/2024", "5/3/2024", "", "1/4/2024"],
        "stars": ["1", "2", "3", "3.0"],
        "paid": ["0", "1", "1", "0"],
        "segment": ["SMB", "smb ", "SMB", " "],
    }
    fields = read_fields(TEXTS, others, [])
    assert (list(fields.numbers), fields.dates) == (["price", "opened", "stars"], {"opened"})
    np.testing.assert_array_equal(fields.numbers["price"], [1234.5, 12.5, np.nan, 7])
    assert fields.numbers["opened"][1] == date(2024, 3, 5).toordinal()
    assert fields.categories == {
        "stars": ["1", "2", "3", "3"],
        "paid": ["0", "1", "1", "0"],
        "segment": ["SMB", "SMB", "SMB", ""],
    }


def test_dates_that_could_be_read_in_two_ways_are_categories_until_their_order_is_given():
    others, notes = {"opened": ["1/2/2024", "3/4/2024", "5/6/2024", "1/2/2024"]}, []
    assert list(read_fields(TEXTS, others, notes).categories) == ["opened"]
    assert "searched by value" in notes[0] and "date_order" in notes[0]
    assert read_fields(TEXTS, others, [], date_order="mdy").numbers["opened"][0] == date(2024, 1, 2).toordinal()


def test_other_rows_take_the_kinds_and_spellings_of_the_searched_ones():
    sizes = ["1.5", "2.5", "3.5", "4.5"]
    searched = read_fields(TEXTS, {"segment": ["SMB"] * 4, "size": sizes, "age": sizes}, [])
    others = {"segment": ["smb", "smb", "Shop", "shop"], "size": ["1"] * 4, "age": ["old"] * 4, "more": sizes}
    training = fields_like(searched, TEXTS, others)
    assert training.categories == {"segment": ["SMB", "SMB", "Shop", "Shop"]}
    assert {name: own.tolist() for name, own in training.numbers.items()} == {"size": [1, 1, 1, 1]}
