"""This process's place among the workers of one training."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import torch
from torch import distributed

from trainers.training.gpus import default_device

T = TypeVar("T")


@dataclass(frozen=True)
class ProcessGroup:
    """The workers of one training, as one of them sees it. By default there is only one, on the CPU."""

    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    rank: int = 0
    size: int = 1
    parts: int = 1  # gradient accumulation: this worker computes its rows of a batch in so many parts

    @classmethod
    def current(cls, device: torch.device) -> "ProcessGroup":
        """The group that `torch.distributed` has set up, or else a group of one."""
        if distributed.is_available() and distributed.is_initialized():
            return cls(device, distributed.get_rank(), distributed.get_world_size())
        return cls(device)

    @classmethod
    def alone(cls, parts: int = 1) -> "ProcessGroup":
        """A group of one, on a GPU if torch can use one, for work outside Ray."""
        return cls(default_device(), parts=parts)

    def sum(self, tensor: torch.Tensor) -> torch.Tensor:
        """Adds the workers' tensors, in place. Every worker must call it."""
        if self.size > 1:
            distributed.all_reduce(tensor)
        return tensor

    def assemble(self, mine: torch.Tensor, rows: int) -> torch.Tensor:
        """Joins the workers' rows, where worker r holds rows r, r + size, … This worker's keep their gradients."""
        if self.size == 1:
            return mine
        places = torch.arange(rows, device=mine.device)[self.rank :: self.size]
        whole = self.sum(mine.new_zeros(rows, *mine.shape[1:]).index_copy_(0, places, mine.detach()))
        return whole.index_copy(0, places, mine)

    def gather(self, value: T) -> list[T]:
        """Every worker's value, by rank. Every worker must call it."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def random_states(self) -> list[tuple[str, np.ndarray]]:
        """Each worker's state of the generator that dropout draws from. Every worker must call it."""
        state = torch.cuda.get_rng_state(self.device) if self.device.type == "cuda" else torch.get_rng_state()
        return self.gather((self.device.type, state.numpy()))

    def restore_random_states(self, states: list[tuple[str, np.ndarray]]) -> None:
        """Restores what `random_states` gave. A worker that the states have no match for keeps its own."""
        if self.rank >= len(states) or states[self.rank][0] != self.device.type:
            return
        state = torch.from_numpy(states[self.rank][1])
        if self.device.type == "cuda":
            torch.cuda.set_rng_state(state, self.device)
        else:
            torch.set_rng_state(state)

    def uses_bf16(self, precision: str) -> bool:
        """Whether a recipe's `precision` means bf16 on this device."""
        if precision != "auto":
            return precision == "bf16"
        # Emulated bf16 is slower than fp32.
        if self.device.type == "cuda":
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
        return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())

    def autocast(self, bf16: bool) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, dtype=torch.bfloat16, enabled=bf16)
