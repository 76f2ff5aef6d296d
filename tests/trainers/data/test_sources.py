import dataclasses
import gzip
import hashlib
import http.server
import json
import re
import socket
import zipfile

import pytest

from trainers.data.corpus import load_corpus
from trainers.data.download import download
from trainers.data.formats.table import Wanted
from trainers.data.ood_settings import OOD_PRESETS
from trainers.data.pins import PINS, Pin
from trainers.data.presets import PRESETS
from trainers.data.settings import DataSettings
from trainers.data.sources import read_source, source_parts
from trainers.errors import InputError

ROWS = [("one", "a"), ("two", "b")]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ROBUST_SWEEP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def host_preset(tmp_path, serve, monkeypatch):
    """Serves an archive in the layout of Schuster et al.'s, and points the preset's URL at it."""

    def host(preset, splits):
        name = PRESETS[preset].defaults["source"].rpartition("/")[2]
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            for split, rows in splits.items():
                lines = [json.dumps(dict(zip(("claim", "evidence", "label"), row, strict=True))) for row in rows]
                archive.writestr(f"{name.removesuffix('.zip')}/{split}.jsonl", "\n".join(lines))
        defaults = PRESETS[preset].defaults | {"source": f"{serve(tmp_path)}/{name}"}
        monkeypatch.setitem(PRESETS, preset, dataclasses.replace(PRESETS[preset], defaults=defaults))
        return tmp_path / name

    return host


def test_fever_downloads_once_with_a_progress_bar(host_preset, capsys):
    rows = [("It is not.", "x -LRB-y-RRB-", "REFUTES"), ("It is.", "z", "SUPPORTS")]
    served = host_preset("fever", {"train": rows, "dev": rows[:1], "test": rows[1:]})

    corpus = load_corpus(DataSettings(preset="fever"))
    assert corpus.splits["train"].texts == [["It is not.", "It is."], ["x (y)", "z"]]
    assert corpus.group_names == ["REFUTES, negation", "SUPPORTS, no negation"]
    size = served.stat().st_size
    shown = capsys.readouterr().err
    assert "Downloading fever.zip" in shown and f"{size}/{size} bytes" in shown

    served.unlink()
    assert load_corpus(DataSettings(preset="fever")).splits["test"].texts == [["It is."], ["z"]]
    assert capsys.readouterr().err == ""


def test_multinli_never_selects_on_its_test_rows(host_preset):
    train = [(f"claim {row}", f"premise {row // 2}", "ab"[row % 2]) for row in range(1000)]
    both = [("seen", "twice", "a")]
    host_preset("multinli", {"train": train, "dev": both, "test": both})

    splits = load_corpus(DataSettings(preset="multinli")).splits
    train_premises, validation_premises = (set(splits[name].texts[1]) for name in ("train", "validation"))
    assert validation_premises and validation_premises.isdisjoint(train_premises | {"twice"})
    assert len(splits["train"].rows) + len(splits["validation"].rows) == 1000


def answering(status, headers, body):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    return Handler


@pytest.mark.parametrize(
    ("name", "status", "headers", "body", "message"),
    [
        ("train.csv", 404, {"Content-Length": 4}, b"oops", r"\(404 .*Not Found\)"),
        ("train.csv", 200, {"Content-Length": 900}, b"oops", "closed before the end"),
        ("train.csv", 200, {"Transfer-Encoding": "chunked"}, b"4\r\noops\r\n9\r\ncut", "closed before the end"),
        ("train.csv", 200, {"Transfer-Encoding": "chunked"}, b"4\r\noops\r\n", "ended prematurely"),
        ("fever.zip", 200, {"Content-Length": 4}, b"oops", "not a zip"),
        ("tickets.tar.gz", 200, {"Content-Length": 4}, b"oops", "not a tar"),
        ("", 200, {}, b"oops", "names no file"),
    ],
)
def test_a_bad_download_is_named_and_not_cached(serve, cache, name, status, headers, body, message):
    with pytest.raises(InputError, match=message):
        download(f"{serve(answering(status, headers, body))}/{name}")
    assert not [path for path in cache.rglob("*") if path.is_file()]


