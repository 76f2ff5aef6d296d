"""Predictions for new text from a trained model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from trainers.data.normalize import normalize_fever
from trainers.data.tokens import Tokens, tokenize
from trainers.errors import InputError, first_line
from trainers.models.building import exported_classifier
from trainers.models.classifiers import Classifier
from trainers.models.exported import HEAD, Description, Export, read_description
from trainers.training.distributed import ProcessGroup
from trainers.training.inference import BATCH_TOKENS, length_batches, model_inputs

CHUNK_ROWS = 16_384  # are tokenised, and sorted by length, at a time
_OWN_FILES: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}


class Scorer:
    """A model that classifies text, in fp32, and on a GPU if there is one."""

    def __init__(self, model: Classifier, tokenizer: Any, description: Description) -> None:
        self.description = description
        self.cut = 0  # how many of the rows so far were longer than the model reads
        self._device = ProcessGroup.alone().device
        self._model, self._tokenizer = model.to(self._device).eval(), tokenizer

    def probabilities(self, texts: list[list[str]], normalized: bool = False) -> np.ndarray:
        """Class probabilities, (rows, classes), for `texts`, which holds one column or a pair."""
        return np.asarray(softmax(self.logits(texts, normalized), axis=1))

    @torch.no_grad()
    def logits(
        self, texts: list[list[str]], normalized: bool = False, progress: Callable[[float], None] = lambda share: None
    ) -> np.ndarray:
        """The model's outputs, (rows, outputs). `progress` gets the share of the work that is done."""
        parts, total = [], len(texts[0])
        for start in range(0, total, CHUNK_ROWS):
            tokens = self._tokens([column[start : start + CHUNK_ROWS] for column in texts], normalized)
            batches, outputs, done = list(length_batches(tokens.lengths, BATCH_TOKENS[self._device.type])), [], 0.0
            work = (tokens.lengths + 1) / (tokens.lengths + 1).sum() * len(tokens)
            for rows in batches:
                outputs.append(self._batch_logits(tokens, rows))
                progress(min(1.0, (start + (done := done + work[rows].sum())) / total))
            parts.append(np.concatenate(outputs)[np.argsort(np.concatenate(batches))])
        return np.concatenate(parts)

    def _batch_logits(self, tokens: Tokens, rows: np.ndarray) -> np.ndarray:
        inputs, config = model_inputs(tokens, rows, self._device), self._model.network.config
        # BART and T5 refuse a batch whose rows differ in their number of end tokens, as one that holds "</s>" does.
        if config.is_encoder_decoder and len((inputs["input_ids"] == config.eos_token_id).sum(dim=1).unique()) > 1:
            return np.concatenate([self._batch_logits(tokens, row) for row in rows[:, None]])
        return np.asarray(self._model(inputs)[0].double().cpu().numpy())

    def _tokens(self, texts: list[list[str]], normalized: bool) -> Tokens:
        if self.description.normalize == "fever" and not normalized:
            texts = [list(map(normalize_fever, column)) for column in texts]
        tokens = tokenize(self._tokenizer, texts, most := self.description.max_length)
        if full := np.flatnonzero(tokens.lengths == most).tolist():
            longer = tokenize(self._tokenizer, [[column[row] for row in full] for column in texts], most + 1)
            self.cut += int((longer.lengths > most).sum())
        return tokens


class Predictor(Scorer):
    """The model in a folder that `export` wrote."""

    def __init__(self, folder: Path) -> None:
        about = read_description(folder)
        if about.has_head_file and not (folder / HEAD).is_file():
            raise InputError(
                f"{folder} has lost {HEAD}, which holds the model's trained head. Copy the whole folder, "
                "or export the model again."
            )
        try:
            tokenizer = AutoTokenizer.from_pretrained(folder / about.network, **_OWN_FILES)
            model = _classifier(folder, about)
        except Exception as error:  # each file format has errors of its own
            raise InputError(f"The model in {folder} does not load: {first_line(error)}") from error
        if about.head != "stock" and model.reads_last_token and not about.last_token:
            raise InputError(
                f"The model in {folder} gives every text the same class: an earlier release put its head on a "
                "decoder's first token. Run the sweep again, and export it again."
            )
        super().__init__(model, tokenizer, about)


def _classifier(folder: Path, about: Description) -> Classifier:
    loader = AutoModelForSequenceClassification if about.head == "stock" else AutoModel
    export = Export(about, (folder / HEAD).read_bytes() if about.has_head_file else None)
    return exported_classifier(loader.from_pretrained(folder / about.network, **_OWN_FILES), export)
