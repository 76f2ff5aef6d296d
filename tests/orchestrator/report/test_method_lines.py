import pytest

from orchestrator.report.methods import methods_table
from orchestrator.report.tables import all_tables, by_noise
from trainers.methods import METHODS

WEAK, STRONG = [(80, 990), (84, 990), (78, 990)], [(160, 900), (158, 905), (165, 895)]


@pytest.fixture(autouse=True)
def summaries(monkeypatch):
    monkeypatch.setattr(METHODS["erm"], "summary", "ordinary training", raising=False)
    monkeypatch.setattr(METHODS["jtt"], "summary", "trains twice", raising=False)


def test_each_method_has_a_line_even_a_variant_or_a_plug_in(results_of):
    given = {"gentle": {"method": "jtt"}, "focal": {"citation": "Lin et al., 2017"}}
    given["mine"] = {"summary": "halves the loss"}
    results = results_of(200, dict.fromkeys(["erm", "jtt", "gentle", "focal", "mine"], WEAK), given=given)
    assert [row[:2] for row in methods_table(by_noise(results)).rows] == [
        ["erm", "ordinary training"],
        ["jtt", "trains twice"],
        ["gentle", "jtt: trains twice"],
        ["focal", "a plug-in (Lin et al., 2017)"],
        ["mine", "halves the loss"],
    ]


def test_each_line_says_what_the_method_did_against_ordinary_training(results_of):
    right = {"erm": WEAK, "jtt": STRONG, "rwy": [(81, 990), (80, 990), (75, 990)], "suby": WEAK}
    results = results_of(200, right, baseline="jtt")
    assert [(row[0], row[2]) for row in methods_table(by_noise(results)).rows] == [
        ("jtt", "Raises worst-group accuracy by 40.2 points, to 80.5%. Average accuracy: -0.8."),
        ("erm", "Worst-group accuracy is 40.3%."),
        ("suby", "Leaves worst-group accuracy at 40.3%. Average accuracy: +0.0."),
        ("rwy", "Lowers worst-group accuracy by 1.0 points, to 39.3% (not certain). Average accuracy: -0.2."),
    ]
    titles = [table.title.partition(",")[0] for table in all_tables(results, 80)]
    assert titles[-2:] == ["Against ordinary training (erm)", "Against jtt"]


@pytest.mark.parametrize("name", sorted(set(METHODS) - {"erm"}))
def test_a_methods_summary_can_follow_the_word_which(name):
    assert METHODS[name].summary.split()[0].endswith("s")
