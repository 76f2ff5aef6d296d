import shlex
from datetime import date
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from detection.slices.rules import Range, Topic, Trait, Values, Words
from orchestrator import load_sweep
from orchestrator.config.groups_file import groups_text, is_groups_file, read_groups, run_flags
from orchestrator.config.sweep import build_sweep
from orchestrator.config.yaml_text import MAX_BYTES, compose_yaml
from trainers.data.group_settings import GroupSettings
from trainers.errors import InputError

RULES = [
    Words("claim", ("no", "null", "1e3", "*", "007", "true", "don't", "a: b # c", "退款", *map(str, range(60)))),
    Values("segment", ("", "~", "1.50", "tab\tand\x00\x85\u2028", "long " * 60)),
    Range("price", 0.1 + 0.2, 1e22),
    Range("opened", None, date(2024, 3, 1).toordinal(), dates=True),
    Trait("claim", "overlap", 1 / 3, None, "evidence"),
    Topic("claim", {"no": 0.7, "x" * 2000: -1e-7, "1": 2.0}, 0.5),
]
SWEEP = {"data": {"source": "rows.csv", "text": "claim"}, "model": {"name": "a/b"}, "methods": {"erm": {}}}


def text_of(rules, names=None, classes=("null", "1"), texts=("one", "two")):
    found = [
        SimpleNamespace(name=names[i] if names else f"finding {i}", rule=rule, label=[0, 1, None][i % 3])
        for i, rule in enumerate(rules)
    ]
    return groups_text(found, classes, {"claim": texts})


def read(text):
    return GroupSettings(**read_groups(compose_yaml(text.encode(), "groups.yaml"), "groups.yaml"))


def test_every_kind_of_rule_comes_back_as_it_was_written():
    groups = read(text := text_of(RULES))
    assert [each.rule for each in groups.findings] == RULES
    assert [each.label for each in groups.findings] == ["null", "1", None] * 2
    assert groups.searched.rows == 2
    assert yaml.safe_load(text)["findings"][0]["words"] == list(RULES[0].words)  # in a reader of YAML 1.1


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.text().filter(str.strip), st.text(min_size=1), st.lists(st.text(), min_size=1, max_size=20))
def test_any_text_stays_text(name, column, values):
    rule = Values(column, tuple(values))
    (finding,) = read(text_of([rule], [name], [name])).findings
    assert (finding.title, finding.label, finding.rule) == (name, name, rule)


def test_words_that_are_typed_without_quotes_stay_as_they_are_typed():
    lines = ["format: 1", "findings:", "- label: no", "  column: 2024", "  words: [null, 1e3, true, 007, 2024-13-45]"]
    (finding,) = read("\ufeff" + "\r\n".join(lines)).findings
    assert finding.words == ["null", "1e3", "true", "007", "2024-13-45"]
    assert finding.title == "no with “null”, “1e3”, “true”, “007” or “2024-13-45” in 2024"


