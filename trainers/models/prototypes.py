"""DPE's ensemble of prototypes, which takes the place of a classifier's last linear layer."""

import torch
from torch import Tensor, nn


class Prototypes(nn.Module):
    """From embeddings to logits, as `methods.last_layer.Ensemble` computes them."""

    centre: Tensor  # (width,)
    spread: Tensor
    prototypes: Tensor  # (heads, classes, width), of length 1
    scales: Tensor  # (heads,)
    sharpness: Tensor

    def __init__(self, heads: int, classes: int, width: int) -> None:
        super().__init__()
        shapes = {"centre": (width,), "spread": (width,), "prototypes": (heads, classes, width), "scales": (heads,)}
        for name, shape in (*shapes.items(), ("sharpness", ())):
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, embeddings: Tensor) -> Tensor:
        # In float64, since a distance near 0 loses half of its digits.
        points = nn.functional.normalize((embeddings.double() - self.centre) / self.spread, dim=1)
        cosines = torch.einsum("rw,hcw->rhc", points, self.prototypes.double())
        scores = -self.scales[:, None] * (2 - 2 * cosines).clamp(min=0).sqrt()
        return (self.sharpness * scores.softmax(dim=2).mean(dim=1).log()).float()
