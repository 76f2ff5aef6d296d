"""A training's forward passes, divided among its workers."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

from trainers.data.tokens import Tokens
from trainers.training.batch import Pass
from trainers.training.distributed import ProcessGroup
from trainers.training.inference import model_inputs


class _InParts(nn.Module):
    """Gradient accumulation for losses that need the whole batch's logits at once.

    Each part but the last drops its activations, and computes them again when its turn comes in the backward pass.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, parts: list[dict[str, Tensor]]) -> list[Tensor]:
        if len(parts) == 1:
            return list(self.network(parts[0]))
        outputs = [checkpoint(self.network, part, use_reentrant=False) for part in parts[:-1]]
        return [torch.cat(each) for each in zip(*outputs, self.network(parts[-1]), strict=True)]


class Forward:
    """Runs a forward pass: each worker computes its share of the rows, and all get the whole result."""

    def __init__(self, networks: Sequence[nn.Module], tokens: Tokens, process_group: ProcessGroup, bf16: bool) -> None:
        self._tokens, self._process_group, self._bf16 = tokens, process_group, bf16
        # Broadcasting buffers would overwrite what an earlier pass of the same step has kept for its backward.
        self._replicas = [
            DistributedDataParallel(each, find_unused_parameters=True, broadcast_buffers=False)
            if process_group.size > 1
            else each
            for each in map(_InParts, networks)
        ]

    def __call__(self, request: Pass) -> tuple[Tensor, Tensor]:
        """Logits and embeddings of all the rows, on every worker."""
        process_group, total = self._process_group, len(request.rows)
        mine = np.arange(process_group.rank, total, process_group.size)
        computed = mine if len(mine) else np.zeros(1, int)  # a worker with no row must still join the exchange
        parts = [
            self._inputs(request, part) for part in np.array_split(computed, min(process_group.parts, len(computed)))
        ]
        with process_group.autocast(self._bf16):
            outputs = self._replicas[request.twin](parts)
        logits, embeddings = (process_group.assemble(output.float()[: len(mine)], total) for output in outputs)
        return logits, embeddings

    def _inputs(self, request: Pass, places: np.ndarray) -> dict[str, Tensor]:
        rows, device = request.rows[places], self._process_group.device
        if request.partners is None or request.shares is None:
            return model_inputs(self._tokens, rows, device)
        partners, shares = request.partners[places], request.shares[places]
        heavier, lighter = np.where(shares >= 0.5, [rows, partners], [partners, rows])
        arrays = self._tokens.batch(np.concatenate([heavier, lighter]))
        both = {name: torch.as_tensor(array, device=device) for name, array in arrays.items()}
        inputs = {name: tensor[: len(rows)] for name, tensor in both.items()}  # token types are the heavier row's
        if "states" in both:
            inputs["mix_states"] = both["states"][len(rows) :]
        return inputs | {
            "mix_ids": both["input_ids"][len(rows) :],
            "mix_mask": both["attention_mask"][len(rows) :],
            "mix_shares": torch.as_tensor(np.minimum(shares, 1 - shares), dtype=torch.float32, device=device),
        }
