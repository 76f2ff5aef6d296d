"""An encoder's outputs with less arithmetic: next to none on padding, and a last layer for the first token alone.

It reads the stock model's own modules, so the weights stay a stock model's. `inputs` are a Hugging Face model's, in
rows that are padded at their ends. If they have "states", (rows, length, width), those are the input of layer
`start`, and nothing below that layer is run.
"""

import os
from typing import Any

import torch
from torch import Tensor

from trainers.models.attention import Buckets
from trainers.models.dropout import drop
from trainers.models.layout import COUNTS_FROM_PADDING_ID, FAMILIES, Layer, Output, layers_of
from trainers.models.linear import is_plain, linear, weight_of

# oneDNN builds a kernel for each matrix shape, which takes longer than a small model's product does. So shapes are
# rounded until they recur, and these many are kept. With its own limits, a long-lived worker grows by gigabytes.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "512")
os.environ.setdefault("LRU_CACHE_CAPACITY", "8")


def packs(encoder: Any, inputs: dict[str, Tensor]) -> bool:
    """Whether this module can stand in for the encoder, a Hugging Face base model: one of BERT's kin, on a CPU."""
    # Finding the real tokens would make every step wait for a GPU.
    config, on_cpu = encoder.config, inputs["attention_mask"].device.type == "cpu"
    if not on_cpu or config.model_type not in FAMILIES or getattr(config, "is_decoder", False):
        return False
    return all(is_plain(each) for layer in layers_of(encoder) for each in layer.linear_layers)


def first_token(encoder: Any, inputs: dict[str, Tensor], start: int = 0) -> Tensor:
    """The last hidden state at the first token: (rows, width)."""
    batch, layers = _Packed(encoder, inputs), layers_of(encoder)[start:]
    hidden = batch.through(layers[:-1], start)
    return batch.at_first_token(layers[-1], hidden) if layers else hidden.index_select(0, batch.firsts)


def mean_token(encoder: Any, inputs: dict[str, Tensor], start: int = 0) -> Tensor:
    """The mean of the last hidden states over each row's real tokens: (rows, width)."""
    batch = _Packed(encoder, inputs)
    hidden, rows = batch.through(layers_of(encoder)[start:], start), torch.repeat_interleave(batch.lengths)
    sums = hidden.new_zeros(len(batch.lengths), hidden.shape[1]).index_add(0, rows, hidden[: len(rows)])
    return sums / batch.lengths[:, None]


def states_before(encoder: Any, inputs: dict[str, Tensor], stop: int) -> Tensor:
    """The input of layer `stop`, where that of 0 is the embeddings' output: (rows, length, width), 0 at padding."""
    batch = _Packed(encoder, inputs)
    hidden, real = batch.through(layers_of(encoder)[:stop], 0), batch.places[: int(batch.lengths.sum())]
    rows, length = inputs["attention_mask"].shape
    return (
        hidden.new_zeros(rows * length, hidden.shape[1]).index_copy(0, real, hidden[: len(real)]).view(rows, length, -1)
    )


class _Packed:
    """A batch's real tokens, row after row, and then a few spare ones that round their number."""

    def __init__(self, encoder: Any, inputs: dict[str, Tensor]) -> None:
        self._encoder, self._inputs, mask = encoder, inputs, inputs["attention_mask"].bool()
        real = mask.flatten().nonzero().squeeze(1)
        spare = -len(real) % (1 << max(5, len(real).bit_length() - 6))  # under 32 tokens or 3%; nothing attends to them
        self.places = torch.cat([real, real.new_zeros(spare)])  # (tokens,): in the flattened batch
        self.lengths = mask.sum(dim=1)
        self.firsts = self.lengths.cumsum(0) - self.lengths
        # Products are in this type, and the residual stream stays in the weights' own, as under autocast.
        own = encoder.embeddings.LayerNorm.weight.dtype
        self._dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else own
        self._buckets = Buckets(self.lengths.numpy(), encoder.config.num_attention_heads, len(self.places), self._dtype)

    def through(self, layers: list[Layer], start: int) -> Tensor:
        """The output of `layers`, the first of which is the encoder's layer `start`: (tokens, width)."""
        if start and "states" not in self._inputs:
            raise ValueError(f"to start at layer {start}, the inputs must hold its input as 'states'")
        hidden = self._packed(self._inputs["states"]).float() if "states" in self._inputs else self._embedded()
        with torch.autocast("cpu", enabled=False):
            for layer in layers:
                projected = linear(hidden.to(self._dtype), layer.query, layer.key, layer.value)
                hidden = self._after_attention(layer, self._buckets.attend(projected, layer.attention_dropout), hidden)
        return hidden

    def at_first_token(self, layer: Layer, hidden: Tensor) -> Tensor:
        """The layer's output for each row's first token: (rows, width).

        Its linear layers are computed in fp32. For so few rows, casting a weight to bf16 takes as long as it saves.
        """
        with torch.autocast("cpu", enabled=False):
            first = hidden.index_select(0, self.firsts)
            queries = linear(first, layer.query) + 0 * layer.key.bias  # so that its gradient is 0, and not missing
            key, value = weight_of(layer.key), weight_of(layer.value)
            mixed = self._buckets.attend_from_first(
                queries, hidden, key, value, layer.value.bias, layer.attention_dropout
            )
            return self._after_attention(layer, mixed, first)

    def _after_attention(self, layer: Layer, mixed: Tensor, hidden: Tensor) -> Tensor:
        hidden = _added(layer.attention_output, mixed, hidden)
        return _added(layer.output, layer.activation(linear(hidden.to(mixed.dtype), layer.widen)), hidden)

    def _packed(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.places)

    def _embedded(self) -> Tensor:
        tables, inputs = self._encoder.embeddings, self._inputs
        if "inputs_embeds" in inputs:
            total = self._packed(inputs["inputs_embeds"])
        else:
            total = tables.word_embeddings(self._packed(inputs["input_ids"]))
        # Positions and types are few, so each pair of them is looked up once, which shortens the backward pass.
        pairs = self._positions()
        known = tables.position_embeddings(torch.arange(int(pairs.max()) + 1))
        if hasattr(tables, "token_type_embeddings"):  # DistilBERT has none
            if "token_type_ids" in inputs:
                pairs = pairs + len(known) * self._packed(inputs["token_type_ids"])
            known = (tables.token_type_embeddings.weight[:, None] + known).flatten(0, 1)
        return drop(tables.LayerNorm(total + known.index_select(0, pairs)), tables.dropout)

    def _positions(self) -> Tensor:
        config, columns = self._encoder.config, self.places % self._inputs["attention_mask"].shape[1]
        if config.model_type not in COUNTS_FROM_PADDING_ID:
            return columns
        if "inputs_embeds" in self._inputs:
            return torch.as_tensor(columns + config.pad_token_id + 1)
        counted = self._inputs["input_ids"] != config.pad_token_id  # a padding token inside a text is not
        return self._packed(counted.cumsum(dim=1) * counted + config.pad_token_id)


def _added(output: Output, values: Tensor, residual: Tensor) -> Tensor:
    return torch.as_tensor(output.norm(drop(linear(values, output.linear), output.dropout) + residual))
