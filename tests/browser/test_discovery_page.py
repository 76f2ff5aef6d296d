"""The findings can be read on a phone, a tablet and a desktop, on their own page and in a sweep's report."""

import pytest

from orchestrator.report.discovery.page import discovery_page
from orchestrator.report.publishing import report
from orchestrator.results.study import Study
from orchestrator.store.root import Root

from ..synthetic_discovery import discovery, example, finding, with_discovery
from ..synthetic_results import synthetic_results

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

LONG, ARABIC = "a_very_long_name_without_a_space_" * 3, "الكراهية"
AWKWARD = [
    finding(LONG, LONG, "W" * 40, LONG, accuracy=0.9995, rest_accuracy=0.9999, interval=[0.0, 1.0]),
    finding(ARABIC, "קבוצת מיעוט", "日本語", examples=[example(f"خطاب {ARABIC} " * 30, ARABIC)]),
    finding("<b>&", None, reason=None, examples=[example(f"https://example.org/{LONG}", "org") | {"value": LONG}]),
    *[finding()] * 7,
]


@pytest.mark.parametrize("findings", [[], AWKWARD], ids=["nothing found", "long and right-to-left names"])
def test_nothing_is_clipped_or_overlaps(findings, layout_faults):
    page = discovery_page(discovery(findings, data=LONG, next=[{"why": "Train", "command": f"run {LONG} {LONG}"}]))
    assert layout_faults(page, [390, 1280]) == []


def test_nor_in_a_sweep_s_report(layout_faults, tmp_path):
    results = with_discovery(synthetic_results({"erm": 3}, rows=20, seeds=1), AWKWARD)
    page = report(Study(Root.at(tmp_path), results), "html")
    assert page.count('class="finding"') == 3
    assert layout_faults(page, [390, 1280]) == []


def test_a_phone_s_first_screen_has_the_answer_and_a_link_leads_to_a_finding(open_page):
    page = open_page(discovery_page(discovery([finding(), finding("only")])), 390)
    box = page.locator(".verdict").bounding_box()
    assert box["y"] + box["height"] < page.viewport_size["height"]
    page.locator(".overview a").last.click()
    assert page.locator(":target h3").inner_text() == "2. SUPPORTS with “only” in claim"


def test_a_slice_and_the_rest_stand_at_their_accuracies(open_page):
    track = open_page(discovery_page(discovery([finding()])), 390).locator(".overview .track")
    frame, dots = track.bounding_box(), [dot.bounding_box() for dot in track.locator(".dot").all()]
    places = [(dot["x"] + dot["width"] / 2 - frame["x"]) / frame["width"] for dot in dots]
    assert places == pytest.approx([0.9, 0.1], abs=0.01)


def test_a_right_to_left_example_starts_on_the_right(open_page):
    arabic = finding(examples=[example(f"{ARABIC} خطاب", ARABIC)])
    line = open_page(discovery_page(discovery([arabic])), 1280).locator("blockquote p").first
    frame, mark = line.bounding_box(), line.locator("mark").bounding_box()
    assert mark["x"] + mark["width"] == pytest.approx(frame["x"] + frame["width"], abs=1)
