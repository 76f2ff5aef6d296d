"""The CUDA path, held to the CPU's results. These tests skip without a GPU."""

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from orchestrator import load_results, load_sweep, plan_sweep
from orchestrator.cli import main
from tests.checkpointers import AtStep
from trainers.data.tokens import tokenize
from trainers.methods import METHODS
from trainers.models.building import build_classifier, load_tokenizer
from trainers.training.distributed import ProcessGroup
from trainers.training.inference import infer, predict
from trainers.training.loop import TrainingTask, train
from trainers.training.objective import Objective
from trainers.training.recipe import Recipe

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
TEXTS = [f"{'so ' * (i % 4)}{'good' if i % 3 else 'bad'} {i}" for i in range(20)]
TRAINED = [name for name in METHODS if name != "untouched"]
WITH_A_LOSS = ["erm", *(name for name, kind in METHODS.items() if "loss" in vars(kind))]


@pytest.fixture(scope="module")
def fit(tiny):
    tokens = tokenize(load_tokenizer(tiny), [TEXTS], 32)

    def fit(name, process_group, dropout=0.0, checkpointer=None):
        """How far the training moved each weight."""
        pretrained = type(tiny)(tiny.settings.model_copy(update={"dropout": dropout}), tiny.folder, tiny.fingerprint)
        model, method = build_classifier(pretrained, 2, 0), METHODS[name]()
        before = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
        recipe = Recipe(batch_size=8, optimizer="sgd", lr=0.01, clip_norm=1, precision="fp32")
        labels, objective = np.arange(20) % 2, Objective.balanced(np.arange(20) % 3)
        task = TrainingTask(
            tokens=tokens, labels=labels, objective=objective, recipe=recipe, seed=0, loss=method.loss, twin=method.twin
        )
        list(train(model, task, process_group, checkpointer))
        return (torch.nn.utils.parameters_to_vector(model.parameters()).detach().cpu() - before).numpy()

    return fit


def gap(ours, expected):
    return np.linalg.norm(ours - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("parts", [1, 3])
@pytest.mark.parametrize("name", WITH_A_LOSS)
def test_a_gpu_takes_the_steps_of_a_cpu(fit, name, parts):
    assert gap(fit(name, ProcessGroup(CUDA, parts=parts)), fit(name, ProcessGroup(CPU))) < 2e-3


@pytest.mark.parametrize("name", WITH_A_LOSS)
def test_a_resumed_training_drops_the_same_units(fit, name):
    checkpointer = AtStep(4, CUDA)
    unbroken, resumed = (fit(name, ProcessGroup(CUDA), 0.2, checkpointer) for _ in range(2))
    assert checkpointer.content
    assert gap(resumed, unbroken) < 1e-3 < gap(fit(name, ProcessGroup(CUDA)), unbroken) / 10


def test_predictions_under_bf16_are_those_of_fp32_on_a_cpu(tiny):
    tokens, model = tokenize(load_tokenizer(tiny), [TEXTS], 32), build_classifier(tiny, 3, 0)
    exact, _ = infer(model, tokens, np.arange(20), Recipe(precision="fp32"), ProcessGroup(CPU))
    rounded, _ = infer(model, tokens, np.arange(20), Recipe(precision="bf16"), ProcessGroup(CUDA))
    assert 1e-4 < np.abs(rounded - exact).max() < 0.05
    assert (
        predict(model, tokens, Recipe(precision="bf16"), ProcessGroup(CUDA)).argmax(axis=1) == exact.argmax(axis=1)
    ).all()


def test_two_workers_on_the_gpu_take_the_steps_of_one(cluster, fit, tmp_path):
    """Through gloo, since NCCL wants a GPU for each."""
    import ray

    @ray.remote(num_cpus=0, num_gpus=0.5)
    def worker(rank):
        torch.distributed.init_process_group("gloo", f"file://{tmp_path}/meeting", rank=rank, world_size=2)
        return [fit(name, ProcessGroup.current(CUDA)) for name in WITH_A_LOSS]

    together, _ = ray.get([worker.remote(rank) for rank in range(2)], timeout=300)
    for name, moved in zip(WITH_A_LOSS, together, strict=True):
        assert gap(moved, fit(name, ProcessGroup(CUDA))) < 2e-3, name


def test_every_method_runs_on_a_share_of_the_gpu_and_the_best_is_exported(cluster, write_splits, tiny, tmp_path):
    rows = [(f"a {('good', 'bad')[i % 2]} film {i}", "ab"[i % 2], "xy"[i % 7 < 2], i % 3) for i in range(120)]
    write_splits(tmp_path / "data", rows, header=("text", "label", "segment", "genre"))
    (file := tmp_path / "study.yaml").write_text(
        "data: {source: data, text: text, groups: {columns: segment}, environment: genre, label_noise: 0.1}\n"
        f"model: {{name: {tiny.settings.name}, max_length: 32}}\n"
        "train: {lr: 1e-3, batch_size: 16}\n"
        f"methods: {{{', '.join(TRAINED)}}}\n"
        "resources: {gpus_per_worker: 0.25}\n"
    )

    def command(*arguments):
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    command("plan", file, "--out", tmp_path)
    command("run", file, "--out", tmp_path)
    plan = plan_sweep(load_sweep(file), tmp_path)
    trainings = [step.stage.id for step in plan.steps() if step.stage.kind == "train"]
    assert {plan.store.info(stage)["ran_on"]["device"] for stage in trainings} == {"cuda"}
    assert len(load_results(tmp_path / "study")["selected"]) == len(TRAINED)
    assert "reproduces 120 of the 120" in command("export", tmp_path / "study", "-o", tmp_path / "model")
    command("predict", tmp_path / "model", tmp_path / "data/test.csv", "-o", tmp_path / "predicted.csv")
    command("audit", tmp_path / "study", "--method", "erm", "-o", tmp_path / "audit.csv")
