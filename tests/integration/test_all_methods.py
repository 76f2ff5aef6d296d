"""What must hold for every method.

Starting Ray Train takes half a minute for each training. So these sweeps' stages run in this process, or as DDP on
two lasting Ray actors; test_ddp.py covers the launch.
"""

import dataclasses
import random

import numpy as np
import pytest
import torch

from orchestrator import load_sweep, plan_sweep
from orchestrator.execution.engine import Execution
from orchestrator.execution.progress import Progress
from orchestrator.stages.infer import Infer
from orchestrator.stages.train import Predicts
from trainers.methods import METHODS
from trainers.training.distributed import ProcessGroup

# Batches of 8 leave the last with one row, and so one of two workers without any.
TRAIN = [
    (f"{'good' if i % 3 else 'bad'} film {'so ' * (i % 4)}{i}", "ab"[i % 3 > 0], "xy"[i % 7 < 2], i % 2)
    for i in range(33)
]
HEADER = ("text", "label", "segment", "genre")
# Settings under which every part of a method has work to do in ten steps.
BASE = {
    "jttm": {"rule": "paper", "df": 3, "alpha": 0.1},
    "group_dro": {"step_size": 1},
    "eiil": {"step_size": 1},
    "ssa": {"step_size": 1, "threshold": 0.5, "folds": 2},
    "q_diversity": {"step_size": 1, "minority_share": 0.5},
    "debias": {"add": "so so", "budget": 1, "calibrate": False},
    "dfr": {"c": 1, "repeats": 2},
    "self": {"rows": 6, "keep": 0.4, "steps": 20},
    "dpe": {"heads": 4, "steps": 10},
}
OTHER = {"upweight_by": "loss", "rule": "released", "mixing": False, "predictor_signal": False}
OTHER |= {"df": 0.1, "folds": 3, "threshold": 0.99, "repeats": 3, "steps": 100, "adjustment": 2, "penalty": 0.5}
OTHER |= {"alpha": 0.9, "minority_share": 0.9, "label_balance": 100, "against": "early"}
OTHER_DENOISED = {"lambda_up": 9, "drop": False, "detector": "paper", "folds": 2, "judge_epochs": 1}


@pytest.fixture(scope="module")
def run(without_ray, sweep_of, write_splits, tiny, tmp_path_factory):
    """Gives each method's test logits, and its first models'. Runs with the same `root` share a store."""
    folder = tmp_path_factory.mktemp("methods")

    def run(root, methods, train=TRAIN, launch=None, tune="all"):
        write_splits(folder / "data", train, TRAIN[:24], TRAIN[24:], header=HEADER)
        sweep_of(
            folder,
            data={"groups": {"columns": "segment"}, "environment": "genre"},
            model=tiny.settings.model_dump() | {"tune": tune},
            train={"optimizer": "sgd", "lr": 0.01, "clip_norm": 1, "batch_size": 8, "precision": "fp32"},
            identify={"epochs": 0.4},
            methods={"predict_interpolate": {}} | methods,
        )
        plan = plan_sweep(load_sweep(folder / "study.yaml"), folder / root)
        with without_ray(launch):
            causes = {}
            trials = Execution(plan, None, Progress("accuracy", False), causes.__setitem__).run()
        assert causes == dict.fromkeys(trials)
        logits = {}
        for trial in trials:
            lineage, label = plan.graph.lineage(trial), trial.point.label
            logits[label] = plan.store.read_array(lineage.first(Predicts).id, "logits-test")
            logits[label, "first"] = [plan.store.read_array(stage.id, "logits") for stage in lineage.all(Infer)]
        return logits

    return run


EVERY = {name: BASE.get(name, {}) for name in METHODS if name != "untouched"}  # which test_untouched.py covers


@pytest.fixture(scope="module")
def alone(run):
    return run("alone", EVERY)


@pytest.fixture(scope="module")
def pair(cluster, tmp_path_factory):
    import ray

    @ray.remote(num_cpus=0)
    class Worker:
        def __init__(self, rank, file):
            torch.set_num_threads(1)
            torch.distributed.init_process_group("gloo", f"file://{file}", rank=rank, world_size=2)

        def call(self, function):
            return function(ProcessGroup.current(torch.device("cpu")))

    file = tmp_path_factory.mktemp("pair") / "meeting"
    workers = [Worker.remote(rank, file) for rank in range(2)]
    return lambda function: ray.get([worker.call.remote(function) for worker in workers], timeout=300)


@pytest.fixture(scope="module")
def on_two_workers(pair):
    return lambda stage, context: pair(lambda group: stage.run(dataclasses.replace(context, device=group.device)))


@pytest.fixture(scope="module")
def together(run, on_two_workers):
    return run("together", EVERY, launch=on_two_workers)


