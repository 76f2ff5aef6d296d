"""Gradient clipping and the update of the weights.

Most of a small model's weights are word embeddings, of which a batch uses few, and a training set not many. On a CPU,
a table's gradient is therefore kept from step to step, and only the batch's rows of it are written, clipped and
cleared. Without weight decay the rows that no text uses never change, so only the others are updated.
"""

import weakref
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from trainers.data.tokens import Tokens

if TYPE_CHECKING:  # a bare GPU machine has no pydantic
    from trainers.training.recipe import Recipe

SGD_MOMENTUM = 0.9
MOST_USED_SHARE = 0.4  # of the vocabulary. Above it, copying the rows costs about as much as it saves.
_ADAM_STATE = ("exp_avg", "exp_avg_sq", "step")


class Optimizer:
    """Steps the weights that require gradients. `word_tables` are weights that only `tokens` look up."""

    def __init__(
        self, networks: Sequence[nn.Module], recipe: "Recipe", tokens: Tokens, word_tables: Sequence[Tensor] = ()
    ) -> None:
        self._networks = [[each for each in network.parameters() if each.requires_grad] for network in networks]
        self._clip_norm = recipe.clip_norm
        tables = [each for each in word_tables if each.requires_grad and each.is_cpu]
        self._used = torch.from_numpy(np.unique(np.append(tokens.ids if tables else [], tokens.pad_id))).long()
        self._rows = {  # for each table, the copy of its used rows that is stepped in its place
            table: table.detach()[self._used]
            for table in tables
            if not recipe.weight_decay and len(self._used) <= MOST_USED_SHARE * len(table)
        }
        self._gradients = {table: torch.zeros_like(self._rows.get(table, table)) for table in tables}
        if not (torch.distributed.is_available() and torch.distributed.is_initialized()):  # DDP expects dense ones
            self._ask_for_sparse_gradients(networks)
        weights = [weight for network in self._networks for weight in network]
        # Biases and layer norms are not decayed.
        matrices, vectors = [each for each in weights if each.ndim > 1], [each for each in weights if each.ndim <= 1]
        self._order = [*matrices, *vectors]  # by which torch numbers their states
        groups = [
            {"params": self._stepped(matrices), "weight_decay": recipe.weight_decay},
            {"params": vectors, "weight_decay": 0.0},
        ]
        self._adam_on_cpu = recipe.optimizer == "adamw" and all(each.is_cpu for each in weights)
        self._torch: torch.optim.Optimizer = (
            torch.optim.SGD(groups, lr=recipe.lr, momentum=SGD_MOMENTUM)
            if recipe.optimizer == "sgd"
            else torch.optim.AdamW(groups, lr=recipe.lr, eps=1e-8, fused=True)
        )

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Clips each network's gradients, updates the weights, and clears the gradients."""
        looked_up = {table: _rows_of(table.grad) for table in self._gradients if table.grad is not None}
        for weights in self._networks if self._clip_norm else ():
            present = [each for each in weights if each.grad is not None]
            _clip([looked_up[each][1] if each in looked_up else each.grad for each in present], self._clip_norm)
        written = []
        for table, (ids, values) in looked_up.items():
            places = torch.searchsorted(self._used, ids) if table in self._rows else ids
            table.grad = None
            self._rows.get(table, table).grad = self._gradients[table].index_copy_(0, places, values)
            written.append((self._gradients[table], places))
        self._update(lr)
        for gradient, places in written:
            gradient.index_fill_(0, places, 0)
        for table, rows in self._rows.items():
            table.index_copy_(0, self._used, rows)

    def state_dict(self) -> dict[str, Any]:
        """The state as if whole tables were stepped, so that a training can resume on any device."""
        return self._converted(
            self._torch.state_dict(), lambda table, rows: torch.zeros_like(table).index_copy_(0, self._used, rows)
        )

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Call it after the networks' own weights are loaded."""
        for table, rows in self._rows.items():
            rows.copy_(table.detach()[self._used])
        self._torch.load_state_dict(self._converted(state, lambda _, whole: whole[self._used]))

    def _update(self, lr: float) -> None:
        """torch's step. For a small model on a CPU its Python takes as long as its kernel, so Adam's is called here."""
        groups, state = self._torch.param_groups, self._torch.state
        weights = [weight for group in groups for weight in group["params"]]
        for group in groups:
            group["lr"] = lr
        if self._adam_on_cpu and all(weight.grad is not None and state.get(weight) for weight in weights):
            for group in filter(itemgetter("params"), groups):
                own, (beta1, beta2) = group["params"], group["betas"]
                means, squares, steps = ([state[each][name] for each in own] for name in _ADAM_STATE)
                settings = {name: group[name] for name in ("lr", "weight_decay", "eps", "amsgrad", "maximize")}
                torch._foreach_add_(steps, torch.ones(()), alpha=1)
                gradients = [each.grad for each in own]
                torch._fused_adamw_(own, gradients, means, squares, [], steps, beta1=beta1, beta2=beta2, **settings)
        else:  # which also makes the state, at the first step
            self._torch.step()
        for weight in weights:
            weight.grad = None

    def _ask_for_sparse_gradients(self, networks: Sequence[nn.Module]) -> None:
        """Of the tables, for as long as this optimizer lives."""
        for module in (module for network in networks for module in network.modules()):
            if isinstance(module, nn.Embedding) and module.weight in self._gradients:
                weakref.finalize(self, setattr, module, "sparse", False)
                module.sparse = True

    def _stepped(self, weights: Sequence[Tensor]) -> list[Tensor]:
        return [self._rows.get(weight, weight) for weight in weights]

    def _converted(self, state: dict[str, Any], convert: Callable[[Tensor, Tensor], Tensor]) -> dict[str, Any]:
        """`state`, with `convert` applied to each moment of a table."""
        by_weight = dict(state["state"])
        for number, own in state["state"].items():
            if (weight := self._order[number]) in self._rows:
                by_weight[number] = {name: convert(weight, each) if each.ndim else each for name, each in own.items()}
        return state | {"state": by_weight}


def _rows_of(gradient: Tensor) -> tuple[Tensor, Tensor]:
    """The ids of the rows of a table's gradient that may not be 0, each once, and those rows."""
    if not gradient.is_sparse:
        ids = gradient.any(dim=1).nonzero().squeeze(1)
        return ids, gradient.index_select(0, ids)
    ids, places = gradient._indices()[0].unique(return_inverse=True)
    return ids, gradient._values().new_zeros(len(ids), gradient.shape[1]).index_add_(0, places, gradient._values())


def _clip(gradients: list[Any], most: float) -> None:
    """As `clip_grad_norm_` does, which takes only weights, and for a head spends longer on sorting them."""
    if not gradients:
        return
    norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
    scale = (most / (norm + 1e-6)).clamp(max=1)
    if not scale.is_cpu or scale != 1:  # reading it would make the step wait for a GPU
        torch._foreach_mul_(gradients, scale)
