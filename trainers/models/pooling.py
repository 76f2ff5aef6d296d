"""How a sentence-transformer says that it sums up a text. It needs no torch."""

import json
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Literal, cast

Pooling = Literal["mean", "max", "first", "last"]

MODULES = "modules.json"
# The pooled vector is normalised, so dividing the sum by the root of the length is the mean again.
_MODES = {"mean": "mean", "mean_sqrt_len": "mean", "max": "max", "cls": "first", "lasttoken": "last"}


def own_pooling(find: Callable[[str], Path | None]) -> Pooling | None:
    """The pooling that the model's files name, if they do. `find` gives one of its files, if it has that.

    Raises `ValueError` for one that is not built here.
    """
    modules = json.loads(listing.read_bytes()) if (listing := find(MODULES)) else []
    if (place := next((each["path"] for each in modules if each["type"].endswith(".Pooling")), None)) is None:
        return None
    if (file := find(name := f"{PurePosixPath(place).name}/config.json")) is None:
        raise ValueError(f"it lacks {name}")
    config = json.loads(file.read_bytes())
    flags = [key.removeprefix("pooling_mode_") for key, value in config.items() if value is True and "_mode_" in key]
    named = config.get("pooling_mode") or [flag.removesuffix("_tokens").removesuffix("_token") for flag in flags]
    modes = [named] if isinstance(named, str) else named
    if len(modes) != 1 or modes[0] not in _MODES:
        raise ValueError(f"it pools by {' and '.join(modes) or 'nothing'}")
    return cast(Pooling, _MODES[modes[0]])
