"""A setting that a later release adds is in the key, unless it has the value that reproduces released results."""

from typing import Annotated

import pytest

from orchestrator import load_sweep, plan_sweep
from orchestrator.config import grid, sweep
from trainers.methods import METHODS
from trainers.models.pretrained import ModelSettings
from trainers.settings import Released
from trainers.training.recipe import Recipe


class LaterRecipe(Recipe):
    warmup: Annotated[float, Released(0.0)] = 0.0


class LaterModel(ModelSettings):
    scaling: Annotated[str, Released("none")] = "none"


class LaterSweep(sweep.SweepSettings):
    model: LaterModel


class LaterJTT(METHODS["jtt"]):
    margin: Annotated[float, Released(0.0)] = 0.0


@pytest.fixture
def keys(tiny, tmp_path):
    def planned(*overrides):
        base = ["data.limit={train: 40}", "seeds=0", "identify.epochs=1", "methods={erm: {}, jtt: {}}"]
        plan = plan_sweep(load_sweep("quickstart", [*base, *overrides]), tmp_path)
        return {step.name: step.stage.key for step in plan.steps() if step.stage}

    return planned


@pytest.mark.parametrize(
    ("released_value", "other_value", "changed"),
    [
        ("train.warmup=0", "train.warmup=0.1", {"identify", "infer", "detect", "final"}),
        ("model.scaling=none", "model.scaling=unit", {"identify", "infer", "detect", "final"}),
        ("methods.jtt.margin=0", "methods.jtt.margin=0.1", {"detect"}),
    ],
)
def test_a_new_setting_orphans_nothing_and_is_not_forgotten(keys, monkeypatch, released_value, other_value, changed):
    released = keys()
    monkeypatch.setattr(grid, "Recipe", LaterRecipe)
    monkeypatch.setattr(sweep, "SweepSettings", LaterSweep)
    monkeypatch.setitem(METHODS, "jtt", LaterJTT)
    assert keys() == keys(released_value) == released
    assert {step for step, key in keys(other_value).items() if key != released[step]} == changed


def test_a_stored_recipe_without_the_setting_is_read_with_its_released_value_whatever_the_default():
    class BetterDefault(Recipe):
        warmup: Annotated[float, Released(0.0)] = 0.1

    assert BetterDefault.from_keyed(Recipe().keyed()).warmup == 0
    assert BetterDefault().keyed() == Recipe().keyed() | {"warmup": 0.1}