@pytest.mark.parametrize(("listens", "reason"), [(False, r"\[Errno \d+\] Connection refused"), (True, "timed out")])
def test_a_server_that_does_not_answer_gets_a_short_reason(monkeypatch, listens, reason):
    monkeypatch.setattr("trainers.data.download.TIMEOUT_SECONDS", 0.2)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listens:
            server.listen()
        with pytest.raises(InputError, match=rf"train\.csv \({reason}\)\. Try again"):
            download(f"http://127.0.0.1:{server.getsockname()[1]}/train.csv")


def test_a_compressed_file_is_cached_as_it_was_sent_with_the_usual_permissions(serve, tmp_path):
    body = gzip.compress(b"text,label\n")
    file = download(f"{serve(answering(200, {'Content-Encoding': 'gzip'}, body))}/train.csv.gz")
    assert file.read_bytes() == body
    (tmp_path / "usual").touch()
    assert file.stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_file_that_an_earlier_release_cached_is_not_downloaded_again(serve, cache):
    url = f"{serve(answering(404, {}, b''))}/sets/train.csv?version=2"
    cached = cache / "downloads" / hashlib.sha256(url.encode()).hexdigest()[:16] / "train.csv"
    cached.parent.mkdir(parents=True)
    cached.write_text("kept")
    assert download(url).read_text() == "kept"


@pytest.fixture
def pin(serve, tmp_path, monkeypatch):
    """A pin on the text "abc". The server has another text on the branch, and nothing yet at the commit."""
    abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"  # FIPS 180's first example
    for revision in ("main", "c0ffee"):
        (tmp_path / revision).mkdir()
    (tmp_path / "main/rows.csv").write_text("abd")
    pin = Pin(serve(tmp_path) + "/{}/rows.csv", "main", "c0ffee", abc)
    monkeypatch.setitem(PINS, pin.url, pin)
    return pin


def test_a_pinned_file_with_another_hash_is_neither_cached_nor_taken_from_the_cache(pin, tmp_path):
    download(pin.branch_url)
    (tmp_path / "c0ffee/rows.csv").write_text("abd")
    with pytest.raises(InputError, match="not the pinned file"):
        download(pin.url)
    (tmp_path / "c0ffee/rows.csv").write_text("abc")
    assert download(pin.url).read_text() == "abc"


def test_what_an_earlier_release_took_from_the_branch_serves_for_the_pin(pin, tmp_path):
    (tmp_path / "main/rows.csv").write_text("abc")
    download(pin.branch_url)
    assert [download(pin.url).read_text() for _ in range(2)] == ["abc", "abc"]


def test_only_the_presets_that_the_docs_name_follow_a_branch():
    blocks = {name: preset.defaults | preset.layout for name, preset in PRESETS.items()} | OOD_PRESETS

    def pinned(block):
        source = block.get("source", {})
        sources = [
            *(source.values() if isinstance(source, dict) else [source]),
            *filter(None, [block.get("split_file")]),
        ]
        commits = [PINS[each].commit if each in PINS else block.get("revision", "") for each in sources]
        return all(re.fullmatch("[0-9a-f]{40}", commit) for commit in commits)

    assert [name for name, block in blocks.items() if not pinned(block)] == ["fever", "multinli", "sentiment140"]


def test_a_revision_goes_to_the_hub_and_is_refused_for_a_file(tmp_path, monkeypatch):
    asked = []
    splits = {"train": [], "validation_matched": [], "validation_mismatched": []}
    monkeypatch.setattr("trainers.data.sources.load_hub", lambda *_, revision: asked.append(revision) or splits)
    source_parts(DataSettings(preset="multinli_sagawa"), [])
    assert asked == [PRESETS["multinli_sagawa"].layout["revision"]]
    assert DataSettings(preset="multinli_sagawa", source="my/copy").revision is None
    with pytest.raises(InputError, match="only on a Hub id"):
        source_parts(DataSettings(source=str(tmp_path), text="text", revision="main"), [])


