"""What follows a run, on hostile text, with the paper's head and an epoch before the last."""

import csv
import html
import json
import shutil
import subprocess
from html.parser import HTMLParser

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt
from openpyxl import load_workbook

from orchestrator import load_results, run_sweep
from orchestrator.cli import main

SEGMENTS = ("<script>alert(1)</script>", r"[50%_$x$ & \input{y}|*é 中 😀")
OPENINGS = ("+1", "@so", "-well", "=1+1 <img src=x>")
ROWS = [
    (f"{OPENINGS[i % 4]} a {('good', 'bad')[i % 2]} film {i}", "=x" if i % 2 else "NA", SEGMENTS[i % 3 > 0])
    for i in range(90)
]
WRONG = 7
ROWS[WRONG] = (ROWS[WRONG][0], "NA", ROWS[WRONG][2])
# Validation has the labels the other way round, so that the first epoch is the best.
INVERTED = [(f"{text} too", "NA" if label == "=x" else "=x", segment) for text, label, segment in ROWS]


@pytest.fixture(scope="module")
def folder(without_ray, sweep_of, write_splits, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shipping")
    write_splits(folder / "data", ROWS, INVERTED, header=("text", "label", "segment"))
    sweep = sweep_of(
        folder,
        data={"groups": {"columns": "segment"}},
        model={"name": "google/bert_uncased_L-2_H-128_A-2", "max_length": 32, "head": "paper"},
        train={"epochs": 6, "lr": 5e-4, "batch_size": 16},
        select={"checkpoint": "best", "metric": "accuracy"},
        methods={
            "erm": {"train": {"lr": 1e-3, "batch_size": 90}},
            "jttm": {"lambda_up": [2, 3], "rule": "quantile", "alpha": [0.05, 0.1]},
        },
    )
    with without_ray():
        run_sweep(sweep, folder / "runs")
    shutil.rmtree(folder / "data")  # nothing below needs it
    return folder


@pytest.fixture
def command(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(folder / "runs", tmp_path / "runs")

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


def tags_of(page):
    parser, tags = HTMLParser(), []
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    return tags


def rows_of(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_the_page_needs_no_other_file_and_shows_markup_as_text(folder):
    page = (folder / "runs/study/report.html").read_text("utf-8")
    assert not {"script", "link", "a"} & {tag for tag, _ in tags_of(page)}
    assert [own["src"][:11] for tag, own in tags_of(page) if tag == "img"] == ["data:image/"] * 2
    assert SEGMENTS[0] in html.unescape(page)
    assert f'data-label="Text">{html.escape(ROWS[WRONG][0])}' in page
    assert page.count(' framed"') == 1  # in the heat map


def test_markdown_shows_markup_as_text(command, tmp_path):
    command("report", "runs/study", "-o", "r.md")
    page = MarkdownIt("commonmark").enable("table").render((tmp_path / "r.md").read_text("utf-8"))
    assert not {"script", "em", "a"} & {tag for tag, _ in tags_of(page)}
    for segment in SEGMENTS:
        assert f"<td>NA, segment={segment}</td>" in html.unescape(page)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(command):
    command("report", "runs/study", "--format", "latex")
    done = subprocess.run(["pdflatex", "-halt-on-error", "runs/study/report.tex"], capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout


def test_the_audit_finds_the_wrong_label_and_no_cell_is_a_formula(command, tmp_path):
    command("audit", "runs/study", "-o", "a.csv")
    listed = rows_of(tmp_path / "a.csv")
    first = [listed[0][name] for name in ("row", "file_row", "text", "label", "prediction", "agreement")]
    assert first == [str(WRONG), str(WRONG + 2), f"'{ROWS[WRONG][0]}", "NA", "'=x", "1.0"]
    assert len(listed) == 90
    assert not [cell for row in listed for cell in row.values() if cell[0] in "=+-@"]

    command("audit", "runs/study", "--method", "erm", "-o", "a.xlsx")  # which has no first model
    cells = [cell for row in load_workbook(tmp_path / "a.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert {row[0] for row in ROWS} <= {cell.value for cell in cells}


@pytest.mark.parametrize("stored", [True, False])
def test_the_chosen_epoch_is_exported_whether_or_not_its_weights_are_stored(command, tmp_path, stored):
    trial = load_results("runs/study")["trials"][0]
    assert trial["checkpoint"] < 6
    (weights,) = tmp_path.glob(f"runs/store/train/{trial['training']}/epoch-*")
    if not stored:
        weights.unlink()
    done = command("export", "runs/study", "--method", "erm", "-o", "model")
    assert ("trained again" not in done.stderr, "`pipeline` cannot load it" in done.stdout) == (stored, True)
    assert not (tmp_path / "model/config.json").exists()  # `pipeline` would make up a head

    texts = [f"{text} test" for text, *_ in ROWS]
    pq.write_table(
        pa.table({"tags": [[1, 2]] * 90, "TEXT": texts, "prediction": ["old"] * 90}), tmp_path / "in.parquet"
    )
    command("predict", "model", "in.parquet", "-o", "out.csv", "--verbatim")
    rows, reported = rows_of(tmp_path / "out.csv"), pq.read_table(f"runs/study/{trial['predictions']['test']}")
    assert [(row["tags"], row["TEXT"], row["input_prediction"]) for row in rows] == [
        ("[1, 2]", t, "old") for t in texts
    ]
    assert [row["prediction"] for row in rows] == reported["prediction"].to_pylist()
    assert [float(row["p_NA"]) for row in rows] == pytest.approx(reported["p_NA"].to_pylist(), abs=0.02)


def test_a_mistake_is_named_and_nothing_is_overwritten(command, tmp_path):
    command("export", "runs/study", "-o", "model")
    (tmp_path / "in.jsonl").write_text('{"text": "good"}\n' * 3000 + "{broken\n")
    (tmp_path / "out.csv").write_text("text\nmine\n")
    for arguments, cause in [
        ("export runs/study -o runs", "not empty"),
        ("export runs/study -o new --method jtm", "Did you mean 'jttm'"),
        ("export runs/study -o new --seed 4", "Choose from 0"),
        ("export runs -o new", "ROOT/NAME"),
        ("predict runs out.csv", "that `robust-sweep export` wrote"),
        ("predict model out.csv -o out.csv", "that is the input"),
        ("predict model in.jsonl -o out.csv", "line 3001 is not JSON"),
        ("predict model out.csv --text body", "with --text"),
    ]:
        assert cause in command(*arguments.split(), status=2).stderr
    (tmp_path / "model/robust_sweep.json").write_text(json.dumps({"format": 99}))
    assert "newer release" in command("predict", "model", "out.csv", status=2).stderr
    assert (tmp_path / "out.csv").read_text() == "text\nmine\n"
    assert sorted(each.name for each in tmp_path.iterdir()) == ["in.jsonl", "model", "out.csv", "runs"]


def test_outputs_keep_the_users_files_and_compare_reads_what_predict_wrote(command, tmp_path):
    command("export", "runs/study", "-o", "model")
    (tmp_path / "in.csv").write_text("".join(["text,city\n", *(f"{text} test,Köln\n" for text, *_ in ROWS)]), "cp1252")
    for arguments in ("predict model in.csv --encoding cp1252 -o a.csv", "report runs/study -o a.md"):
        output = tmp_path / arguments.split()[-1]
        output.write_text("mine")
        notes = [command(*arguments.split()).stderr for _ in range(2)]
        assert [f"kept as {output.name}" in note for note in notes] == [True, False]
        assert output.with_name(f"{output.name}.bak").read_text() == "mine"
    assert {(row["city"], row["prediction"]) for row in rows_of(tmp_path / "a.csv")} >= {("Köln", "'=x")}
    assert "matched by their text" in command("compare", "runs/study", "a.csv").stdout
