"""Turns an exported folder into an MLflow model, which needs neither this project nor a pickle."""

import json
import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from orchestrator.tracking.server import import_mlflow
from trainers.data import normalize
from trainers.errors import TrainingError
from trainers.models.classifiers import NORM_EPS, SHORTEST_ROW
from trainers.models.exported import DESCRIPTION, HEAD, read_description
from trainers.models.families import sees_padding
from trainers.training.predictor import Predictor

mlflow = import_mlflow()

CHECKED_ROWS = 64
TOLERANCE = 0.01  # of a probability. A refitted last layer may have huge weights, which round coarsely.
_LIBRARIES = ("mlflow", "numpy", "pandas", "safetensors", "torch", "transformers")


def package(export: Path, folder: Path, texts: list[list[str]]) -> None:
    """Writes the model to `folder`, and checks on some of `texts` that it predicts as the export does."""
    about = read_description(export)
    network = about.network
    config = json.loads((export / network / "config.json").read_bytes())
    sentencepiece = () if (export / network / "tokenizer.json").exists() else ("protobuf", "sentencepiece")
    types = mlflow.types
    # A list arrives as numbered columns, which MLflow would drop unless they stood here, and first.
    inputs = [types.ColSpec("string", name, required=False) for name in (*range(len(about.text)), *about.text)]
    outputs = [types.ColSpec("string", "prediction"), *(types.ColSpec("double", f"p_{name}") for name in about.classes)]
    copy = shutil.copytree(export, folder.with_name("export"))  # MLflow keeps a folder's name
    mlflow.pyfunc.save_model(
        folder,
        python_model=str(Path(__file__).with_name("served_model.py")),
        artifacts={"export": str(copy)} | ({"normalize": normalize.__file__} if about.normalize == "fever" else {}),
        model_config={
            "description": DESCRIPTION,
            "network": network,
            "head": HEAD,
            "norm_eps": NORM_EPS,
            "shortest_row": SHORTEST_ROW if sees_padding(config) else 1,
        },
        signature=mlflow.models.ModelSignature(types.Schema(inputs), types.Schema(outputs)),
        input_example=pd.DataFrame({name: ["Some text."] for name in about.text}),
        # Given these, MLflow infers none. An index has no build such as 2.13.0+cpu.
        pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in (*_LIBRARIES, *sentencepiece)],
    )
    sample = [column[:CHECKED_ROWS] for column in texts]
    served = mlflow.pyfunc.load_model(str(folder)).predict(pd.DataFrame(zip(*sample, strict=True)))
    shutil.rmtree(folder / "__pycache__", ignore_errors=True)  # of that loading
    if (gap := np.abs(served.iloc[:, 1:].to_numpy() - Predictor(export).probabilities(sample)).max()) > TOLERANCE:
        raise TrainingError(
            f"As an MLflow model, its probabilities differ from `predict`'s by up to {gap:.2g}, "
            "so it was not registered. Export it with -o."
        )