def test_splits_are_found_under_their_usual_names_or_given_ones(tmp_path, write_splits):
    folder = write_splits(tmp_path / "data", ROWS)
    (folder / "validation.csv").rename(folder / "Dev.CSV")
    (folder / "test.csv").rename(folder / "holdout.csv")
    with pytest.raises(InputError, match=r"no test split named 'hold'.*'holdout\.csv'.*data\.splits\.test"):
        load_corpus(DataSettings(source=str(folder), text="text", splits={"test": "hold"}))

    corpus = load_corpus(DataSettings(source=str(folder), text="text", splits={"test": "holdout"}))
    assert [split.texts[0][0] for split in corpus.splits.values()] == ["one", "one validation", "one test"]


def test_two_files_for_one_split_are_not_guessed_between(tmp_path, write_splits):
    folder = write_splits(tmp_path / "data", ROWS)
    (folder / "dev.jsonl").touch()
    with pytest.raises(InputError, match="several validation splits"):
        load_corpus(DataSettings(source=str(folder), text="text"))


def test_each_split_may_be_a_file_or_a_url_of_its_own(tmp_path, write_splits, serve):
    folder = write_splits(tmp_path / "data", ROWS)
    source = {"train": f"{serve(folder)}/test.csv"} | dict.fromkeys(("validation", "test"), str(folder / "train.csv"))
    corpus = load_corpus(DataSettings(source=source, text="text"))
    assert corpus.splits["train"].texts == [["one test", "two test"]]
    assert "Validation and test hold the same text, so the test figures are too good." in corpus.warnings


def test_a_hub_data_set_is_read_with_its_class_names_and_without_unlabelled_rows(tmp_path, monkeypatch):
    """`datasets` reads a folder in the Hub's layout as it reads the Hub's copy."""
    import datasets

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    features = datasets.Features({"text": datasets.Value("string"), "label": datasets.ClassLabel(names=["yes", "no"])})
    for split in ("train", "validation", "test"):
        rows = datasets.Dataset.from_dict({"text": ["a", "b", split], "label": [0, -1, 1]}, features)
        rows.to_parquet(f"owner/set/data/{split}-00000-of-00001.parquet")

    corpus = load_corpus(DataSettings(source="owner/set", text="text"))
    test = corpus.splits["test"]
    assert (test.texts, [corpus.classes[label] for label in test.truth.labels]) == ([["a", "test"]], ["yes", "no"])


def test_a_hub_data_set_without_validation_takes_it_from_train(tmp_path, monkeypatch):
    import datasets

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    for split in ("train", "test", "unsupervised"):
        rows = datasets.Dataset.from_dict({"text": [f"{split} {i}" for i in range(40)], "label": [0, 1] * 20})
        rows.to_parquet(f"owner/set/data/{split}-00000-of-00001.parquet")

    settings = DataSettings(source="owner/set", text="text")
    corpus = load_corpus(settings)
    assert [len(split.rows) for split in corpus.splits.values()] == [34, 6, 40]
    assert "left out 'unsupervised'" in corpus.warnings[0] and "no labelled validation split" in corpus.warnings[1]
    assert source_parts(settings, [])["train"].header(Wanted(["text"])) == ["text", "label"]


def test_a_hub_data_sets_lists_of_classes_and_nested_fields_are_read(tmp_path, monkeypatch):
    import datasets

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    labels = datasets.Sequence(datasets.ClassLabel(names=["joy", "fear"]))
    features = datasets.Features({"post": {"body": datasets.Value("string")}, "labels": labels})
    columns = {"post": [{"body": f"post {i}"} for i in range(60)], "labels": [[0], [1], [0, 1]] * 20}
    datasets.Dataset.from_dict(columns, features).to_parquet("owner/set/data/train-00000-of-00001.parquet")

    corpus = load_corpus(DataSettings(source="owner/set", text="post.body", label="labels"))
    assert corpus.classes == ["fear", "joy"] and sum(own.several_labels for own in corpus.ledger.values()) == 20


