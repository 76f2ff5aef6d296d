"""A training's state as bytes: safetensors, with the nesting as JSON, so that reading it runs no code."""

import json
from functools import cache
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, deserialize
from safetensors.torch import load, save

_OUTLINE = "outline"
_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}


def pack(state: Any, device: torch.device) -> list[bytes | memoryview]:
    """Turns nested state into the pieces of a file. Tensors on the CPU are not copied, so write it before they change.

    Raises `TypeError` for anything but tensors, arrays, numbers, text and the built-in containers.
    """
    tensors: dict[str, torch.Tensor] = {}

    def stored(tensor: torch.Tensor) -> str:
        name = str(len(tensors))
        tensors[name] = tensor.detach().contiguous().cpu()
        return name

    def outline(value: Any) -> Any:
        if type(value) is torch.Tensor:
            return ["tensor", stored(value), value.device.type == device.type, value.is_leaf and value.requires_grad]
        if isinstance(value, np.ndarray | np.generic):
            return ["array", stored(torch.from_numpy(np.array(value))), isinstance(value, np.generic)]
        if type(value) is dict:
            return ["dict", [[outline(key), outline(each)] for key, each in value.items()]]
        if type(value) in _CONTAINERS.values():
            return [type(value).__name__, [outline(each) for each in value]]
        if value is None or isinstance(value, int | float | str):
            return value
        raise TypeError(f"a {type(value).__name__} cannot be saved")

    text = json.dumps(outline(state)).encode()
    return _pieces(tensors | {_OUTLINE: torch.frombuffer(bytearray(text), dtype=torch.uint8)})


def _pieces(tensors: dict[str, torch.Tensor]) -> list[bytes | memoryview]:
    """A safetensors file. The library's own `save` would hold two more copies of it in memory."""
    header, end = {}, 0
    tensors = dict(sorted(tensors.items(), key=lambda item: -item[1].itemsize))  # which aligns each
    for name, tensor in tensors.items():
        start, end = end, end + tensor.nbytes
        header[name] = {"dtype": _type_name(tensor.dtype), "shape": list(tensor.shape), "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    flat = (tensor.as_strided([tensor.numel()], [1]) for tensor in tensors.values() if tensor.numel())
    return [len(text).to_bytes(8, "little") + text, *(each.view(torch.uint8).numpy().data for each in flat)]


@cache
def _type_name(dtype: torch.dtype) -> str:
    ((_, described),) = deserialize(save({"one": torch.empty(1, dtype=dtype)}))  # type: ignore[no-untyped-call]
    return str(described["dtype"])


def unpack(content: bytes, device: torch.device) -> Any:
    """Reads the state that `pack` wrote.

    Tensors that were on the model's device go to `device`. Raises `ValueError` for a damaged file.
    """

    def rebuilt(node: Any) -> Any:
        match node:
            case ["tensor", name, on_device, learns]:
                return tensors.pop(name).to(device if on_device else "cpu", copy=True).requires_grad_(learns)
            case ["array", name, scalar]:
                array = tensors.pop(name).numpy().copy()
                return array[()] if scalar else array
            case ["dict", pairs]:
                return {rebuilt(key): rebuilt(each) for key, each in pairs}
            case [kind, items]:
                return _CONTAINERS[kind](map(rebuilt, items))
        return node

    try:
        tensors = load(content)
        return rebuilt(json.loads(tensors[_OUTLINE].numpy().tobytes()))
    except (SafetensorError, KeyError) as error:
        raise ValueError(f"not a whole snapshot: {error}") from error