@pytest.fixture(scope="module")
def scrambled(run):
    segments = random.Random(0).sample([row[2] for row in TRAIN], len(TRAIN))
    return run("scrambled", EVERY, [(*row[:2], segment, row[3]) for row, segment in zip(TRAIN, segments, strict=True)])


@pytest.mark.parametrize("name", EVERY)
def test_two_workers_equal_one(alone, together, name):
    np.testing.assert_allclose(together[name], alone[name], atol=5e-3 if name in ("dfr", "dpe") else 2e-5)
    assert name == "erm" or np.abs(alone[name][-1] - alone["erm"][-1]).max() > 1e-4


@pytest.mark.parametrize("tune", ["head", {"top": 1}, {"lora": 2}], ids=["head", "top", "lora"])
def test_two_workers_equal_one_where_a_part_of_the_model_trains(run, on_two_workers, tune):
    methods = {name: EVERY[name] for name in ("lff", "q_diversity")}  # two networks, and mixup
    one, two = run("alone", methods, tune=tune), run("together", methods, launch=on_two_workers, tune=tune)
    for name in (*methods, "predict_interpolate"):
        np.testing.assert_allclose(two[name], one[name], atol=2e-5)
    assert np.abs(one["lff"][-1] - one["q_diversity"][-1]).max() > 1e-4


def test_two_workers_train_the_twins_of_xrm_as_one_does(run, on_two_workers):
    twins = []

    def keeping(launch):
        def train(stage, context):
            launch(stage, context)
            if stage.step == "twins":
                twins.append(context.store.read_array(stage.id, "logits"))

        return train

    run("alone", {"rwg": {"groups": "xrm"}}, launch=keeping(lambda stage, context: stage.run(context)))
    run("together", {"rwg": {"groups": "xrm"}}, launch=keeping(on_two_workers))
    one, two = twins
    np.testing.assert_allclose(two, one, atol=2e-5)
    assert np.abs(one[0] - one[1]).max() > 1e-4


@pytest.mark.parametrize("name", EVERY)
def test_scrambled_training_groups_change_only_the_methods_that_claim_them(alone, scrambled, name):
    assert np.array_equal(scrambled[name], alone[name]) == (name not in ("group_dro", "rwg", "subg"))


# These rows are too few to have a shortcut, so test_debias_in_a_run.py has the settings of `debias`.
@pytest.mark.parametrize(
    "name", [name for name, kind in METHODS.items() if kind.model_fields.keys() - {"groups"} and name != "debias"]
)
def test_every_setting_changes_the_result(run, name):
    settings = METHODS[name](**EVERY[name]).effective_settings()
    other = OTHER | (OTHER_DENOISED if name == "jtt_denoised" else {})
    variants = {
        key: {"method": name, **EVERY[name], key: other.get(key) if key in other else value / 2}
        for key, value in settings.items()
        if key not in ("groups", "start")  # these rows are too few to find any in, and this model has no head
    }
    # SSA accepts no pseudo-label until it has guessed its smallest group.
    recipe = {"identify": {"epochs": 3, "lr": 0.1}} if name == "ssa" else {}
    changed = run("alone", {key: block | recipe for key, block in (variants | {name: EVERY[name]}).items()})
    for key in variants:
        ours, usual = ((key, "first"), (name, "first")) if key in (METHODS[name].first_settings or ()) else (key, name)
        assert not np.array_equal(np.concatenate(changed[ours]), np.concatenate(changed[usual])), key


def test_on_a_95_to_5_split_two_workers_each_draw_balanced_groups_and_keep_the_same_group_weights(tiny, pair):
    groups = (np.arange(400) < 20) * 1

    def work(process_group):
        from trainers.data.tokens import Tokens, tokenize
        from trainers.methods.base import Evidence
        from trainers.models.building import build_classifier, load_tokenizer
        from trainers.training.loop import TrainingTask, train
        from trainers.training.recipe import Recipe

        seen, batches, method = [], [], METHODS["group_dro"](step_size=0.5)

        class Watched(Tokens):
            def batch(self, rows):
                seen.extend(rows)
                return super().batch(rows)

        def loss(batch):
            batches.append(batch)
            return method.loss(batch)

        tokens = Watched(*dataclasses.astuple(tokenize(load_tokenizer(tiny), [[str(i) for i in range(400)]], 8)))
        objective = method.weigh(Evidence(groups, groups=groups)).objective
        task = TrainingTask(
            tokens=tokens, labels=groups, objective=objective, recipe=Recipe(epochs=1), seed=0, loss=loss
        )
        list(train(build_classifier(tiny, 2, 0), task, process_group))
        return groups[seen].mean(), batches[-1].state["log_q"].exp().tolist()

    (share, q), (other_share, other_q) = pair(work)
    assert [share, other_share] == pytest.approx([0.5, 0.5], abs=0.1)
    assert q == other_q != pytest.approx([0.5, 0.5], abs=0.001)
