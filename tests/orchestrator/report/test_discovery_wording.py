"""What the page and the terminal say of a discovery, and what a sweep's report says of its own."""

import html
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from orchestrator.cli.discovery_view import show_discovery
from orchestrator.report.discovery.answer import answer, share
from orchestrator.report.discovery.evidence import pieces
from orchestrator.report.discovery.page import discovery_page, is_discovery_page
from orchestrator.report.publishing import report
from orchestrator.report.tables import by_noise, show_results
from orchestrator.report.verdict import verdict
from orchestrator.results.records import Results
from orchestrator.results.study import Study
from orchestrator.store.root import Root
from orchestrator.wording import printable
from trainers.data.searched import SEARCHED_TEST

from ...synthetic_discovery import discovery, example, finding, with_discovery
from ...synthetic_results import synthetic_results

FIRST = "SUPPORTS rows with “not” in claim: 10% right, against 90% for the rest of the class"
QUICK = {"kind": "quick", "name": "a quick model", "note": "These are not the errors of your model."}
ODD = "<script>x</script>\x1b[2J\u202e[bold]$%"


def text_of(page):
    return " ".join(html.unescape(re.sub("<[^>]+>", "", page.partition("<body>")[2])).split())


def printed(show, content, width=80):
    show(Console(file=(stream := io.StringIO()), width=width, force_terminal=True, color_system=None), content)
    return stream.getvalue()


@pytest.fixture(scope="module")
def ungrouped():
    results = synthetic_results({"erm": 3}, rows=20, seeds=2, levels=[0, 0.1])
    return results.replace(classes=list(results.groups))


def test_the_answer_names_the_first_finding_its_size_and_the_remedy():
    found = answer(discovery([finding(), finding("only")]))
    assert found.headline == f"The model fails on {FIRST}."
    assert "3% of those searched" in found.details[0]  # 60 of 2,000
    assert re.search("1[34]% of the errors", found.details[0])  # 54 of 400 is 13.5%
    assert found.details[1:3] == ["Looks like a shortcut. Upweight these rows.", "The search found 1 more slice."]


@pytest.mark.parametrize(
    ("label", "name", "said"),
    [
        (None, "Rows with digits", "rows with digits: 10% right, against 90% for the rest."),
        ("0", "Class 0 with digits", "class 0 with digits: 10% right, against 90% for the rest of the class."),
        ("Spam", "Spam with digits", "Spam rows with digits: 10% right, against 90% for the rest of the class."),
    ],
)
def test_only_a_label_keeps_its_capital_inside_the_sentence(label, name, said):
    assert answer(discovery([finding(label=label, name=name)])).headline == f"The model fails on {said}"


def test_nothing_found_says_what_could_have_been_missed_and_names_the_weak_class():
    found = answer(discovery([]))
    assert found.headline.startswith("Nothing found: the model gets 80% of 2,000 rows right")
    assert "40 rows with 35% right or less, or 200 with 65% or less. It could have missed" in found.details[0]
    assert "“REFUTES” (50% of 500 rows right)" in found.details[1]
    assert "What to try next" in discovery_page(discovery([], next=[]))


def test_too_few_rows_and_a_faultless_model_are_no_clean_bill_of_health():
    few = discovery([], detectable=[{"share": 0.1, "rows": 2, "accuracy": None}])
    assert "could hide even a large failure" in answer(few).details[0]
    assert "trained on these rows" in answer(discovery([], accuracy=1.0)).details[0]


@pytest.mark.parametrize("findings", [[], [finding()]], ids=["nothing found", "a finding"])
def test_both_views_say_whose_errors_they_are_what_was_skipped_and_the_rate(findings):
    found = discovery(findings, model=QUICK)
    assert "quick model" in answer(found).headline
    for text in (text_of(discovery_page(found)), " ".join(printed(show_discovery, found).split())):
        said = (QUICK["note"], "“id” (it looks like an id)", "“source”", "rate is held to 5%", "1,500 of 2,000")
        assert [each for each in said if each not in text] == []


def test_a_finding_shows_its_evidence_and_the_page_ends_with_the_command(tmp_path):
    page = discovery_page(discovery([finding()]))
    text = text_of(page)
    said = ("5% to 20%", "“REFUTES” (54 rows)", "SUPPORTS 4.0 58.0", "wrong rows 80.0 6.0", "“is not” in claim")
    assert [each for each in said if each not in text] == []
    assert "Oslo is <mark>not</mark> in Peru." in page
    assert text.endswith("robust-sweep run sweep.yaml")
    (tmp_path / "ours").write_text(page, "utf-8")
    (tmp_path / "theirs").write_text(page + "<p>My notes</p>", "utf-8")
    assert (is_discovery_page(tmp_path / "ours"), is_discovery_page(tmp_path / "theirs")) == (True, False)


def test_the_words_that_a_name_leaves_out_are_on_the_page():
    assert "All 2 words “not”, “never”" in text_of(discovery_page(discovery([finding(words=["not", "never"])])))
    assert "All 1 word" not in discovery_page(discovery([finding()]))


