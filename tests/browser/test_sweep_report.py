"""A sweep's report can be read on a phone, a tablet and a desktop."""

import numpy as np
import pytest

from orchestrator.report import drawing, publishing
from orchestrator.report.error_set import ErrorSet, Share
from orchestrator.report.table import Table, figure_column, text_column
from orchestrator.results.records import SearchRange
from orchestrator.results.study import Study
from orchestrator.store.root import Root
from trainers.methods import METHODS

from ..synthetic_results import synthetic_results, with_reference

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

LONG = "a_very_long_name_without_a_space_" * 3
ARABIC, HEBREW = "خطاب الكراهية", "קבוצת מיעוט"
VALUES = [ARABIC, HEBREW, LONG, "W" * 40, "several words that go on " * 5, "日本語のグループ", "<b>&"]
POINTS = {
    "jtt": [{"lambda_up": value, "rule": rule} for rule in ("chi2", LONG) for value in range(1, 15)],
    "jttm": [{"alpha": 0.00012345 * value} for value in range(1, 9)],
    LONG: [{LONG: 0.00012345 * value, "rule": f"{LONG}{value % 3}"} for value in range(1, 7)],
}


def page_of(results, folder):
    return publishing.report(Study(Root.at(folder), with_reference(results)), "html")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    results = synthetic_results({"erm": 3, "jtt": 0.6, "jttm": 0.5})
    return page_of(results, tmp_path_factory.mktemp("plain"))


def test_an_ordinary_report_has_no_fault(layout_faults, plain):
    assert layout_faults(plain) == []


@pytest.mark.parametrize("width", [390, 1280])
def test_the_whole_verdict_is_on_the_first_screen(open_page, plain, width):
    page = open_page(plain, width)
    box = page.locator(".verdict").bounding_box()
    assert "Use jttm" in page.locator(".verdict").inner_text()
    assert box["y"] + box["height"] <= page.viewport_size["height"]


@pytest.mark.parametrize(("width", "cards"), [(390, True), (768, False), (1280, False)])
def test_a_table_becomes_labelled_cards_only_where_it_does_not_fit(open_page, plain, width, cards):
    cell = open_page(plain, width).locator('td[data-label="Worst group"]').first
    label = cell.evaluate("cell => getComputedStyle(cell, '::before').content")
    assert (label == '"Worst group"', cell.locator("xpath=ancestor::table/thead").is_hidden()) == (cards, cards)


def test_77_groups_and_a_dozen_methods_with_long_and_right_to_left_names(layout_faults, tmp_path):
    classes = [ARABIC, LONG, *(f"CLASS NUMBER {i}" for i in range(9))]
    biases = {"erm": 3} | dict.fromkeys([LONG, ARABIC, *sorted(set(METHODS) - {"erm"})[-9:]], 0.5)
    results = synthetic_results(biases, classes, VALUES, rows=12, seeds=2)
    assert (len(results.groups), len(results.methods)) == (77, 12)
    assert layout_faults(page_of(results.replace(name=LONG, warnings=[LONG]), tmp_path)) == []


def test_noise_levels_grids_searches_error_sets_and_other_sets(layout_faults, tmp_path, monkeypatch):
    examples = Table("The farthest outliers", [figure_column("File row"), *map(text_column, ("Text", "Label"))])
    examples.add_row("1,234", (f"{ARABIC} " * 30, f"https://example.org/{LONG}"), LONG)
    flags, points = np.arange(20) < 5, np.random.default_rng(0).normal(size=(20, 3))
    picture = drawing.embedding_map("t-SNE", points, np.arange(20) % 7, VALUES, flags, flags)
    shares = [Share(name, 1000, 900, 20) for name in VALUES]
    monkeypatch.setattr(publishing, "error_set", lambda *_: ErrorSet(LONG, 0, shares, picture, examples))

    biases, select = {"erm": 3, **dict.fromkeys(POINTS, 0.5)}, {"metric": "fpr_gap", "threshold": {"max_fpr": 0.1}}
    results = synthetic_results(
        biases, values=VALUES[:3], rows=40, select=select, points=POINTS, levels=[0, 0.15], ood=[LONG], seeds=2
    )
    searched = results.methods[LONG].replace(ranges={LONG: SearchRange(range=[1e-4, 1e-3], log=True)})
    page = page_of(results.replace(methods=results.methods | {LONG: searched}), tmp_path)
    assert [part for part in ("<h2>Label noise", "Darker is better", "each point&#39;s mean") if part not in page] == []
    assert layout_faults(page) == []


def test_an_axis_label_stays_on_a_chart_whose_ticks_depend_on_its_margins(layout_faults):
    validation, test = drawing.marks(["validation", "test"]).values()
    lines = [
        drawing.Series(validation, [5, 10], [85.33, 81.78], [0, 2.04]),
        drawing.Series(test, [5, 10], [84.44, 74.89], [0.19, 3.15]),
    ]
    plot = drawing.curves("", "lambda_up", "Worst-group accuracy (%)", lines)
    assert layout_faults(f'<img width="358" src="{plot.image}">', [390]) == []


def test_a_right_to_left_name_does_not_turn_round_the_figures_after_it(open_page, tmp_path):
    page = open_page(page_of(synthetic_results({"erm": 3}, values=[ARABIC, "b"], seeds=1), tmp_path), 1280)
    assert page.locator(".verdict strong bdi").inner_text() == ARABIC
