"""On an empty ROOT, today's code computes what the release does."""

import json

import numpy as np
import pytest

from orchestrator import load_sweep, run_sweep

from . import studies

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("release")]

CURVES = json.loads((studies.HERE / "curves.json").read_text())
ROUNDING = 5e-3  # Adam magnifies it. The largest seen is 1e-3, in an embedding.


@pytest.fixture(scope="module")
def curves(without_ray, tmp_path_factory):
    with without_ray():
        return studies.loss_curves(studies.write_study(tmp_path_factory.mktemp("curves")))


@pytest.mark.parametrize("method", CURVES)
def test_a_seeded_loss_curve_is_the_pinned_one(curves, method):
    assert curves[method] == pytest.approx(CURVES[method], abs=1e-4)  # CPUs round differently


@pytest.fixture(scope="module")
def roots(released, tmp_path_factory):
    """The release's ROOT and today's, of every method with dropout on. Both drop the same units."""
    today = tmp_path_factory.mktemp("today")
    run_sweep(load_sweep(released / "every.yaml", studies.STEADY), today, progress=False)
    return released / "every", today


@pytest.mark.parametrize("kind", ["prepare", "train", "infer", "distances", "detect", "refit"])
def test_the_same_stages_hold_the_same_arrays(roots, kind):
    old, new = (root / "store" / kind for root in roots)
    assert {stage.name for stage in new.iterdir()} == {stage.name for stage in old.iterdir()}
    files = sorted(old.glob("*/*.npy"))
    assert files
    for file in files:
        name = file.relative_to(old)
        ours, theirs = np.load(new / name), np.load(file)
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=ROUNDING, atol=ROUNDING, err_msg=str(name), strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=str(name), strict=True)


def test_the_results_have_the_same_figures(roots, differences):
    old, new = (json.loads((root / "every/results.json").read_text()) for root in roots)
    assert {trial["method"]: trial["status"] for trial in old["trials"]} == dict.fromkeys(studies.METHODS, "finished")
    for run in (old, *old["trials"]):
        del run["mlflow_run_id"]
    del old["versions"]
    assert set(old.pop("warnings")) <= set(new["warnings"])
    assert differences(old, new, tolerance=ROUNDING) == []