@pytest.mark.parametrize(
    ("fraction", "shown"),
    [(0, "0%"), (0.0004, "under 0.1%"), (0.004, "0.4%"), (0.072, "7%"), (0.996, "99.6%"), (1, "100%")],
)
def test_rounding_never_makes_some_look_like_none_or_all(fraction, shown):
    assert share(fraction) == shown


@given(st.lists(st.text("ab<é猫😀", min_size=1), min_size=2, max_size=6))
def test_just_the_spans_of_an_example_are_marked(parts):
    ends = [len("".join(parts[:i])) for i in range(len(parts) + 1)]
    cut = pieces({"text": "".join(parts), "spans": [ends[i : i + 2] for i in range(1, len(parts), 2)]})
    assert cut == [(part, i % 2 == 1) for i, part in enumerate(parts)]


def test_a_joiner_stays_in_a_persian_word_and_is_shown_in_a_latin_one():
    assert printable("نمی\u200cگفت") == "نمی\u200cگفت"
    assert printable("ok\u200c") == "ok\\u200c"


def test_users_text_stays_text_in_every_view(ungrouped, tmp_path):
    findings = [finding(ODD, ODD, f"other {ODD}", ODD)]
    columns = discovery([])["columns"] | {"text": [ODD], "cluster": ODD, "skipped": [{"column": ODD, "why": "so"}]}
    found = discovery(findings, data=f"{ODD}.csv", columns=columns, next=[{"why": ODD, "command": ODD}], warnings=[ODD])
    study = Study(Root.at(tmp_path), with_discovery(ungrouped, findings, columns=columns))
    pages = [discovery_page(found), *(report(study, kind) for kind in ("html", "markdown", "latex"))]
    terminals = [printed(show_discovery, found), printed(show_results, study.results)]
    assert [each for each in pages + terminals if "\x1b" in each or "\u202e" in each] == []
    assert [each for each in pages if "<script>" in each or "script" not in each] == []
    assert all("[bold]" in each for each in terminals)
    assert "$%" not in pages[-1]


def test_the_terminal_is_short_fits_80_columns_and_shows_a_late_cue():
    late = [example("猫 far from the start " * 20 + "never mind " * 20, "never")]
    lines = printed(show_discovery, discovery([finding(examples=late)] * 12)).splitlines()
    assert len(lines) < 45
    assert max(map(cell_len, lines)) <= 80
    assert sum(line.startswith("   Row 19: …") and "never" in line for line in lines) == 5
    assert "The report has 7 more findings." in lines


@pytest.mark.parametrize("kind", ["html", "markdown", "latex"])
def test_a_sweep_without_groups_reports_its_findings_from_its_results_alone(ungrouped, kind, tmp_path):
    stored = with_discovery(ungrouped, [finding(word) for word in ("not", "only", "never", "fourth")]).to_json()
    text = report(Study(Root.at(tmp_path / "a b"), Results.from_json(stored)), kind)
    text = (text_of(text) if kind == "html" else text).replace("\\", "").replace("-{}", "-")
    assert f"On validation rows, ordinary training (erm) fails on {FIRST}. The search found 3 more slices." in text
    assert "SUPPORTS with “fourth” in claim" in text
    assert "with seed 0 and label noise 0 fails. No test row was searched." in text
    assert "96% of the rows with the cue" in text
    assert f"robust-sweep discover '{tmp_path}/a b'" in text


@pytest.mark.parametrize(("biases", "is_first"), [({"erm": 3}, True), ({"erm": 3, "jtt": 1}, False)])
def test_the_findings_come_before_the_tables_unless_methods_are_compared(biases, is_first, tmp_path):
    results = with_discovery(synthetic_results(biases, rows=20, seeds=1), [finding()])
    page = report(Study(Root.at(tmp_path), results), "html")
    assert page.count("<h2>Where the model fails") == 1
    assert (page.index("<h2>Where the model fails") < page.index("<h2>Tables")) == is_first


def test_only_the_level_of_noise_that_was_searched_speaks_of_the_findings(ungrouped):
    levels = by_noise(with_discovery(ungrouped, [finding()]))
    assert [FIRST in " ".join(verdict(part).details) for part in levels.values()] == [True, False]


def test_a_sweep_with_nothing_found_says_what_could_have_been_missed(ungrouped, tmp_path):
    text = report(Study(Root.at(tmp_path), with_discovery(ungrouped, [])), "markdown")
    assert "a search of 2,000 validation rows found no slice" in text
    assert "a word that marks 40 rows with 35% right or less" in text


def test_results_without_a_search_point_to_discover(ungrouped):
    assert "discovery" not in ungrouped.to_json()
    assert "run robust-sweep discover" in verdict(by_noise(ungrouped)[0]).details[-1]


def test_a_group_that_is_named_after_a_finding_gets_other_quotation_marks():
    results = synthetic_results({"erm": 3}, values=["“not”", "b"], rows=20, seeds=1)
    assert "fails on \u2018ok, target=“not”\u2019 (" in verdict(by_noise(results)[0]).headline


def test_the_verdict_repeats_the_warning_that_test_rows_were_searched():
    results, warning = synthetic_results({"erm": 3, "jtt": 0.5}, rows=20), f"{SEARCHED_TEST}: discover saw them."
    details = verdict(by_noise(results.replace(warnings=["Another.", warning]))[0]).details
    assert (warning in details, "Another." in details) == (True, False)
