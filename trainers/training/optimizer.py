"""Gradient clipping and the update of the weights.

Most of a small model's weights are word embeddings, and a training set uses few of them. Without weight decay the
others never change, so on a CPU only the used rows are updated. The result is the same, bit for bit.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from trainers.data.tokens import Tokens

if TYPE_CHECKING:  # a bare GPU machine has no pydantic
    from trainers.training.recipe import Recipe

SGD_MOMENTUM = 0.9
MOST_USED_SHARE = 0.4  # of the vocabulary. Above it, copying the rows costs about as much as it saves.


class Optimizer:
    """Steps the weights that require gradients. `word_tables` are weights that only `tokens` look up."""

    def __init__(
        self, networks: Sequence[nn.Module], recipe: "Recipe", tokens: Tokens, word_tables: Sequence[Tensor] = ()
    ) -> None:
        self._networks = [[each for each in network.parameters() if each.requires_grad] for network in networks]
        self._clip_norm = recipe.clip_norm
        tables = [each for each in word_tables if each.requires_grad and each.is_cpu and not recipe.weight_decay]
        self._used = torch.from_numpy(np.unique(np.append(tokens.ids if tables else [], tokens.pad_id))).long()
        self._rows = {  # for each table, the copy of its used rows that is stepped in its place
            table: table.detach()[self._used] for table in tables if len(self._used) <= MOST_USED_SHARE * len(table)
        }
        weights = [weight for network in self._networks for weight in network]
        # Biases and layer norms are not decayed.
        matrices, vectors = [each for each in weights if each.ndim > 1], [each for each in weights if each.ndim <= 1]
        self._order = [*matrices, *vectors]  # by which torch numbers their states
        groups = [
            {"params": self._stepped(matrices), "weight_decay": recipe.weight_decay},
            {"params": vectors, "weight_decay": 0.0},
        ]
        self._torch: torch.optim.Optimizer = (
            torch.optim.SGD(groups, lr=recipe.lr, momentum=SGD_MOMENTUM)
            if recipe.optimizer == "sgd"
            else torch.optim.AdamW(groups, lr=recipe.lr, eps=1e-8, fused=True)
        )

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Clips each network's gradients, updates the weights, and clears the gradients."""
        for table, rows in self._rows.items():
            rows.grad = None if table.grad is None else table.grad.index_select(0, self._used)
        for weights in self._networks if self._clip_norm else ():
            # Of the whole table, since a sum over fewer zeros would round differently.
            norm = nn.utils.get_total_norm([weight.grad for weight in weights if weight.grad is not None])
            nn.utils.clip_grads_with_norm_(self._stepped(weights), self._clip_norm, norm)
        for group in self._torch.param_groups:
            group["lr"] = lr
        self._torch.step()
        self._torch.zero_grad()
        for table, rows in self._rows.items():
            table.index_copy_(0, self._used, rows)
            table.grad = None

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

    def _stepped(self, weights: Sequence[Tensor]) -> list[Tensor]:
        return [self._rows.get(weight, weight) for weight in weights]

    def _converted(self, state: dict[str, Any], convert: Callable[[Tensor, Tensor], Tensor]) -> dict[str, Any]:
        """`state`, with `convert` applied to each moment of a table."""
        by_weight = dict(state["state"])
        for number, own in state["state"].items():
            if (weight := self._order[number]) in self._rows:
                by_weight[number] = {name: convert(weight, each) if each.ndim else each for name, each in own.items()}
        return state | {"state": by_weight}
