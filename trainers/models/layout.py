"""Where each family of encoders keeps the modules that the packed path runs."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor, nn

COUNTS_FROM_PADDING_ID = ("roberta", "xlm-roberta", "camembert")  # their first position is the padding id + 1
FAMILIES = ("bert", "distilbert", *COUNTS_FROM_PADDING_ID)


class Output(NamedTuple):
    """The end of a layer's half: `norm(dropout(linear(values)) + residual)`."""

    linear: nn.Module
    dropout: nn.Dropout | None
    norm: nn.LayerNorm


class Layer(NamedTuple):
    """The modules of one encoder layer. A linear one may be a LoRA layer."""

    query: nn.Module
    key: nn.Linear
    value: nn.Linear
    attention_dropout: nn.Dropout
    attention_output: Output
    widen: nn.Module
    activation: Callable[[Tensor], Tensor]
    output: Output

    @property
    def linear_layers(self) -> tuple[nn.Module, ...]:
        return self.query, self.key, self.value, self.attention_output.linear, self.widen, self.output.linear


def layers_of(encoder: Any) -> list[Layer]:
    if encoder.config.model_type == "distilbert":
        return [_distilbert_layer(layer) for layer in encoder.transformer.layer]
    return [_bert_layer(layer) for layer in encoder.encoder.layer]


def _bert_layer(layer: Any) -> Layer:
    attention, middle, last = layer.attention.self, layer.attention.output, layer.output
    return Layer(
        query=attention.query,
        key=attention.key,
        value=attention.value,
        attention_dropout=attention.dropout,
        attention_output=Output(middle.dense, middle.dropout, middle.LayerNorm),
        widen=layer.intermediate.dense,
        activation=layer.intermediate.intermediate_act_fn,
        output=Output(last.dense, last.dropout, last.LayerNorm),
    )


def _distilbert_layer(layer: Any) -> Layer:
    attention, ffn = layer.attention, layer.ffn
    return Layer(
        query=attention.q_lin,
        key=attention.k_lin,
        value=attention.v_lin,
        attention_dropout=attention.dropout,
        attention_output=Output(attention.out_lin, None, layer.sa_layer_norm),
        widen=ffn.lin1,
        activation=ffn.activation,
        output=Output(ffn.lin2, ffn.dropout, layer.output_layer_norm),
    )
