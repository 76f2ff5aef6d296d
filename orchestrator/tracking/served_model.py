"""A text classifier that robust-sweep exported, as an `mlflow.pyfunc` model.

This file is copied into each registered model, and runs where robust-sweep is not installed. So it imports only the
libraries in the model's requirements.txt.
"""

import json
import runpy
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext
from safetensors.torch import load_file
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

BATCH_ROWS = 32
CHUNK_ROWS = 8192  # that are tokenised at once


class TextClassifier(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        folder, self._config = Path(context.artifacts["export"]), context.model_config
        self._about = json.loads((folder / self._config["description"]).read_bytes())
        network, stock = folder / self._config["network"], self._about["head"] == "stock"
        options: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
        self._tokenizer = AutoTokenizer.from_pretrained(network, **options)
        self._network = (AutoModelForSequenceClassification if stock else AutoModel).from_pretrained(network, **options)
        self._head = {} if stock and not self._about.get("ensemble") else load_file(folder / self._config["head"])
        normalizer = context.artifacts.get("normalize")
        self._normalize = runpy.run_path(normalizer)["normalize_fever"] if normalizer else str

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """Each row's `prediction`, and its probability `p_CLASS` for each class."""
        if len(model_input) == 1 and any(isinstance(cell, list) for cell in model_input.iloc[0]):
            model_input = pd.DataFrame(model_input.iloc[0].to_dict())  # MLflow makes one row of a dict of lists
        about, texts = self._about, self._texts(model_input)
        logits = np.empty((len(model_input), len(about["classes"])))
        for start in range(0, len(logits), CHUNK_ROWS):
            self._fill(logits[start : start + CHUNK_ROWS], [column[start : start + CHUNK_ROWS] for column in texts])
        probabilities = torch.from_numpy(logits).softmax(dim=1).numpy()
        ranks = probabilities.copy()
        if about.get("threshold") is not None:  # the positive class from there up, and else the best of the others
            positive = about["classes"].index(about["positive"])
            ranks[:, positive] = np.where(probabilities[:, positive] >= about["threshold"], np.inf, -np.inf)
        columns = {f"p_{name}": probabilities[:, i] for i, name in enumerate(about["classes"])}
        predictions = np.array(about["classes"], dtype=object)[ranks.argmax(axis=1)]
        return pd.DataFrame({"prediction": predictions, **columns}, index=model_input.index)

    def _texts(self, rows: pd.DataFrame) -> list[list[str]]:
        """MLflow hands on a list as columns that are numbered from 0. A missing text is read as an empty one."""
        names = self._about["text"]
        for columns in (names, range(len(names))):
            if all(column in rows.columns for column in columns):
                return [["" if pd.isna(text) else self._normalize(text) for text in rows[each]] for each in columns]
        raise ValueError(
            f"This model reads {' and '.join(map(repr, names))}. Give a DataFrame that has "
            f"{'those columns, or a list of pairs' if names[1:] else 'that column, or a list'} of strings."
        )

    @torch.no_grad()
    def _fill(self, logits: np.ndarray, texts: list[list[str]]) -> None:
        """Rows of equal length are run together, so that it never matters how a family of models treats padding."""
        tokens = self._tokenizer(*texts, truncation="longest_first", max_length=self._about["max_length"])
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens["input_ids"]):
            by_length[len(ids)].append(row)
        for length, rows in by_length.items():
            for batch in (rows[start : start + BATCH_ROWS] for start in range(0, len(rows), BATCH_ROWS)):
                inputs = {
                    name: self._widened(name, [tokens[name][row] for row in batch])
                    for name in ("input_ids", "token_type_ids", "attention_mask")
                    if name in tokens
                }
                inputs["attention_mask"][:, 0] = 1  # a decoder reads an empty text as one padding token
                logits[batch] = self._logits(inputs, max(length, 1)).numpy()

    def _widened(self, name: str, rows: list[list[int]]) -> torch.Tensor:
        padding = self._tokenizer.pad_token_id if name == "input_ids" else 0
        return torch.tensor([row + [padding] * (self._config["shortest_row"] - len(row)) for row in rows])

    def _logits(self, inputs: dict[str, torch.Tensor], length: int) -> torch.Tensor:
        """`length` is that of every row, without its padding."""
        outputs, head = self._network(**inputs), self._head
        if self._about["head"] == "stock":  # under an ensemble, its last layer is the identity
            return self._votes(outputs.logits) if head else torch.as_tensor(outputs.logits)
        summary = self._pooled(outputs.last_hidden_state[:, :length])
        if self._about["head"] == "paper":
            embeddings = (summary @ head["hidden.weight"].T + head["hidden.bias"]).relu()
        else:
            embeddings = torch.nn.functional.rms_norm(summary, summary.shape[1:], eps=self._config["norm_eps"])
        if self._about.get("ensemble"):
            return self._votes(embeddings)
        return embeddings @ head["output.weight"].T + head["output.bias"]

    def _votes(self, embeddings: torch.Tensor) -> torch.Tensor:
        """The logits of an ensemble of prototypes."""
        head = self._head
        points = torch.nn.functional.normalize(
            (embeddings.double() - head["ensemble.centre"]) / head["ensemble.spread"]
        )
        distances = torch.cdist(points[None], head["ensemble.prototypes"].double())  # (heads, rows, classes)
        votes = (-head["ensemble.scales"][:, None, None] * distances).softmax(dim=2)
        return head["ensemble.sharpness"] * votes.mean(dim=0).log()

    def _pooled(self, states: torch.Tensor) -> torch.Tensor:
        if (pooling := self._about.get("pooling")) == "mean":
            return states.mean(dim=1)
        if pooling == "max":
            return states.amax(dim=1)
        return states[:, -1 if self._about.get("last_token") else 0]


set_model(TextClassifier())