@pytest.mark.parametrize(
    ("finding", "message"),
    [
        ("{column: a, word: [x]}", "line 4, finding 2: word: unknown key. Did you mean 'words'"),
        ("{words: [x]}", "line 4, finding 2: column: is required"),
        ("{column: a}", "finding 2: needs a rule"),
        ("{column: a, words: []}", "finding 2: words: is empty"),
        ("{column: a, words: [' ']}", "words: holds a blank word"),
        ("{column: a, words: [x], values: [y]}", "values: cannot go with words"),
        ("{column: a, words: [x], below: 3}", "below: has no effect with words"),
        ("{column: a, at_least: 31/3/2024}", "at_least: must be a number such as 0.5, or a date"),
        ("{column: a, at_least: 5, below: 2024-01-01}", "both must be numbers or both dates"),
        ("{column: a, at_least: 5, below: 5}", "below: must be more than at_least"),
        ("{column: a, trait: digit, below: 5}", "Did you mean 'digits'"),
        ("{column: a, trait: overlap, below: 0.5}", "other: names the second column"),
        ("{column: a, topic: {x: heavy}, at_least: 1}", "topic.x: should be a valid number"),
        ("{column: a, topic: {x: 1}}", "topic: needs at_least"),
        ("{column: a, words: [x], name: first}", "two have the name 'first'"),
        ("{column: a, words: [x], column: b}", "line 4: 'column' is given twice"),
        ("{column: a, words: [x, *]}", "line 4 is not valid YAML"),
        ("just words", "line 4, finding 2: must be a block"),
        ("{column: a, words: [x]}\nlabel: b", "line 5: unknown key 'label'. Indent it"),
        ("{column: a, words: [x]}\nsearched: {rows: 1, text: a, fingerprints: eJxj}", "fingerprints: is damaged"),
    ],
)
def test_a_mistake_is_named_with_its_place(finding, message):
    with pytest.raises(InputError, match=message):
        read(f"format: 1\nfindings:\n  - {{name: first, column: a, words: [b]}}\n  - {finding}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not a groups file"),
        ("columns: [a]", "is not a groups file"),
        ("findings: []", "must have the line `format: 1`"),
        ("format: 2\nslices: []", "has format 2, and this release reads up to 1"),
        ("format: 1\nfindings: {column: a}", "must be a list"),
    ],
)
def test_another_kind_of_file_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_search_of_more_rows_than_are_listed_fits_the_limit_of_a_yaml_file():
    text = text_of(RULES, texts=[f"row {i}" for i in range(125_000)])
    assert len(text.encode()) < 0.7 * MAX_BYTES and "\n  share: 0.8 " in text


def test_only_an_unedited_file_may_be_replaced(tmp_path):
    (path := tmp_path / "groups.yaml").write_text(text := text_of(RULES), "utf-8")
    assert is_groups_file(path)
    for edited in (text.replace('"null", ', ""), f"{text}# mine\n", "columns: [a]\n", ""):
        path.write_text(edited, "utf-8")
        assert not is_groups_file(path)


def test_the_path_is_relative_to_the_sweep_file_or_to_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "sweeps").mkdir()
    (tmp_path / "sweeps/groups.yaml").write_text(text_of(RULES[:1]), "utf-8")
    for name in ("groups.yaml", "my #1: groups.yaml"):
        (tmp_path / name).write_text(text_of(RULES[:2]), "utf-8")
    document = SWEEP | {"data": SWEEP["data"] | {"groups": {"file": "groups.yaml"}}}
    (tmp_path / "sweeps/sweep.yaml").write_text(yaml.safe_dump(document))
    monkeypatch.chdir(tmp_path)

    changes = shlex.split(shlex.join(run_flags("my #1: groups.yaml")))[1::2]
    sweeps = [load_sweep("sweeps/sweep.yaml"), load_sweep("sweeps/sweep.yaml", changes), load_sweep(document)]
    assert [len(each.settings.data.groups.findings) for each in sweeps] == [1, 2, 2]
    assert list(sweeps[1].settings.methods) == ["erm", "group_dro", "dfr"]
    with pytest.raises(InputError, match=r"data\.groups\.file: .*gone\.yaml cannot be read"):
        load_sweep(document, ["data.groups.file=gone.yaml"])


def test_a_resolved_sweep_has_the_rules_and_needs_no_file(tmp_path):
    (path := tmp_path / "groups.yaml").write_text(text_of(RULES), "utf-8")
    resolved = load_sweep("quickstart", [f"data.groups.file={path}"]).resolved()
    path.unlink()
    groups = build_sweep(resolved).settings.data.groups
    assert [each.rule for each in groups.findings] == RULES
    assert (groups.negation, groups.min_size) == ("claim", 20)  # the preset's own groups stay
    assert not {"file", "searched"} & set(resolved["data"]["groups"])


def test_a_file_without_findings_changes_nothing(tmp_path):
    (path := tmp_path / "groups.yaml").write_text(text_of([]), "utf-8")
    assert load_sweep("quickstart", [f"data.groups.file={path}"]).resolved() == load_sweep("quickstart").resolved()