def test_civilcomments_trains_on_4_coarse_groups_and_is_scored_on_16_overlapping_ones(tmp_path):
    identities = PRESETS["civilcomments"].defaults["groups"]["overlapping"]
    lines = [f",id,comment_text,split,toxicity,identity_any,{','.join(identities)}"]
    for row in range(54):
        scores = [0.5 if row // 6 == i else 0.49 for i in range(8)]  # the last six rows name no identity
        split, toxicity = ("train", "val", "test")[row % 3], (0.4, 0.5)[row % 2]
        lines.append(f'{row},9{row},"one, \n{row}",{split},{toxicity},{int(row < 48)},{",".join(map(str, scores))}')
    (tmp_path / "wilds").mkdir()
    (tmp_path / "wilds/all_data_with_identities.csv").write_text("\n".join(lines))

    corpus = load_corpus(DataSettings(preset="civilcomments", source=str(tmp_path / "wilds")))
    test = corpus.splits["test"]
    assert corpus.group_names == [f"{label}, {identity}" for label in "01" for identity in identities]
    assert test.truth.sizes.tolist() == [1] * 16
    assert test.truth.train_sizes.tolist() == [1, 8, 1, 8]
    assert (test.rows[:2].tolist(), test.texts[0][:2]) == ([2, 5], ["one, \n2", "one, \n5"])


def test_an_unknown_value_in_the_split_column_is_named(tmp_path):
    (tmp_path / "all.csv").write_text("text,label,part\none,a,Train\ntwo,b,train\n3,a,dev\n4,b,holdout\n")
    settings = {"source": str(tmp_path / "all.csv"), "text": "text", "split_column": "part"}
    with pytest.raises(InputError, match="record 4: 'part' is 'holdout'"):
        load_corpus(DataSettings(**settings))
    assert load_corpus(DataSettings(**settings, splits={"test": "holdout"})).splits["test"].rows.tolist() == [3]


@pytest.fixture
def sagawa(tmp_path, write_splits):
    """Three splits in MultiNLI's layout, and a file in Sagawa et al.'s that splits them anew."""
    train = [("p0", "never", "entailment"), ("p1", "not so", "contradiction")]
    matched, mismatched = [("p2", "h", "-"), ("p3", "h", "entailment")], [("p4", "h", "contradiction")]
    folder = write_splits(tmp_path / "mnli", train, matched, mismatched, ("premise", "hypothesis", "label"))

    def load(*records):
        (tmp_path / "meta.csv").write_text("\n".join([",gold_label,sentence2_has_negation,split", *records]))
        settings = DataSettings(preset="multinli_sagawa", source=str(folder), split_file=str(tmp_path / "meta.csv"))
        return load_corpus(settings)

    return load


def test_sagawas_split_is_joined_by_position_and_has_its_four_negation_words(sagawa):
    corpus = sagawa("0,1,1,2", "1,0,0,0", "3,1,0,0", "4,0,0,1")
    assert [split.texts[0] for split in corpus.splits.values()] == [["p1", "p3"], ["p4"], ["p0"]]
    assert corpus.group_names == ["contradiction, no negation", "entailment, negation", "entailment, no negation"]


def test_a_split_file_that_does_not_fit_the_rows_is_refused(sagawa):
    with pytest.raises(InputError, match=r"record 3 does not agree"):
        sagawa("0,1,1,2", "1,0,0,0", "3,0,0,0", "4,1,0,1")
    with pytest.raises(InputError, match=r"has 1 rows, and data\.source has 4"):
        sagawa("0,1,1,2")


@pytest.mark.parametrize("test_has_it", [True, False])
def test_the_column_of_units_is_kept_in_every_split_that_has_it(tmp_path, test_has_it):
    rows = "".join(f"text {i},{i % 2},c{i // 2}\n" for i in range(40))
    (tmp_path / "train.csv").write_text(f"text,label,customer\n{rows}")
    (tmp_path / "test.csv").write_text(f"text,label,{'Customer' if test_has_it else 'other'}\na,0,x\nb,1,y\n")
    tables = read_source(DataSettings(source=str(tmp_path), text="text", split={"by": "customer"}), []).tables
    assert "customer" in tables["validation"].columns
    assert tables["test"].columns.get("customer") == (["x", "y"] if test_has_it else None)


@pytest.mark.parametrize(("given", "name"), [(1, "1"), (True, "true"), (False, "false"), ("toxic", "toxic")])
def test_the_positive_class_may_be_a_number_or_a_boolean(given, name):
    assert DataSettings(source="data.csv", text="text", positive=given).positive == name
