"""Tries a model before any training, and refuses one that cannot be shown to read its rows rightly."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainers.data.tokens import Tokens, tokenize
from trainers.errors import InputError, first_line
from trainers.models.building import load_tokenizer, with_head
from trainers.models.classifiers import Classifier, StockClassifier
from trainers.models.families import sees_padding
from trainers.models.pretrained import Pretrained

# They begin alike and end differently, so a head that sees only the first token, or only padding, is found out.
_TEXTS = ("a good one to see", "a no no", "a bad film is not what we would like to see, 1 2 3 4", "a good film")
TOLERANCE = 1e-3  # of the outputs' size. Rounding in fp32 is about a hundred times less.


def load_checked(pretrained: Pretrained, classes: int, columns: int = 1) -> tuple[Classifier, Any]:
    """Loads the model and its tokenizer, and tries them on rows of `columns` texts. Raises `InputError`."""
    name, length = pretrained.settings.name, pretrained.settings.max_length
    if pretrained.config.get("is_encoder_decoder"):
        raise _unsupported(name, "is an encoder-decoder model")
    try:
        model = with_head(pretrained, classes, seed=0, head_rows=pretrained.head.rows).eval()
        tokenizer = load_tokenizer(pretrained)
    except Exception as error:  # each model family and file format has errors of its own
        raise InputError(f"model.name: {name} does not load: {first_line(error)}") from error
    try:
        model.freeze(pretrained.tune)
    except ValueError as error:
        raise _not_tunable(pretrained, first_line(error)) from error
    config = model.network.config
    if config.is_encoder_decoder:
        raise _unsupported(name, "is an encoder-decoder model")
    if tokenizer.pad_token_id is None:
        raise _unsupported(name, "has no token to pad with")
    # An export's tokenizer has the `max_length` of its training, which is no limit of the model's.
    limits = getattr(config, "max_position_embeddings", 0), 0 if pretrained.is_export else tokenizer.model_max_length
    if passed := [limit for limit in limits if 0 < limit < length]:
        raise InputError(f"model.max_length: {name} takes at most {min(passed)} tokens, not {length}.")

    with torch.no_grad():
        try:
            model(_batch(tokenize(tokenizer, [["a " * length]] * columns, length), 0))
        except Exception as error:
            raise InputError(
                f"model.name: {name} fails on an input of model.max_length ({length}) tokens: {first_line(error)}"
            ) from error
        try:
            fault = _fault(model, _different_rows(tokenizer, columns, length))
        except Exception as error:
            fault = f"fails on a padded batch ({first_line(error)})"
    if fault:
        raise _unsupported(name, fault)
    if pretrained.tune.stores_states and (fault := _fault_when_cut(model, _different_rows(tokenizer, columns, length))):
        raise _not_tunable(pretrained, fault)
    return model, tokenizer


def _different_rows(tokenizer: Any, columns: int, length: int) -> Tokens:
    """Known tokens stand in for unknown ones, so that the rows differ for a tokenizer without English too."""
    tokens = tokenize(tokenizer, [list(_TEXTS)] * columns, length)
    unknown = tokens.ids == tokenizer.unk_token_id
    known = np.setdiff1d(np.arange(tokenizer.vocab_size), tokenizer.all_special_ids)
    return replace(tokens, ids=np.where(unknown, np.resize(known, len(unknown)), tokens.ids))


def _fault(model: Classifier, tokens: Tokens) -> str | None:
    """What is wrong with the model's outputs for these rows in one padded batch, if anything is."""
    rows = range(len(tokens))
    logits, embeddings = model(_batch(tokens, *rows))
    if not logits.isfinite().all():
        return "gives outputs that are not numbers"
    if embeddings.ndim != 2 or not _close(model.last_layer(embeddings), logits):
        return "has a head that does not end in a linear layer"
    alone = [_batch(tokens, row) for row in rows]
    same = _close(torch.cat([model(row)[1] for row in alone]), embeddings)
    if isinstance(model, StockClassifier):
        same &= _close(torch.cat([model.network(**row).logits for row in alone]), logits)
    if not same:
        return "gives a row other outputs in a padded batch than alone"
    # Rows of one batch go through the same arithmetic, so a head that is blind to the text repeats itself exactly.
    if (embeddings == embeddings[0]).all():
        return "gives the same output for different texts"
    return None


@torch.no_grad()
def _fault_when_cut(model: Classifier, tokens: Tokens) -> str | None:
    """What is wrong with running the trained part on stored states, if anything is."""
    if model.tune.mode == "top" and sees_padding(model.network.config.to_dict()):
        return "its layers let a batch's padding reach the text"
    inputs = _batch(tokens, *range(len(tokens)))
    try:
        states = model.frozen_states(inputs)
        if states.ndim == 3:  # the store keeps none for padding
            states = states * inputs["attention_mask"][..., None]
        same = _close(model(inputs | {"states": states})[1], model(inputs)[1])
    except Exception as error:
        return f"it cannot be run in two parts ({first_line(error)})"
    return None if same else "it gives other outputs when it is run in two parts"


def _not_tunable(pretrained: Pretrained, fault: str) -> InputError:
    return InputError(
        f"model.tune: {pretrained.tune} does not work with {pretrained.settings.name}, as {fault}. Choose another."
    )


def _batch(tokens: Tokens, *rows: int) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in tokens.batch(np.array(rows)).items()}


def _close(ours: Tensor, expected: Tensor) -> bool:
    return bool((ours - expected).abs().max() <= TOLERANCE * expected.abs().max() + 1e-6)


def _unsupported(name: str, fault: str) -> InputError:
    return InputError(
        f"model.name: {name} {fault}, so it cannot be trained here. "
        "Choose an encoder such as BERT or RoBERTa, or a decoder such as GPT-2 or Llama."
    )
