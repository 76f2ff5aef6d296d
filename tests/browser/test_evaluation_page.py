import numpy as np
import pandas as pd
import pytest

from orchestrator.commands.evaluate import evaluate

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

SEGMENTS = ["SMB", "Public sector, schools and universities", "a_very_long_value_without_any_spaces_in_it", "", "عميل"]


@pytest.fixture(scope="module", params=[2, 7], ids=["two classes", "seven classes"])
def page(request, tmp_path_factory):
    random, folder, names = np.random.default_rng(0), tmp_path_factory.mktemp("page"), ["ok", "toxic", *"abcde"]
    labels, segments = random.integers(request.param, size=2000), random.choice(SEGMENTS, 2000)
    scores = np.exp(random.normal(size=(2000, request.param)) + 2 * np.eye(request.param)[labels])
    scores[segments == "SMB", 1] *= 9
    scores /= scores.sum(axis=1, keepdims=True)
    rows = pd.DataFrame({f"p_{name}": each for name, each in zip(names, scores.T, strict=False)}).assign(
        label=np.take(names, labels),
        prediction=np.take(names, scores.argmax(axis=1)),
        old=np.take(names, np.where(random.random(2000) < 0.2, 0, labels)),
        segment=segments,
    )
    options = {"group": "segment", "against": "old", "positive": "toxic", "require": ["worst_fpr<=0.1", "auc>=0.5"]}
    evaluate(rows, predictions="prediction", output=folder, progress=False, **options)
    return (folder / "report.html").read_text("utf-8")


def test_nothing_is_clipped_or_overlaps(page, layout_faults):
    assert layout_faults(page) == []


def test_a_phone_s_first_screen_names_the_group_that_fails(page, open_page):
    headline = open_page(page, 390).locator(".verdict strong")
    assert "segment=SMB" in headline.inner_text()
    box = headline.bounding_box()
    assert box["y"] + box["height"] < 500


def test_the_bars_of_all_groups_share_one_wide_scale(page, open_page):
    boxes = [track.bounding_box() for track in open_page(page, 390).locator(".track").all()]
    assert len({(box["x"], box["width"]) for box in boxes}) == 1
    assert boxes[0]["width"] > 150
