"""Freezes a Hugging Face network in part, runs it up to or from one of its layers, and gives it LoRA adapters."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from trainers.models.inputs import Inputs
from trainers.models.tune import Tune

LORA_SCALE = 2  # alpha over the rank


def apply_tuning(network: Any, tune: Tune) -> None:
    """Leaves gradients on only for the weights that `tune` trains. The head, with BERT's pooler, always trains."""
    if tune.mode == "all":
        return
    encoder = network.base_model
    head = [] if encoder is network else [part for part in network.children() if part is not encoder]
    if head and (pooler := getattr(encoder, "pooler", None)) is not None:
        head.append(pooler)
    network.requires_grad_(False)
    if tune.mode == "lora":
        _add_lora(network, tune.size)
    elif tune.mode == "top":
        if tune.size > len(layers := layer_stack(network)):
            raise ValueError(f"it has only {len(layers)} layers")
        layers[-tune.size :].requires_grad_(True)
    for part in head:
        part.requires_grad_(True)


def layer_stack(network: Any) -> nn.ModuleList:
    """The stack of transformer layers. Raises `ValueError` for a model without one, such as ALBERT."""
    count = getattr(network.config.get_text_config(), "num_hidden_layers", None)
    for module in network.base_model.modules():
        if isinstance(module, nn.ModuleList) and len(module) == count:
            return module
    raise ValueError("it has no stack of separate layers")


def _add_lora(network: Any, rank: int) -> None:
    """Every linear map within the encoder gets an adapter. GPT-2 calls its own `Conv1D`, and stores them transposed."""
    from peft import LoraConfig, inject_adapter_in_model
    from transformers.pytorch_utils import Conv1D

    inside = set(network.base_model.modules())
    maps = {
        name: module
        for name, module in network.named_modules()
        if module in inside and isinstance(module, nn.Linear | Conv1D) and "pooler" not in name
    }
    transposed = any(isinstance(module, Conv1D) for module in maps.values())
    config = LoraConfig(r=rank, lora_alpha=LORA_SCALE * rank, target_modules=list(maps), fan_in_fan_out=transposed)
    inject_adapter_in_model(config, network)


def merge_lora(network: Any) -> None:
    """Adds any adapters to the weights and removes them, which leaves a stock network."""
    if not hasattr(network, "peft_config"):
        return
    from peft.tuners.lora import LoraLayer

    for name, module in list(network.named_modules()):
        if isinstance(module, LoraLayer):
            module.merge()
            network.set_submodule(name, module.get_base_layer())
    del network.peft_config


class _Reached(Exception):
    """Ends a forward pass early."""


def input_of_layer(network: Any, inputs: Inputs, index: int) -> Tensor:
    """What the layer at `index` receives, (rows, length, width). No later layer runs."""
    seen: list[Tensor] = []

    def stop(_: nn.Module, arguments: tuple[Tensor, ...], named: dict[str, Any]) -> None:
        seen.append(arguments[0] if arguments else named["hidden_states"])
        raise _Reached

    with layer_stack(network)[index].register_forward_pre_hook(stop, with_kwargs=True), suppress(_Reached):
        network.base_model(**inputs)
    return seen[0]


class LowerLayers:
    """The layers below `count`, which a pass can skip. The network still makes its own masks and positions."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._outputs: int | None = None  # the length of the tuple that a layer returns, or 0 for a bare tensor

    @contextmanager
    def skipped(self, network: Any, states: Tensor) -> Iterator[None]:
        """Within the block they do nothing, and the next layer receives `states`."""

        def replace(_: nn.Module, arguments: tuple[Tensor, ...], named: dict[str, Any]) -> Any:
            return ((states, *arguments[1:]), named) if arguments else ((), named | {"hidden_states": states})

        layers = layer_stack(network)
        with ExitStack() as stack:
            stack.enter_context(layers[self.count].register_forward_pre_hook(replace, with_kwargs=True))
            for layer in layers[: self.count]:
                layer.forward = partial(self._stand_in, layer.forward, states)
                stack.callback(delattr, layer, "forward")
            yield

    def _stand_in(self, forward: Any, states: Tensor, *arguments: Any, **named: Any) -> Any:
        if self._outputs is None:  # one real call shows the form. It must not use up dropout's random numbers.
            with torch.no_grad(), torch.random.fork_rng([states.device] if states.is_cuda else []):
                output = forward(*arguments, **named)
            self._outputs = 0 if isinstance(output, Tensor) else len(output)
        return (states, *[None] * (self._outputs - 1)) if self._outputs else states
