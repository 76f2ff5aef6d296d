from trainers.data.corpus import Ledger, load_corpus
from trainers.data.preflight import find_repeats, leaked_rows, text_shares
from trainers.data.settings import DataSettings
from trainers.models.building import load_tokenizer


def corpus_of(folder, **settings):
    return load_corpus(DataSettings(source=str(folder), text="text", **settings))


def test_repeats_leaks_and_conflicts_are_counted_and_located(tmp_path, write_splits):
    train = [("one", "a"), ("two", "b"), ("ONE ", "a"), ("", "a"), ("", "b")]
    found = find_repeats(corpus_of(write_splits(tmp_path, train, [("new", "a")], [("two", "a"), ("new", "a")])))
    assert found.duplicates.counts == {"train": 1, "validation": 0, "test": 0}
    assert found.duplicates.example == (("train", 4), ("train", 2))
    assert found.leaks.counts == {"train": 0, "validation": 0, "test": 2}
    assert found.conflicts.counts == {"train": 1, "validation": 0, "test": 1}
    assert found.conflicts.example == (("train", 3), ("test", 2))


def test_the_rows_that_are_dropped_and_kept_add_up_to_the_files(tmp_path, write_splits):
    rows = [(f"row {row}", ["a", "b", "a", "b", ""][row % 5]) for row in range(20)]
    ledger = corpus_of(write_splits(tmp_path, rows), limit={"train": 10}).ledger
    assert ledger["train"] == Ledger(read=20, unlabelled=4, repeats_test=0, moved=0, over_limit=6, kept=10)
    assert ledger["test"] == Ledger(20, 4, 0, 0, 0, 16)


def test_a_text_counts_as_truncated_only_past_the_limit(tiny, tmp_path, write_splits):
    rows = [("word " * 6, "a"), ("word " * 7, "a"), ("word", "b")]  # and two special tokens each
    shares = text_shares(corpus_of(write_splits(tmp_path, rows, rows, rows)), load_tokenizer(tiny), 8)
    assert shares.truncated == {"a": 0.5, "b": 0}


def test_each_row_counts_equally_in_the_share_of_unknown_tokens(tiny, tmp_path, write_splits):
    rows = [("ሰላምታ", "a"), ("word " * 20, "a"), ("word ሰላምታ word word", "b")]
    shares = text_shares(corpus_of(write_splits(tmp_path, rows, rows, rows)), load_tokenizer(tiny), 32)
    assert shares.unknown == {"a": 0.5, "b": 0.25}


def test_a_leak_is_a_text_of_an_earlier_split_in_any_case_and_spacing(tmp_path, write_splits):
    train, validation = [("one two", "a"), ("", "b")], [("ONE  two", "a"), ("new", "b")]
    test = [("new", "a"), ("", "b"), ("only here", "a"), ("only here", "a"), ("one two", "b")]
    masks = leaked_rows(corpus_of(write_splits(tmp_path, train, validation, test)))
    assert {name: mask.tolist() for name, mask in masks.items()} == {"validation": [1, 0], "test": [1, 0, 0, 0, 1]}
