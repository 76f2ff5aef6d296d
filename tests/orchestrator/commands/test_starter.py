import csv
import re
import shutil
from datetime import date, timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from orchestrator import load_sweep
from orchestrator.cli import main
from orchestrator.commands.starter.language import english_vocabulary, is_foreign
from orchestrator.commands.starter.setups import BASE, MULTILINGUAL, SMALL, SMALL_MULTILINGUAL, TINY
from orchestrator.report.pages import quoted
from trainers.data.corpus import load_corpus

HEADER = ("Body: #1", "null", "topic", "segment", "Split")
ROWS = [(f"ticket {i}", "x", "abc"[i % 3], "pq"[i % 2], ["train", "dev", "test"][i // 200]) for i in range(600)]


@pytest.fixture(autouse=True)
def laptop(tmp_path, monkeypatch, tiny):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)


def table(rows=60, file="data.csv", encoding="utf-8", **columns):
    """Writes a CSV file. Each column is a function of the row's number."""
    columns = {"text": lambda i: f"the parcel came late {i}", "label": lambda i: "ab"[i % 2], **columns}
    with open(file, "w", newline="", encoding=encoding) as stream:  # noqa: PTH123
        csv.writer(stream).writerows([columns, *([cell(i) for cell in columns.values()] for i in range(rows))])
    return file


def started(*arguments):
    """Runs `init`. Returns the settings that it wrote, the data that they give, and all that it said."""
    result = CliRunner().invoke(main, ["init", *arguments, "-o", "sweeps/new.yaml", "--force"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    settings = load_sweep("sweeps/new.yaml").settings
    return settings, load_corpus(settings.data), result.output


def refusal(*arguments):
    result = CliRunner().invoke(main, ["init", *arguments], catch_exceptions=False)
    assert result.exit_code == 2
    return result.stderr


def sizes(corpus):
    return [len(split.rows) for split in corpus.splits.values()]


@pytest.fixture
def init(tmp_path):
    with (tmp_path / "my export.csv").open("w", newline="") as stream:
        csv.writer(stream, delimiter=";").writerows([("Tickets",), HEADER, *ROWS])
    return lambda *rest: CliRunner().invoke(main, ["init", "my export.csv", "--label", "topic", *rest])


def test_the_file_loads_from_any_folder_with_methods_that_suit_the_groups(init, tmp_path):
    assert init("--text", "Body: #1", "null", "--group", "segment", "-o", "sweeps/a b.yaml").exit_code == 0
    assert init("--text", "Body: #1", "--keep-together", "Body: #1", "-o", "store.yaml").exit_code == 0
    grouped, plain = load_sweep("sweeps/a b.yaml").settings, load_sweep("store.yaml").settings
    assert (grouped.data.source, grouped.data.text) == (str(tmp_path / "my export.csv"), ["Body: #1", "null"])
    assert (grouped.data.split_column, plain.data.split_column, plain.data.split.by) == ("split", None, "Body: #1")
    assert set(grouped.methods) - set(plain.methods) == {"group_dro", "dfr"}


def test_a_sweep_file_is_replaced_only_by_force(init, tmp_path):
    (tmp_path / "sweep.yaml").write_text("mine")
    assert (init("--text", "null").exit_code, (tmp_path / "sweep.yaml").read_text()) == (2, "mine")
    assert init("--text", "null", "--force").exit_code == 0
    assert load_sweep("sweep.yaml").baseline == "erm"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--text", "body: 1"], "Did you mean 'Body: #1'"),
        (["--text", "null", "--group", "Topic"], "is the label"),
        (["--text", "null", "-o", "my export.csv"], "ends in .yaml"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(init, tmp_path, arguments, cause):
    result = init(*arguments)
    assert (result.exit_code, cause in result.stderr, len(list(tmp_path.iterdir()))) == (2, True, 1)


@given(st.text(st.characters(codec="utf-8")))
def test_any_name_comes_back_from_yaml(name):
    assert YAML(typ="safe", pure=True).load(f"key: {quoted([name])}   # note") == {"key": [name]}


@pytest.mark.parametrize("name", ["a: b # c", "=1+1", "{{ x }}\u2028\"'", "yes", "2024", "質問" * 600], ids=range(6))
def test_any_column_can_be_binned_in_the_written_file(name):
    settings, _, _ = started(table(**{name: str}), "--bin", f"{name}=1e-7,30")
    assert settings.data.groups.bins == {name: [1e-7, 30]}


def test_a_folder_an_archive_and_a_url_give_the_same_rows_with_validation_from_train(tmp_path, serve):
    (tmp_path / "set").mkdir()
    table(200, "set/train.csv"), table(40, "set/test.csv", text=lambda i: f"the box was torn {i}")
    shutil.make_archive("set", "gztar", base_dir="set")
    url = f"{serve(tmp_path)}/set.tar.gz"
    for source, written in {"set": tmp_path / "set", "set.tar.gz": tmp_path / "set.tar.gz", url: url}.items():
        settings, corpus, said = started(source)
        assert (settings.data.source, sizes(corpus), "held out" in said) == (str(written), [170, 30, 40], True)


def test_a_source_s_own_names_for_splits_are_given_as_options(tmp_path):
    file = table(split=lambda i: ["train", "dev", "holdout"][i // 20])
    assert "'holdout', 'train') is not followed" in started(file)[2]
    assert "data.splits is --split-name" in refusal(file, "--split-column", "split")
    assert sizes(started(file, "--split-column", "split", "--split-name", "test=holdout")[1]) == [20, 20, 20]


def test_classes_get_their_names_from_parquet_a_saved_data_set_and_the_hub(tmp_path, monkeypatch):
    import datasets

    features = datasets.Features(
        {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=["bad", "good"])}
    )
    rows = datasets.Dataset.from_dict({"text": [f"row {i}" for i in range(40)], "label": [0, 1] * 20}, features)
    rows.to_parquet("data.parquet"), rows.save_to_disk("saved")
    hub = {("owner/set", "small"): datasets.DatasetDict(train=rows)}
    monkeypatch.setattr(datasets, "load_dataset", lambda *name, revision: hub[name])
    for source in (["saved"], ["owner/set", "--subset", "small"], ["data.parquet"]):
        settings, corpus, said = started(*source)
        assert corpus.classes == ["bad", "good"]
    assert "OWNER/NAME" in refusal("set")
    assert settings.data.class_names and "data.class_names" in said
    assert started("data.parquet", "--class-numbers")[1].classes == ["0", "1"]
    assert not started(table(label=lambda i: i % 2))[0].data.class_names


def test_another_encoding_is_asked_for_and_then_written():
    file = table(encoding="cp1252", label=lambda i: ["café", "thé"][i % 2])
    assert "--encoding" in refusal(file)
    assert started(file, "--encoding", "cp1252")[1].classes == ["café", "thé"]


def test_a_file_without_a_header_gets_advice(tmp_path):
    (tmp_path / "data.csv").write_text("".join(f'"{i % 2 + 1}","the parcel came late {i}"\n' for i in range(40)))
    assert "header" in refusal("data.csv")


def test_r_s_mark_for_a_missing_label_is_dropped_unless_it_is_a_class():
    file = table(label=lambda i: "NA" if i % 10 == 0 else i % 2)
    settings, corpus, said = started(file)
    assert (settings.data.unlabelled, corpus.classes, sum(sizes(corpus))) == (["NA"], ["0", "1"], 54)
    assert "data.unlabelled" in said and started(file, "--unlabelled", "")[1].classes == ["0", "1", "NA"]


def test_votes_are_named_and_an_option_takes_their_majority():
    file = table(90, text=lambda i: f"the parcel {i // 3}", label=lambda i: "ab"[(i // 3 + (i % 6 == 0)) % 2])
    _, corpus, said = started(file)
    assert sum(sizes(corpus)) == 90 and all(word in said for word in ("90", "30 texts", "data.votes", "--votes"))
    assert sum(sizes(started(file, "--votes", "majority")[1])) == 30


def day(i):
    return date(2024, 1, 1) + timedelta(i % 360)


@pytest.mark.parametrize(
    ("name", "cell", "bins"),
    [
        ("age", lambda i: 18 + i // 2 % 63, [40, 60]),
        ("price", lambda i: f"{i // 2 / 10:.1f}".replace(".", ",") if i else "NA", [10, 20]),
        ("opened", lambda i: f"{day(i):%d/%m/%Y}", "quarter"),
        ("created_at", lambda i: 1704067200 + 10_000 * i, "month"),
        ("opened", lambda i: day(i // 2 % 30), ["2024-01-11", "2024-01-21"]),
        ("opened", lambda i: f"{day(i):%Y%m%d}", "quarter"),
        ("debt", lambda i: max(0, i - 540) * 7, [7]),
        ("shop", lambda i: 100 + i // 2 % 15, None),
        ("shopId", lambda i: i // 2 % 40, None),
        ("area", lambda i: f"{i // 2 % 40 * 97:05}", None),
        ("town", lambda i: f"town {i // 2 % 40}", None),
    ],
)
def test_many_numbers_or_dates_are_binned_but_codes_are_not(name, cell, bins):
    settings, corpus, said = started(table(600, **{name: cell}), "--group", name)
    groups = settings.data.groups
    assert (groups.bins, groups.columns) == (({name: bins}, []) if bins else (None, [name]))
    assert ("data.groups.bins" in said) == bool(bins) == (len(corpus.group_names) <= 8)
    assert sizes(corpus) == pytest.approx([420, 90, 90], abs=6)


def test_dates_that_could_be_either_way_round_need_an_option():
    file = table(600, opened=lambda i: f"{i // 2 % 12 + 1}/{i // 24 % 3 + 1}/2024")
    assert "--date-order" in refusal(file, "--group", "opened")
    assert started(file, "--group", "opened", "--date-order", "dmy")[1].group_names[2] == "a, opened=2024-03"
    assert len(started(file, "--group", "opened", "--as-given")[1].group_names) == 72


def test_several_yes_or_no_columns_overlap_and_two_are_crossed():
    flags = {f"is_{n}": lambda i, n=n: ["yes", "no", "NA"][min(i // 2 % n, 2)] for n in range(2, 11)}
    file = table(600, **flags)
    settings, corpus, said = started(file, "--group", *flags)
    assert (settings.data.groups.overlapping, len(corpus.group_names)) == (list(flags), 18)
    assert "data.groups.overlapping" in said and "group_dro" in settings.methods
    assert started(file, "--group", "is_2", "is_3")[0].data.groups.columns == ["is_2", "is_3"]
    assert started(file, "--overlapping", "is_2")[1].group_names == ["a, is_2", "b, is_2"]


@pytest.mark.parametrize(
    ("rare", "min_size", "remark"), [(80, 10, "would leave out a whole class"), (14, 20, "whole class 'c'")]
)
def test_min_size_keeps_a_rare_class_or_names_it(rare, min_size, remark):
    settings, _, said = started(table(600, label=lambda i: "c" if i < rare else "ab"[i % 2]))
    assert settings.data.groups.min_size == min_size and remark in said


@pytest.mark.parametrize(
    ("text", "foreign"),
    [
        ("包裹到得很晚盒子也坏了", True),
        ("พัสดุมาถึงช้ามาก", True),
        ("Посылка пришла очень поздно", True),
        ("택배가 너무 늦게 도착했어요", True),
        ("Das Paket kam leider viel zu spät an", True),
        ("😡😡😡 ok", True),
        ("The café's parcel came late again 😡", False),
        ("stainless steel kettle 1.7L cordless", False),
        ("12345", False),
    ],
)
def test_text_is_foreign_if_an_english_bert_loses_it_or_spells_it_out(text, foreign):
    assert is_foreign(text, english_vocabulary(TINY)) is foreign


def test_chinese_gets_a_multilingual_model_and_room_for_its_characters(pretend_gpus):
    file = table(text=lambda i: f"包裹到得很晚盒子也坏了{i}" * 15)
    settings, _, said = started(file)
    assert (settings.model.name, settings.model.max_length) == (SMALL_MULTILINGUAL, 256)
    assert list(settings.methods) == ["erm", "debias", "jtt", "rwy"] and "is multilingual" in said
    assert "is for English, and cannot read" in started(file, "--model", TINY)[2]
    pretend_gpus((8, 6))
    assert [started(each)[0].model.name for each in (file, table(file="english.csv"))] == [MULTILINGUAL, BASE]


def test_without_the_vocabulary_only_the_script_is_checked_and_that_is_said(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "only the text's script was checked" in started(table())[2]
    assert started(table(text=lambda i: f"Посылка {i}"))[0].model.name == SMALL_MULTILINGUAL


def test_one_small_group_in_another_language_is_enough_for_a_multilingual_model():
    file = table(
        400, text=lambda i: f"Посылка пришла {i}" if i < 20 else f"late {i}", market=lambda i: "ru" if i < 20 else "uk"
    )
    assert started(file)[0].model.name == SMALL
    settings, _, said = started(file, "--group", "market")
    assert settings.model.name == SMALL_MULTILINGUAL and "market=ru" in said


@pytest.mark.parametrize(
    ("rows", "words", "classes", "columns", "model", "tune"),
    [
        (600, 5, 30, ["text"], SMALL, "head"),
        (600, 5, 2, ["text"], SMALL, {"top": 2}),
        (3000, 100, 2, ["text"], SMALL, {"top": 1}),
        (3000, 100, 30, ["text", "other"], SMALL, {"top": 4}),
        (15_000, 340, 2, ["text"], TINY, "all"),
    ],
)
def test_the_mode_follows_the_classes_the_amount_of_text_and_pairs(rows, words, classes, columns, model, tune):
    file = table(
        rows, text=lambda i: f"{i}" + " a" * words, other=lambda i: f"b {i}", label=lambda i: f"c{i % classes}"
    )
    settings, _, said = started(file, "--label", "label", "--text", *columns)
    assert (settings.model.name, settings.model.tune) == (model, tune)
    assert ("model.tune: " in said) == ("warmup" in settings.train) == (tune != "all")


def test_many_classes_get_more_steps_at_a_higher_rate():
    few, many = (started(table(3000, label=lambda i, n=n: f"c{i % n}"), "--model", TINY)[0].train for n in (2, 30))
    assert (few["epochs"], many["epochs"], many["lr"] / few["lr"]) == (7, 14, 2)


@pytest.mark.parametrize(
    ("rows", "labels", "folds", "positive"), [(300, ["yes: #1", "no"], 5, "yes: #1"), (2400, "abc", None, None)]
)
def test_the_rule_is_shrunk_and_folds_and_a_threshold_are_offered_where_they_suit(rows, labels, folds, positive):
    settings, _, said = started(table(rows, label=lambda i: labels[i % len(labels)]))
    assert (settings.select.rule, settings.select.threshold, settings.data.folds) == ("shrunk", None, None)
    assert ("data.folds" in said) == bool(folds)

    file = Path("sweeps/new.yaml")
    file.write_text(re.sub(r"# (?=(folds|positive|threshold|min_accuracy):)", "", file.read_text()))
    taken = load_sweep(file).settings
    assert (taken.data.folds, taken.data.positive, taken.select.min_accuracy) == (folds, positive, 0.9)
    assert bool(taken.select.threshold) == bool(positive)


def test_without_groups_it_points_to_discover_and_then_takes_its_file():
    settings, corpus, said = started(table(400))
    assert corpus.group_names == ["a", "b"] and "group_dro" not in settings.methods
    assert "`robust-sweep discover ROOT/NAME`" in said and "discover" in Path("sweeps/new.yaml").read_text()

    Path("groups.yaml").write_text("format: 1\nfindings: [{name: first, column: text, words: [0, 1, 2]}]\n")
    settings, found, said = started("data.csv", "--groups", "groups.yaml")
    assert found.group_names[0] == "first" and "group_dro" in settings.methods
    assert 'file: "../groups.yaml"' in Path("sweeps/new.yaml").read_text()
    assert found.splits["test"].rows.tolist() == corpus.splits["test"].rows.tolist()
    assert "--groups: " in refusal("data.csv", "--groups", "gone.yaml")
