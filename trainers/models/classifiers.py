"""Text classifiers: a Hugging Face model under its stock classification head, JTT-m's, or a linear one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from trainers.models.families import FIRST_TOKEN_HEADS, pads_left, reads_last_token, sees_padding
from trainers.models.inputs import Inputs, ends_aligned, mixed, pooled
from trainers.models.layout import FAMILIES
from trainers.models.packed import first_token, mean_token, packs, states_before
from trainers.models.pooling import Pooling
from trainers.models.prototypes import Prototypes
from trainers.models.stock_heads import stock_logits
from trainers.models.tune import Tune
from trainers.models.tuning import LowerLayers, apply_tuning, input_of_layer, layer_stack

INIT_STD = 0.02
NORM_EPS = 1e-12
SHORTEST_ROW = 5  # tokens, below which a model that pools neighbours fails without padding

# The report of transformers on every load says only that the head is new.
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class Classifier(nn.Module, ABC):
    """What training and inference need of a model. All that a training changes is in its `trained_state()`."""

    def __init__(self, network: Any, head: str, pooling: Pooling | None = None) -> None:
        super().__init__()
        self.network, config = network, network.config.to_dict()  # the Hugging Face model
        self.pooling, self.tune = pooling, Tune()  # without a pooling, the head reads the token that it was made for
        self.reads_last_token = pooling == "last" if pooling else reads_last_token(config, head)
        self._pads_left, self._sees_padding = pads_left(config, head), sees_padding(config)
        self._lower = LowerLayers(0)
        self.ensemble: Prototypes | None = None  # gives the logits in place of `last_layer`

    def use_prototypes(self, heads: int, classes: int) -> None:
        """Makes room for DPE's ensemble, whose numbers are then to be loaded."""
        self.ensemble = Prototypes(heads, classes, self.last_layer.in_features)

    def freeze(self, tune: Tune) -> None:
        """Leaves only the weights that `tune` names to be trained."""
        apply_tuning(self.network, tune)
        self.tune = tune
        if tune.mode == "top":
            self._lower = LowerLayers(len(layer_stack(self.network)) - tune.size)

    def trained_state(self) -> dict[str, Tensor]:
        if self.tune.mode == "all":
            return dict(self.state_dict())
        return {name: weight.detach() for name, weight in self.named_parameters() if weight.requires_grad}

    def load_trained(self, state: Mapping[str, Tensor]) -> None:
        """Loads what `trained_state` gave. Raises `RuntimeError` if it is another model's."""
        if differing := state.keys() ^ self.trained_state().keys():
            raise RuntimeError(f"the weights do not fit the model, at {min(differing)!r}")
        self.load_state_dict(state, strict=False)

    @property
    @abstractmethod
    def last_layer(self) -> nn.Linear:
        """The linear layer that gives the logits."""

    @property
    def padding_side(self) -> str:
        """Where a tokenizer must pad for `network` alone to give these logits."""
        return "left" if self._pads_left else "right"

    def forward(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """Logits and embeddings of a batch that is padded at its ends.

        The embeddings are the input of `last_layer`, without gradients. If the inputs have "states", from
        `frozen_states`, the frozen layers are not run.
        """
        if self.tune.mode == "head" and "states" in inputs:
            logits, embeddings = self._head(self._mixed(inputs)["states"])
        elif self._sees_padding and not self.training:
            logits, embeddings = self._without_padding(self._outputs, inputs)
        else:
            if self._pads_left or (self.reads_last_token and "mix_ids" in inputs):
                inputs = ends_aligned(inputs, self._pads_left)
            logits, embeddings = self._outputs(inputs)
        return self.ensemble(embeddings) if self.ensemble else logits, embeddings.detach()

    def frozen_states(self, inputs: Inputs) -> Tensor:
        """What the trained part receives: (rows, width) under `tune: head`, and (rows, length, width) under `top`."""
        encoder, count = self.network.base_model, self._lower.count
        if self.tune.mode == "top":
            run = states_before if packs(encoder, inputs) else input_of_layer
            return run(encoder, inputs, count)
        if self._sees_padding:
            return self._without_padding(lambda rows: (self._summary(rows),), inputs)[0]
        return self._summary(inputs)

    def word_tables(self) -> list[Tensor]:
        """The weights of which a batch is known to use only its own tokens' rows."""
        return [self.network.get_input_embeddings().weight] if self.network.config.model_type in FAMILIES else []

    @abstractmethod
    def _head(self, summary: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and embeddings, from one vector for each row."""

    def _outputs(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        return self._head(self._summary(inputs))

    def _summary(self, inputs: Inputs) -> Tensor:
        """The vector that the head reads: (rows, width)."""
        encoder, given = self.network.base_model, self._mixed(inputs)
        pooling = self.pooling or ("last" if self.reads_last_token else "first")
        if pooling in ("first", "mean") and packs(encoder, given):
            start = self._lower.count if "states" in given else 0
            return (first_token if pooling == "first" else mean_token)(encoder, given, start)
        with self._from_states(given) as stock:
            return pooled(encoder(**stock).last_hidden_state, self._read_tokens(inputs, given), pooling)

    def _read_tokens(self, inputs: Inputs, given: Inputs) -> Tensor:
        return given["attention_mask"]

    def _mixed(self, inputs: Inputs) -> Inputs:
        return mixed(inputs, self.network.get_input_embeddings()) if "mix_ids" in inputs else inputs

    @contextmanager
    def _from_states(self, inputs: Inputs) -> Iterator[Inputs]:
        """Gives the inputs that the stock network takes. Within the block, it starts from "states" if there are any."""
        with self._lower.skipped(self.network, inputs["states"]) if "states" in inputs else nullcontext():
            yield {name: tensor for name, tensor in inputs.items() if name != "states"}

    def _without_padding(self, run_on: Callable[[Inputs], tuple[Tensor, ...]], inputs: Inputs) -> list[Tensor]:
        """Runs neighbours of equal length together, so that no row's outputs depend on the others."""
        lengths = inputs["attention_mask"].sum(dim=1).clamp(min=SHORTEST_ROW)
        lengths, counts = lengths.unique_consecutive(return_counts=True)
        runs = zip(lengths.tolist(), *(tensor.split(counts.tolist()) for tensor in inputs.values()), strict=True)
        outputs = [
            run_on({name: tensor[:, :length].contiguous() for name, tensor in zip(inputs, run, strict=True)})
            for length, *run in runs
        ]
        return [torch.cat(parts) for parts in zip(*outputs, strict=True)]


class StockClassifier(Classifier):
    """A model with the classification head that transformers gives it."""

    def __init__(self, network: Any) -> None:
        super().__init__(network, "stock")

    @property
    def last_layer(self) -> nn.Linear:
        # XLM-R lists its head before its encoder.
        head = [part for part in self.network.children() if part is not self.network.base_model]
        return [module for part in head for module in part.modules() if isinstance(module, nn.Linear)][-1]

    def _head(self, summary: Tensor) -> tuple[Tensor, Tensor]:
        if self.network.config.model_type not in FIRST_TOKEN_HEADS:  # a decoder's is one layer
            return self.last_layer(summary), summary
        with self._watching_last_layer() as seen:
            return stock_logits(self.network, summary), seen[-1]

    def _outputs(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        if packs(self.network.base_model, inputs):
            return super()._outputs(inputs)
        with self._watching_last_layer() as seen, self._from_states(given := self._mixed(inputs)) as stock:
            logits = self.network(**stock).logits
        if seen[-1].ndim == 2:
            return logits, seen[-1]
        if not self.reads_last_token:  # EuroBERT averages its tokens' scores
            return logits, pooled(seen[-1], inputs["attention_mask"], "mean")
        embeddings = pooled(seen[-1], self._read_tokens(inputs, given), "last")
        return self.last_layer(embeddings), embeddings

    def _read_tokens(self, inputs: Inputs, given: Inputs) -> Tensor:
        # A decoder scores every token, and keeps the last that is not its padding token. It cannot find that one
        # in a mixture, and does not look at the mask.
        padding = self.network.config.get_text_config().pad_token_id
        return torch.as_tensor(inputs["attention_mask"] * (inputs["input_ids"] != padding))

    @contextmanager
    def _watching_last_layer(self) -> Iterator[list[Tensor]]:
        """Gives a list that receives its inputs."""
        seen: list[Tensor] = []
        with self.last_layer.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0])):
            yield seen


