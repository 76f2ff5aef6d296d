"""Linear layers on a CPU: several as one product, with any LoRA adapters merged for the pass."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

# torch gives fp32 products to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN is twice as fast there.
_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_FEW_ROWS = 128  # below this, building a oneDNN kernel takes longer than it saves


def is_plain(layer: Any) -> bool:
    """Whether `linear` can compute the layer: torch's own, or that with one peft LoRA adapter and no extras."""
    if type(layer) is nn.Linear:
        return layer.bias is not None
    if not hasattr(layer, "lora_A") or len(layer.active_adapters) != 1:
        return False
    if layer.merged or layer.disable_adapters or layer.lora_variant:
        return False
    (name,) = layer.active_adapters
    if name not in layer.lora_A or layer.lora_B[name].bias is not None:
        return False
    return isinstance(layer.lora_dropout[name], nn.Identity) and is_plain(layer.base_layer)


def weight_of(layer: Any) -> Tensor:
    """The layer's weight, with its adapter added."""
    return layer.weight if type(layer) is nn.Linear else torch.addmm(layer.weight, *_adapter(layer))


def linear(values: Tensor, *layers: Any) -> Tensor:
    """The layers' outputs side by side, in the type of `values`, which is (tokens, width). Autocast must be off."""
    if len(values) < _FEW_ROWS and len(layers) == 1 and values.dtype == layers[0].weight.dtype:
        return layers[0](values)  # type: ignore[no-any-return]
    adapted = [type(layer) is not nn.Linear for layer in layers]
    if any(adapted) and not all(adapted):
        return torch.cat([linear(values, layer) for layer in layers], dim=1)
    weights, bias, up, down = [layer.weight for layer in layers], _stacked([layer.bias for layer in layers]), None, None
    if any(adapted):
        ups, downs = zip(*map(_adapter, layers), strict=True)
        weights = [
            torch.addmm(*each) for each in zip(weights, map(Tensor.detach, ups), map(Tensor.detach, downs), strict=True)
        ]
        up, down = torch.block_diag(*ups).to(values.dtype), _stacked(downs).to(values.dtype)
    return _Linear.apply(values, _stacked(weights), bias, up, down)  # type: ignore[no-any-return,no-untyped-call]


def _adapter(layer: Any) -> tuple[Tensor, Tensor]:
    """The two factors of what it adds to the weight: (outputs, rank) and (rank, inputs)."""
    (name,) = layer.active_adapters
    return layer.lora_B[name].weight * layer.scaling[name], layer.lora_A[name].weight


def _stacked(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(list(parts))


class _Linear(torch.autograd.Function):
    """`values @ weight.T + bias`. The weight already holds `up @ down`, so those two serve only their gradients."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, weight: Tensor, bias: Tensor, up: Any, down: Any) -> Tensor:
        weight = weight.to(values.dtype)  # autograd casts the gradients back
        ctx.save_for_backward(values, weight, up, down)
        return _product(values, weight, bias.to(values.dtype))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        values, weight, up, down = ctx.saved_tensors
        gradients: tuple[Callable[[], Tensor], ...] = (
            lambda: _product(grad, weight.T),
            lambda: _summed_over_tokens(grad, values),
            lambda: grad.sum(dim=0),
            lambda: ((values @ down.T).T @ grad).T,
            lambda: (grad @ up).T @ values,
        )
        return tuple(each() if needed else None for each, needed in zip(gradients, ctx.needs_input_grad, strict=True))


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """`left @ right.T + bias`."""
    if _ONEDNN and left.dtype in (torch.float32, torch.bfloat16) and min(left.shape) >= _FEW_ROWS:
        return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")  # type: ignore[no-any-return]
    return nn.functional.linear(left, right, bias)


def _summed_over_tokens(left: Tensor, right: Tensor) -> Tensor:
    """`left.T @ right`."""
    if left.dtype == torch.bfloat16 or len(left) < _FEW_ROWS:
        return left.T @ right
    # oneDNN copies its first factor to transpose it, so the narrower one goes first.
    return _product(left.T, right.T) if left.shape[1] <= right.shape[1] else _product(right.T, left.T).T
