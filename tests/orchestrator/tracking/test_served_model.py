"""The file that a registered model runs, against `predict`, on each family that treats padding in its own way."""

import ast
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from orchestrator.tracking import packaged_model
from orchestrator.tracking.packaged_model import mlflow, package
from trainers.errors import TrainingError
from trainers.models.check import load_checked
from trainers.models.exported import Description, save_model
from trainers.training.predictor import Predictor

from ...tiny_models import give_prototypes, located, write_model

TEXTS = ["a very dull film is not what we would like", "a good film", "", "a bad film", "dull " * 30, "no"]


def exported(folder, family, head, pooling=None, ensemble=0, **about):
    model, tokenizer = load_checked(
        located(write_model(folder / "base", family), head=head, pooling=pooling), classes=3
    )
    if ensemble:
        give_prototypes(model, ensemble)
    (export := folder / "model").mkdir()
    save_model(export, model, tokenizer, Description(["a", "b", "c"], ["text"], head, 16, "none", **about))
    return export


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "head", "pooling"),
    [
        ("convbert", "stock", None),
        ("convbert", "stock", "max"),
        ("bert", "stock", "mean"),
        ("xlnet", "stock", None),
        ("gpt-2, with no pad token", "paper", None),
        ("gpt-2, with no pad token", "paper", "mean"),
        ("llama, ending in its pad token", "stock", None),
    ],
)
def test_it_gives_the_probabilities_of_predict(family, head, pooling, tmp_path):
    export = exported(tmp_path, family, head, pooling)
    package(export, tmp_path / "packaged", [TEXTS])
    served = mlflow.pyfunc.load_model(str(tmp_path / "packaged")).predict(TEXTS)
    np.testing.assert_allclose(served[["p_a", "p_b", "p_c"]], Predictor(export).probabilities([TEXTS]), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("family", "pooling"), [("gpt-2, with no pad token", None), ("bert", "mean")])
def test_it_runs_an_ensemble_of_prototypes(family, pooling, tmp_path):
    export = exported(tmp_path, family, "stock", pooling, ensemble=3)
    package(export, tmp_path / "packaged", [TEXTS])
    served = mlflow.pyfunc.load_model(str(tmp_path / "packaged")).predict(TEXTS)
    np.testing.assert_allclose(served[["p_a", "p_b", "p_c"]], Predictor(export).probabilities([TEXTS]), atol=1e-5)


def test_it_takes_each_form_of_input_and_needs_only_its_requirements(tmp_path):
    export = exported(tmp_path, "bert", "stock", positive="b", threshold=0.0)
    package(export, folder := tmp_path / "packaged", [TEXTS])
    model = mlflow.pyfunc.load_model(str(folder))
    served = model.predict(TEXTS)
    assert served["prediction"].tolist() == ["b"] * 6
    assert model.predict({"text": TEXTS}).equals(served)
    frame = pd.DataFrame({"id": range(6), "text": [text or None for text in TEXTS]}, index=list("uvwxyz"))
    assert model.predict(frame).equals(served.set_axis(frame.index))
    with pytest.raises(ValueError, match="This model reads 'text'"):
        model.predict(pd.DataFrame({"review": TEXTS}))

    nodes = list(ast.walk(ast.parse((folder / "served_model.py").read_text())))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    required = {line.partition("==")[0] for line in Path(folder, "requirements.txt").read_text().splitlines()}
    assert {module.partition(".")[0] for module in modules} - sys.stdlib_module_names == required


def test_a_model_that_predicts_otherwise_is_refused(tmp_path, monkeypatch):
    export = exported(tmp_path, "convbert", "stock")
    monkeypatch.setattr(packaged_model, "SHORTEST_ROW", 16)
    with pytest.raises(TrainingError, match="was not registered"):
        package(export, tmp_path / "packaged", [TEXTS])