class PaperClassifier(Classifier):
    """A model with JTT-m's head: a ReLU layer on the first token, or a decoder's last, and then the output layer."""

    def __init__(self, network: Any, classes: int, dropout: float, pooling: Pooling | None = None) -> None:
        super().__init__(network, "paper", pooling)
        width = _width(network)
        self.dropout = nn.Dropout(dropout)
        self.hidden = nn.Linear(width, width)
        self.output = nn.Linear(width, classes)
        for layer in (self.hidden, self.output):
            draw(layer)

    @property
    def last_layer(self) -> nn.Linear:
        return self.output

    def _head(self, summary: Tensor) -> tuple[Tensor, Tensor]:
        embeddings = self.hidden(self.dropout(summary)).relu()
        return self.output(self.dropout(embeddings)), embeddings


class PooledClassifier(Classifier):
    """A model with one linear layer on its pooled states.

    They are scaled to a root mean square of 1, so that one learning rate suits every model.
    """

    def __init__(self, network: Any, classes: int, dropout: float, pooling: Pooling) -> None:
        super().__init__(network, "pooled", pooling)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(_width(network), classes)
        draw(self.output)

    @property
    def last_layer(self) -> nn.Linear:
        return self.output

    def _head(self, summary: Tensor) -> tuple[Tensor, Tensor]:
        embeddings = nn.functional.rms_norm(summary.float(), summary.shape[1:], eps=NORM_EPS)
        return self.output(self.dropout(embeddings)), embeddings


def draw(layer: nn.Linear) -> None:
    """Gives a layer new weights, as BERT draws them."""
    nn.init.normal_(layer.weight, std=INIT_STD)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)


def _width(network: Any) -> int:
    config = network.config.get_text_config()
    return int(getattr(config, "word_embed_proj_dim", config.hidden_size))  # OPT narrows its last states
