"""Lists in `model` are axes of the grid."""

import json

import pytest

from orchestrator.config.sweep import build_sweep
from orchestrator.config.sweep_file import load_sweep
from trainers.errors import InputError

DATA = {"source": "org/reviews", "text": "text"}


def sweep_of(model, *overrides, **rest):
    return load_sweep({"data": DATA, "model": model, "methods": {"erm": {}}} | rest, overrides)


def test_every_list_is_an_axis_and_each_point_has_the_defaults_of_its_own_tune():
    sweep = sweep_of({"name": ("a", "b"), "tune": ["head", {"lora": 8}], "max_length": 16}, seeds=[0, 1])
    assert [(str(point), point.train.lr) for point in sweep.points] == [
        (f"erm model.name={name} model.tune={tune}", sweep_of({"name": name, "tune": written}).points[0].train.lr)
        for name in "ab"
        for tune, written in (("head", "head"), ("{lora: 8}", {"lora": 8}))
    ]
    assert len({point.train.lr for point in sweep.points}) == 2
    assert (sweep.trial_count, sweep.settings.model.name) == (8, "a")
    assert sweep.points[-1].settings()["model.max_length"] == 16


def test_one_model_adds_nothing_to_a_points_settings():
    (point,) = sweep_of({"name": "a", "tune": {"top": 1}}).points
    assert point.params == {} and not [key for key in point.settings() if key.startswith("model")]


def test_a_models_recipe_lies_over_the_shared_one_and_under_the_methods():
    sweep = sweep_of(
        [{"name": "a"}, {"name": "b", "train": {"lr": [0.2, 0.3]}}],
        train={"lr": 0.1},
        methods={"erm": {}, "own": {"method": "erm", "train": {"lr": 0.4}}, "jtt": {"identify": {"epochs": 1}}},
    )
    expected = [("a", 0.1), ("b", 0.2), ("b", 0.3)]
    erm, own, jtt = (space.points for space in sweep.spaces)
    assert [(point.params["model.name"], point.params["train.lr"]) for point in erm] == expected
    assert [(point.model.name, point.train.lr) for point in own] == [("a", 0.4), ("b", 0.4)]
    assert [(point.model.name, point.identify.lr) for point in jtt] == expected


def test_a_methods_model_lies_over_the_shared_one():
    methods = {"erm": {}, "big": {"method": "erm", "model": {"name": "c"}}}
    sweep = sweep_of({"name": ["a", "b"], "max_length": 16}, methods=methods)
    assert list(map(str, sweep.points)) == ["erm model.name=a", "erm model.name=b", "big model.name=c"]
    assert [(model.name, model.max_length) for model in sweep.models] == [("a", 16), ("b", 16), ("c", 16)]
    assert sweep_of(None, methods={"big": methods["big"]}).settings.model.name == "c"


def test_set_makes_an_axis_and_changes_every_block_of_a_list():
    assert [model.tune for model in sweep_of({"name": "a"}, "model.tune=[all, {top: 2}]").models] == ["all", {"top": 2}]
    sweep = sweep_of([{"name": "a"}, {"name": "b"}], "model.max_length=9")
    assert [(model.name, model.max_length) for model in sweep.models] == [("a", 9), ("b", 9)]


def test_folders_are_relative_to_the_file_and_the_resolved_sweep_gives_the_same_points(tmp_path):
    methods = {"erm": {}, "jtt": {"model": [{"name": "./c", "tune": ["head", {"top": 1}]}]}}
    (file := tmp_path / "s.yaml").write_text(
        json.dumps({"data": DATA, "model": {"name": ["./a", "org/b"]}, "methods": methods})
    )
    sweep = load_sweep(file)
    assert [model.name for model in sweep.models] == [str(tmp_path / "a"), "org/b", *[str(tmp_path / "c")] * 2]
    again = build_sweep(json.loads(json.dumps(sweep.resolved())))
    assert [point.settings() for point in again.points] == [point.settings() for point in sweep.points]
    assert again.spaces[1].find(sweep.points[-1].params).model.tune == {"top": 1}


@pytest.mark.parametrize(
    ("model", "rest", "message"),
    [
        ({"name": []}, {}, "model.name: the list is empty"),
        ([], {}, "model: the list is empty"),
        (["a", "b"], {}, r"write model: \{name: \[a, b\]\}"),
        ({"name": ["a", "a"]}, {}, "model: a list holds the same value twice"),
        ({"tune": ["head", "all"]}, {}, "model.name: is required"),
        ({"name": "a", "tune": ["head", "lora"]}, {}, "model.tune: must be all, head"),
        ({"name": ["a", "b"], "tnue": "head"}, {}, "model.tnue: unknown key.*tune"),
        ({"name": ["a", "b"], "dropout": {"range": [0, 0.5]}}, {}, "model.dropout: cannot be searched"),
        ({"name": "a", "max_length": list(range(8, 2000))}, {}, "1,992 models"),
        ({"name": "a"}, {"methods": {"erm": {"model": {"max_length": 1}}}}, "methods.erm.model.max_length: "),
        ({"name": "a"}, {"methods": {"erm": {"model": "b"}}}, "methods.erm.model: must be a block"),
        ({"name": "a"}, {"methods": {"erm": {"model": {"name": "b"}}}}, "model.name: has no effect"),
        ({"name": "a", "train": {"lr": -1}}, {}, "model.train.lr: "),
        ({"name": "a", "train": {"rl": 1}}, {}, "model.train.rl: unknown key"),
        ({"name": "a", "train": {"lr": {"range": [1, 2]}}}, {}, "model.train.lr: .* cannot be searched"),
        ({"name": "a", "train": {"lr": 1}}, {"train": {"lr": [2, 3]}}, "train.lr is an axis for every model"),
        ({"name": "a", "train": {"lr": 1}}, {"train": {"lr": 2}}, "^train.lr: has no effect"),
        ({"name": "a", "train": {"lr": 1}}, {"methods": {"erm": {"train": {"lr": 2}}}}, "model.train.lr: has no eff"),
    ],
)
def test_a_fault_is_named_with_its_key(model, rest, message):
    with pytest.raises(InputError, match=message):
        sweep_of(model, **rest)
