"""Expands `model` blocks into the models of a grid. Every list is an axis, and so is a list of blocks."""

import itertools
import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from orchestrator.config.validation import validated
from trainers.errors import InputError
from trainers.models.pretrained import ModelSettings
from trainers.models.tune import Tune
from trainers.training.recipe import Recipe

MAX_MODELS = 1000

_Values = dict[str, tuple[Any, str]]  # by key, as in `name` or `train.lr`: a value, and the block that holds it


class ModelChoice(NamedTuple):
    """One value of the model axis."""

    settings: ModelSettings
    train: dict[str, tuple[Any, str]]  # its own changes to the recipe: each value, and the block that holds it

    def described(self) -> dict[str, Any]:
        """What tells it from another, by dotted key."""
        return dotted(self.settings) | {f"train.{key}": value for key, (value, _) in self.train.items()}


def model_key(settings: ModelSettings) -> str:
    return settings.model_dump_json()


def dotted(settings: ModelSettings) -> dict[str, Any]:
    """A model's settings as a table shows them."""
    values = settings.model_dump() | {"tune": str(Tune.read(settings.tune))}
    return {f"model.{key}": str(value) if isinstance(value, dict) else value for key, value in values.items()}


def is_one_model(written: Any) -> bool:
    """Whether `ModelSettings` can read it as it stands."""
    if isinstance(written, Mapping):
        return "train" not in written and not any(isinstance(value, list) for value in written.values())
    return not isinstance(written, list)


def written_keys(written: Any) -> list[str]:
    """The keys that any of its blocks sets."""
    return list(dict.fromkeys(key for values in _expanded(written, "model") for key in values))


def model_choices(shared: Any, own: Any, where: str, fixed: Collection[str]) -> list[ModelChoice]:
    """A method's models. Its `own` block, at `where`, lies over the sweep's. None changes the `fixed` recipe keys."""
    outer, inner = _expanded(shared, "model"), _expanded(own, where)
    _check_count(len(outer) * len(inner), where)
    choices: dict[str, ModelChoice] = {}
    for values in (one | other for one in outer for other in inner):
        model = {key: value for key, (value, _) in values.items() if not key.startswith("train.")}
        train = {key.removeprefix("train."): value for key, value in values.items() if key not in model}
        settings = validated(ModelSettings, model, {"name": "model"} | {key: values[key][1] for key in model})
        choice = ModelChoice(settings, {key: train[key] for key in sorted(train) if key not in fixed})
        choices.setdefault(repr(choice.described()), choice)  # an override may leave two alike
    return list(choices.values())


def _expanded(written: Any, where: str) -> list[_Values]:
    """Every combination of the values in a block, or in each of a list of blocks."""
    if written is None:
        return [{}]
    found: list[_Values] = []
    for block in _listed(written, where):
        axes = _axes(block, where)
        if axes.pop("train", None):
            axes |= {f"train.{key}": axis for key, axis in _recipe_axes(block["train"], f"{where}.train").items()}
        _check_count(len(found) + math.prod(map(len, axes.values())), where)
        found += [dict(zip(axes, each, strict=True)) for each in itertools.product(*axes.values())]
    if len({repr(sorted(values.items())) for values in found}) < len(found):
        raise InputError(f"{where}: a list holds the same value twice.")
    return found


def _axes(block: Any, where: str) -> dict[str, list[tuple[Any, str]]]:
    if not isinstance(block, Mapping):
        advice = " For several models, write model: {name: [a, b]}." * (isinstance(block, str) and where == "model")
        raise InputError(f"{where}: must be a block of keys and values, not {block!r:.80}.{advice}")
    if dotted_key := next((key for key in block if "." in str(key)), None):
        raise InputError(f"{where}.{dotted_key}: unknown key. Write it as a block within a block.")
    given = {str(key): value for key, value in block.items() if value is not None}
    return {key: [(each, where) for each in _listed(value, f"{where}.{key}")] for key, value in given.items()}


def _recipe_axes(block: Any, where: str) -> dict[str, list[tuple[Any, str]]]:
    axes = _axes(block, where)
    for key, values in axes.items():
        if any(isinstance(value, Mapping) and "range" in value for value, _ in values):
            raise InputError(f"{where}.{key}: a model's own recipe cannot be searched. List the values.")
        validated(Recipe, {key: None}, where)  # a misspelt key is named as such
    return axes


def _listed(value: Any, where: str) -> list[Any]:
    if value == []:
        raise InputError(f"{where}: the list is empty.")
    return value if isinstance(value, list) else [value]


def _check_count(count: int, where: str) -> None:
    if count > MAX_MODELS:
        raise InputError(f"{where}: its lists give {count:,} models, and the limit is {MAX_MODELS:,}. Shorten one.")
