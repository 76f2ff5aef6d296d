"""`evaluate --predictions`, which needs no model."""

import json
import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate
from sklearn import metrics

from orchestrator.commands.evaluate import evaluate
from trainers.errors import InputError


def week(rows=300):
    """A model that takes small businesses' tickets for toxic, and an older one that does not."""
    random = np.random.default_rng(0)
    segment, toxic = random.choice(["SMB", "Enterprise", "Consumer"], rows), random.random(rows) < 0.4
    signal, names = random.normal(size=rows) + 3 * toxic - 1.5, np.array(["ok", "toxic"])
    score = 1 / (1 + np.exp(-signal - 2 * (segment == "SMB")))
    columns = {"label": names[1 * toxic], "answer": names[1 * (score > 0.5)], "old": names[1 * (signal > 0)]}
    return pd.DataFrame(columns | {"score": score, "segment": segment, "thread": np.arange(rows) // 3})


WEEK = week()
SCORED = ("--predictions", "answer", "--score", "score")


def figures(rows, **options):
    return evaluate(pd.DataFrame(rows), **{"predictions": "answer", "progress": False} | options)


def test_the_json_has_the_figures_of_scikit_learn_and_fairlearn(command):
    result = command(WEEK, *SCORED, "--group", "segment", "-o", "out")
    found, truth, said = result.json, WEEK.label == "toxic", WEEK.answer == "toxic"
    rates = {"accuracy": metrics.accuracy_score, "fpr": false_positive_rate, "fnr": false_negative_rate}
    frame = MetricFrame(metrics=rates, y_true=truth, y_pred=said, sensitive_features=WEEK.segment)
    by_group = (truth == said).groupby([WEEK.label, WEEK.segment]).mean()
    expected = frame.overall.to_dict() | {
        "macro_f1": metrics.f1_score(truth, said, average="macro"),
        "auc": metrics.roc_auc_score(truth, WEEK.score),
        "worst_fpr": frame.group_max()["fpr"],
        "worst_fnr": frame.group_max()["fnr"],
        "worst_group_accuracy": by_group.min(),
    }
    assert (found["format"], found["rows"], found["positive"], found["requirements"]) == (1, 300, "toxic", [])
    assert {name: found["metrics"][name] for name in expected} == pytest.approx(expected)
    assert all(found["intervals"][name][0] <= value <= found["intervals"][name][1] for name, value in expected.items())
    assert {each["value"]: each["fpr"] for each in found["slices"]} == pytest.approx(frame.by_group["fpr"].to_dict())
    assert found["groups"]["ok, segment=SMB"]["accuracy"] == pytest.approx(by_group["ok", "SMB"])
    assert result.stdout.startswith(f"The model is weakest on “ok, segment=SMB”: it gets {by_group.min():.1%} of")
    assert "That is more than chance" in result.stdout
    assert figures(WEEK, score="score", group="segment")["groups"] == found["groups"]


def test_a_small_worst_group_is_not_called_a_sure_failure(command):
    rows = {"label": list("ab" * 50 + "a"), "answer": list("ab" * 45 + "ba" * 5 + "b"), "kind": list("x" * 100 + "y")}
    assert "That could be chance" in command(rows, "--predictions", "answer", "--group", "kind").stdout


def test_a_tiny_worst_group_does_not_borrow_the_certainty_of_a_large_one(command):
    rows = {"label": list("a" * 200 + "b" * 100 + "c"), "answer": list("a" * 260 + "b" * 41)}
    said = command(rows, "--predictions", "answer").stdout
    assert "weakest on “c”" in said
    assert "surely does worse than average on “b”: 40.0% of 100 rows" in said
    assert "more than chance" not in said


def test_a_large_group_is_a_sure_failure_though_it_pulls_the_average_towards_itself(command):
    """29 errors in 180 rows, against 13 in 308: Fisher's test gives p = 0.00001."""
    rows = {"label": list("a" * 180 + "b" * 308), "answer": list("b" * 29 + "a" * 164 + "b" * 295)}
    assert "That is more than chance" in command(rows, "--predictions", "answer").stdout


def test_a_failed_requirement_gives_status_3_and_the_files_are_still_written(command):
    gate = ("--require", "accuracy>=0.5", "--require", "worst_fpr<=0.1", "auc>=0")
    result = command(WEEK, "--predictions", "answer", "--group", "segment", *gate, "-o", "out", status=3)
    held = {each["text"]: each["holds"] for each in result.json["requirements"]}
    assert held == {"accuracy>=0.5": True, "worst_fpr<=0.1": False, "auc>=0": False}
    assert "FAILS, as the model gives no probabilities" in Path("out/report.html").read_text("utf-8")


def test_columns_need_neither_torch_nor_ray_and_write_no_file(tmp_path):
    WEEK.to_csv(tmp_path / "rows.csv")
    script = (
        "import sys; from orchestrator.cli import main\n"
        "main(['evaluate', 'rows.csv', '--predictions', 'answer', '--against', 'old'], standalone_mode=False)\n"
        "assert not {'torch', 'ray', 'mlflow', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


def test_a_second_column_is_compared_row_by_row(command):
    result = command(WEEK, "--predictions", "answer", "--against", "old", "--group", "segment", "-o", "out")
    own = WEEK[(WEEK.label == "ok") & (WEEK.segment == "SMB")]
    groups = result.json["against"]["groups"]
    expected = (own.answer == "ok").mean() - (own.old == "ok").mean()
    assert groups["ok, segment=SMB"]["accuracy"]["difference"] == pytest.approx(expected)
    assert groups["ok, segment=Consumer"]["accuracy"]["difference"] == 0
    assert f"clearly worse on “ok, segment=SMB” ({100 * expected:+.1f})" in result.stdout


def test_repeated_rows_of_one_cluster_add_no_certainty():
    def width(rows, **options):
        return np.ptp(figures(rows, **options)["intervals"]["accuracy"])

    repeated = pd.concat([WEEK.assign(origin=range(300))] * 9)
    assert width(repeated, cluster="origin") == pytest.approx(width(WEEK), rel=0.2)
    assert width(repeated) < width(WEEK) / 2


@pytest.mark.parametrize(
    ("changed", "arguments", "cause"),
    [
        ({}, ["--require", "speed>=1"], "there is no metric 'speed'"),
        ({}, ["--group", "segmnt"], "Did you mean 'segment'"),
        ({}, ["--text", "body"], "has no column 'body'"),
        ({}, ["--group", "label"], "is the label"),
        ({}, ["--model", "other"], "either --model, or --predictions"),
        ({}, ["--positive", "spam"], "'spam' is not one of the classes"),
        ({}, ["--against", "olde"], "Did you mean 'old'"),
        ({}, ["--groups", "segment"], "For a column, write --group"),
        ({}, ["--split", "test", "--split-column", "segment"], "no row of rows.csv has 'test'"),
        ({}, ["--map", "ok=toxic"], "one class"),
        ({"answer": WEEK.score}, [], "holds scores"),
        ({"label": ""}, [], "nothing to score"),
        ({"label": [-1, 0, 1] * 100}, [], "Set --unlabelled to '' to keep those rows, or to -1 to drop"),
        ({"answer": WEEK.answer.mask(WEEK.index == 4, "")}, [], "record 5: column 'answer' is blank"),
        ({"answer": WEEK.answer.mask(WEEK.index == 4, "maybe")}, [], "pass --unknown-is-wrong"),
        ({"answer": 1 * (WEEK.answer == "toxic")}, [], "--map ok=0 --map toxic=1"),
        ({"answer": 1 * (WEEK.answer == "toxic")}, ["--map", "ok=0", "toxci=1"], "Did you mean 'toxic'"),
        ({"answer": 1 * (WEEK.answer == "toxic")}, ["--map", "0=ok", "1=toxic"], "Write --map ok=0"),
        ({"score": WEEK.score.mask(WEEK.index == 6, 1.7)}, ["--score", "score"], "record 7: 'score' is 1.7"),
        ({"score": WEEK.score.mask(WEEK.index == 6)}, ["--score", "score"], "record 7: 'score' is ''"),
        ({"score": 1 - WEEK.score}, ["--score", "score"], "Name 'ok' with --positive"),
        ({"score": np.maximum(WEEK.score, 1 - WEEK.score)}, ["--score", "score"], "pass --score-of predicted"),
    ],
)
def test_bad_input_gets_status_2_and_its_cause_and_nothing_is_written(command, changed, arguments, cause):
    result = command(WEEK.assign(**changed), "--predictions", "answer", *arguments, "-o", "out", status=2)
    assert cause in result.stderr
    assert not Path("out").exists()


def test_scores_on_another_scale_give_the_auc_and_no_calibration():
    found = figures(WEEK.assign(score=np.log(WEEK.score / (1 - WEEK.score))), score="score", against="old")
    assert found["metrics"]["auc"] == pytest.approx(metrics.roc_auc_score(WEEK.label == "toxic", WEEK.score))
    assert (found["metrics"]["ece"], found["intervals"]["ece"], found["calibration"]) == (None, None, [])
    assert "not probabilities" in found["reasons"]["ece"]
    assert found["against"]["metrics"]["ece"]["model"] is None


def test_other_ways_to_write_the_scores_give_the_same_figures():
    plain = WEEK.assign(score=WEEK.score.round(3))
    expected = figures(plain, score="score")["metrics"]
    confidence = np.where(plain.answer == "toxic", plain.score, 1 - plain.score).round(3)
    assert figures(plain.assign(score=confidence), score="score", score_of="predicted")["metrics"] == pytest.approx(
        expected, abs=1e-4
    )
    for spell in (lambda score: str(score).replace(".", ","), "{:.1%}".format):
        assert figures(plain.assign(score=plain.score.map(spell)), score="score")["metrics"] == pytest.approx(expected)
    written = plain.assign(prediction=plain.answer, p_toxic=plain.score, p_ok=1 - plain.score)
    assert figures(written, predictions="prediction")["metrics"] == pytest.approx(expected)


def test_of_three_classes_one_score_gives_only_what_it_can():
    rows = {"label": list("aabbcc"), "answer": list("abbbca"), "score": [0.9, 0.2, 0.3, 0.1, 0, 0.8], "kind": "x"}
    with pytest.raises(InputError, match="Name it with --positive"):
        figures(rows, score="score")
    found = figures(rows, score="score", positive="a", group="kind")
    assert (found["metrics"]["auc"], found["metrics"]["ece"]) == (None, None)
    assert found["slices"][0]["auc"] == 6 / 8
    sure = figures(rows | {"score": 0.9}, score="score", score_of="predicted", positive="a", group="kind")
    assert (sure["metrics"]["ece"], sure["slices"][0]["auc"]) == (pytest.approx(0.9 - 4 / 6), None)


def test_one_class_gives_null_figures_with_reasons():
    found = figures(toxic := WEEK[WEEK.label == "toxic"], score="score", require="fpr<=1")
    assert found["metrics"]["fnr"] == pytest.approx((toxic.answer == "ok").mean())
    assert (found["metrics"]["fpr"], found["metrics"]["auc"], found["requirements"][0]["holds"]) == (None, None, False)
    assert found["reasons"]["fpr"] == "every row has the label 'toxic'"
    for answer in (0, 1):
        ones = figures({"label": [1, 1], "answer": answer, "score": [0.4, 0.6]}, score="score")
        assert (ones["positive"], ones["metrics"]["recall"]) == ("1", answer)
    calm = {"label": ["ok"] * 3, "answer": ["NEGATIVE"] * 3}
    same = figures(calm, map={"ok": "NEGATIVE", "toxic": "POSITIVE"}, positive="toxic")
    assert (same["metrics"]["fpr"], same["metrics"]["fnr"]) == (0, None)


@pytest.mark.parametrize(
    ("labels", "answers", "pairs", "classes", "counts"),
    [
        (["Spam ", "ham", "1.0"], ["spam", "HAM", "1"], [], ["1.0", "ham", "Spam"], np.eye(3).tolist()),
        (["0", "1", "1"], ["1", "0", "1"], ["0=1", "1=0"], ["0", "1"], [[1, 0], [1, 1]]),
        (
            ["hate", "rude", "ok"],
            ["bad", "ok", "ok"],
            ["hate=bad", "rude=bad"],
            ["hate or rude", "ok"],
            [[1, 1], [0, 1]],
        ),
        (["no", "no", "yes"], ["x", "y", "yes"], ["no=x", "no=y"], ["no", "yes"], [[2, 0], [0, 1]]),
        (["<=5", ">5"], ["a=b", "c"], ["<=5=a=b", ">5=c"], ["<=5", ">5"], [[1, 0], [0, 1]]),
        (["'=x", "b"], ["'=x", "'=x"], [], ["=x", "b"], [[1, 0], [1, 0]]),
    ],
    ids=["spelling", "swap", "many to one", "one to many", "equals signs", "as predict writes formulas"],
)
def test_labels_are_matched_by_name_or_by_the_map(labels, answers, pairs, classes, counts):
    found = figures({"label": labels, "answer": answers}, map=pairs)["confusion"]
    assert (found["labels"], found["counts"]) == (classes, counts)


def test_blank_labels_are_dropped_and_unknown_answers_can_count_as_wrong():
    found = figures({"label": ["a", "b", "b", None, "a"], "answer": ["a", "b", "?", "?", None]}, unknown_is_wrong=True)
    assert (found["rows"], found["metrics"]["accuracy"], found["positive"]) == (4, 0.5, "b")
    assert "Dropped 1 of 5 rows as unlabelled ('')." in found["warnings"]


def test_a_data_set_s_class_names_are_used_unless_the_predictions_are_its_numbers():
    rows = datasets.Dataset.from_dict({"label": [0, 1, 1], "number": [0, 1, 0], "name": ["ham", "spam", "ham"]})
    rows = rows.cast_column("label", datasets.ClassLabel(names=["ham", "spam"]))
    for column, positive in (("number", "1"), ("name", "spam")):
        found = evaluate(rows, predictions=column, progress=False)
        assert (found["positive"], found["metrics"]["recall"]) == (positive, 0.5)
    swapped = evaluate(rows, predictions="number", map={"ham": 1, "spam": 0}, progress=False)
    assert swapped["metrics"]["accuracy"] == 1 / 3


def test_a_misspelled_map_does_not_pass_in_silence():
    rows = {"label": ["hate", "toxic", "ok"], "answer": ["toxic", "toxic", "ok"]}
    with pytest.raises(InputError, match="Did you mean 'hate'"):
        figures(rows, map="hat=toxic")
    assert figures(rows, map="hate=toxik")["warnings"] == [
        "--map hate=toxik has no effect, as no prediction is 'toxik'."
    ]


def test_a_groups_file_may_be_bare_or_under_its_key(command):
    rows = WEEK.assign(text=["not so", "so"] * 150)
    block = "{columns: segment, negation: text, min_size: 25}"
    for content in (block, f"groups: {block}"):
        Path("groups.yaml").write_text(content)
        found = command(rows, "--predictions", "answer", "--groups", "groups.yaml", "-o", "out").json
        sizes = rows.groupby(["label", "segment", "text"]).size()
        assert found["groups"]["ok, negation, segment=SMB"]["n"] == sizes["ok", "SMB", "not so"]
        assert sum(group["small"] for group in found["groups"].values()) == (sizes < 25).sum() > 0
    Path("groups.yaml").write_text("colums: segment")
    result = command(rows, "--predictions", "answer", "--groups", "groups.yaml", status=2)
    assert "--groups groups.yaml: colums: unknown key. Did you mean 'columns'?" in result.stderr


def test_a_number_for_each_row_is_binned_and_a_blank_is_a_value():
    found = figures(WEEK.assign(segment=WEEK.segment.mask(WEEK.index < 7)), group=["score", "segment"])
    sizes = {(each["column"], each["value"]): each["n"] for each in found["slices"]}
    assert (sizes["segment", ""], sum(column == "score" for column, _ in sizes)) == (7, 3)


def test_columns_whose_cross_passes_the_limit_give_groups_one_by_one():
    rows = pd.concat([WEEK] * 4).assign(a=[f"a{i % 40}" for i in range(1200)], b=[f"b{i % 31}" for i in range(1200)])
    found, right = figures(rows, group=["a", "b"]), rows.label == rows.answer
    lowest = min(right.groupby([rows.label.values, rows[column].values]).mean().min() for column in "ab")
    assert (len(found["slices"]), found["metrics"]["worst_group_accuracy"]) == (71, pytest.approx(lowest))
    with pytest.raises(InputError, match="makes 1,200 groups, and the limit is 1,000"):
        figures(rows.assign(id=[f"row {i}" for i in range(1200)]), group="id")


def test_a_column_beside_overlapping_ones_can_have_the_worst_group():
    rows = WEEK.assign(urgent=["yes", "no", ""] * 100)
    found = figures(rows, group="segment", overlapping="urgent")
    assert found["worst"]["worst_group_accuracy"] == "ok, segment=SMB"
    assert found["groups"]["ok, urgent"]["n"] == ((rows.urgent == "yes") & (rows.label == "ok")).sum()
    as_in_a_sweep = figures(rows, groups={"columns": "segment", "overlapping": "urgent"})
    assert list(as_in_a_sweep["groups"]) == ["ok, urgent", "toxic, urgent"]


def test_one_split_of_a_file_or_a_folder_is_scored(command):
    rows = WEEK.assign(split=["train", "train", "Dev"] * 100)
    assert command(rows, "--predictions", "answer", "--split", "validation", "-o", "out").json["rows"] == 100
    Path("data").mkdir()
    for split, count in (("train", 200), ("test", 40)):
        WEEK[:count].to_json(f"data/{split}.jsonl", orient="records", lines=True)
    assert command("data", "--predictions", "answer", "-o", "out").json["rows"] == 40


def test_a_user_s_files_are_kept_and_earlier_output_is_replaced(command):
    Path("out").mkdir()
    Path("out/report.html").write_text("mine")
    Path("out/evaluation.json").write_text(json.dumps({"format": 1}))
    for _ in range(2):
        command(WEEK, "--predictions", "answer", "-o", "out")
    assert len(list(Path("out").iterdir())) == 4
    assert Path("out/report.html.bak").read_text() == "mine"
    assert "is not a folder" in command(WEEK, "--predictions", "answer", "-o", "rows.csv/out", status=2).stderr


def test_users_text_stays_text(command):
    hostile = "<script>[red]\x1b[2J"
    rows = WEEK.replace({"toxic": f"{hostile}t", "SMB": hostile}).rename(columns={"segment": "<b>", "old": "<i x>"})
    result = command(rows, "--predictions", "answer", "--group", "<b>", "--against", "<i x>", "-o", "out")
    page = Path("out/report.html").read_text("utf-8")
    assert not any(part in page for part in ("<script", "<b>", "<i x>"))
    assert "<script>[red]\\x1b[2J" in result.stdout
    assert "\x1b" not in result.output
