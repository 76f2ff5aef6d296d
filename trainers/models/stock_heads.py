"""The classification heads of transformers, run on the one token that they read."""

from typing import Any

from torch import Tensor


def stock_logits(network: Any, first: Tensor) -> Tensor:
    """The logits of an encoder in `families.FIRST_TOKEN_HEADS`, from its last state at the first token."""
    kind, states = network.config.model_type, first[:, None]
    if kind == "bert":
        logits: Tensor = network.classifier(network.dropout(network.bert.pooler(states)))
    elif kind == "distilbert":
        logits = network.classifier(network.dropout(network.pre_classifier(first).relu()))
    elif kind.startswith("deberta"):
        logits = network.classifier(network.dropout(network.pooler(states)))
    else:
        logits = network.classifier(states)
    return logits
