import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import InputError, load_sweep
from orchestrator.config.ranges import Range
from orchestrator.config.sweep import build_sweep
from trainers.methods import METHODS
from trainers.training.recipe import Recipe

SEARCH = "search={algorithm: optuna, trials: 4}"


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["methods.jtt.lambda_up={range: [2, 30]}"], "methods.jtt.lambda_up: a range needs a search"),
        (["train.lr={range: [1e-5, 1e-3]}"], "train.lr: a range needs a search"),
        ([SEARCH], "no setting has a range"),
        (["search.trials=5"], "search.trials: has no effect on a grid"),
        ([SEARCH, "search.prune=true"], "search.prune: is for grids"),
        ([SEARCH, "search.algorithm=bayes"], "'grid' or 'optuna'"),
        ([SEARCH, "search.trials=0"], "search.trials: should be greater than 0"),
        ([SEARCH, "search.trials=9999", "train.batch_size={range: [1, 9999]}"], "Lower search.trials"),
        ([SEARCH, "methods.jtt.lambda_up={range: [30, 2]}"], "lambda_up.range: must have its lower end first"),
        ([SEARCH, "methods.jtt.lambda_up={range: [2, 2]}"], "two different ends"),
        ([SEARCH, "methods.jtt.lambda_up={range: [2, 3, 4]}"], "the lowest and the highest value"),
        ([SEARCH, "methods.jtt.lambda_up={range: 2-30}"], "the lowest and the highest value"),
        ([SEARCH, "methods.jtt.lambda_up={range: [2, .inf]}"], "finite"),
        ([SEARCH, "methods.jtt.lambda_up={rnage: [2, 30]}"], "Did you mean 'range'"),
        ([SEARCH, "methods.jtt.lambda_up={range: [0.5, 30]}"], "lambda_up: should be greater than or equal to 1"),
        ([SEARCH, "methods.jttm.alpha={range: [0.1, 1]}"], "alpha: should be less than 1"),
        ([SEARCH, "train.weight_decay={range: [0, 1], log: true}"], "weight_decay.log: needs a range above 0"),
        ([SEARCH, "train.batch_size={range: [8, 16.5]}"], "whole number"),
        ([SEARCH, "train.optimizer={range: [1, 2]}"], "train.optimizer: should be 'adamw' or 'sgd'"),
        ([SEARCH, "model.max_length={range: [16, 64]}"], "model.max_length: cannot be searched"),
    ],
)
def test_a_mistake_is_named(overrides, cause):
    with pytest.raises(InputError) as raised:
        load_sweep("quickstart", overrides)
    assert cause in str(raised.value)


def numeric(kind):
    schema = kind.model_json_schema()["properties"]
    types = {key: {each.get("type") for each in field.get("anyOf", [field])} for key, field in schema.items()}
    return {key: "integer" in found for key, found in types.items() if found & {"number", "integer"}}


NUMERIC = [(name, key, whole) for name, kind in METHODS.items() for key, whole in numeric(kind).items()]
NUMERIC += [
    ("jtt", f"{block}.{key}", whole) for block in ("train", "identify") for key, whole in numeric(Recipe).items()
]


def test_every_numeric_setting_takes_a_range():
    assert len(NUMERIC) > 35
    for name, key, whole in NUMERIC:
        ends = [2, 4] if whole or key.endswith("lambda_up") else [0.2, 0.4]
        needed = ["methods.m.detector=paper"] * (name == "jtt_denoised" and key in ("df", "alpha"))
        if name == "debias":
            needed = {"shallow_rows": ["methods.m.bias=shallow"], "gamma": ["methods.m.loss=focal"]}.get(key, [])
        overrides = [
            SEARCH,
            "train=null",
            f"methods={{m: {{method: {name}}}}}",
            f"methods.m.{key}={{range: {ends}}}",
            *needed,
        ]
        overrides += ["data.environment=genre"] * ("environments" in METHODS[name].needs)
        (space,) = load_sweep("quickstart", overrides).spaces
        assert space.ranges == {key: Range(*ends, False, whole)}


def test_the_resolved_sweep_loads_as_the_same_search():
    sweep = load_sweep(
        "quickstart", ["search={algorithm: Optuna}", "methods.jtt.lambda_up={range: [2, 30], log: true}"]
    )
    assert build_sweep(sweep.resolved()).protocol() == sweep.protocol()
    assert load_sweep("quickstart").resolved()["search"] == {"prune": False}


def test_a_plug_ins_setting_that_is_a_block_is_no_range(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from orchestrator import Method\nclass Mine(Method):\n    name = 'mine'\n"
        "    options: dict[str, list[int]] = {}\n    def loss(self, batch): ...\n"
    )
    sweep = load_sweep("quickstart", [f"plugins={tmp_path}/mine.py", "methods={mine: {options: {range: [1, 2]}}}"])
    assert sweep.points[0].method.options == {"range": [1, 2]}


@given(st.floats(1e-8, 1e4), st.floats(1.001, 1e6), st.booleans(), st.floats(0, 1))
def test_a_rounded_value_stays_within_the_range_and_near_the_drawn_one(low, factor, log, share):
    span = Range(low, low * factor, log, False)
    drawn = low * factor**share if log else low + share * (span.high - low)
    assert span.low <= span.rounded(drawn) <= span.high
    assert abs(span.rounded(drawn) - drawn) <= 0.0051 * (min(drawn, span.high - low) if log else span.high - low)
    assert len({span.at(step / 2000) for step in range(2001)}) >= span.size
