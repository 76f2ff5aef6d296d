"""Expands a sweep file's methods into spaces of points. Every list or range is an axis."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from orchestrator.config.models import ModelChoice, dotted, model_choices, written_keys
from orchestrator.config.ranges import Range, read_range
from orchestrator.config.validation import validated
from trainers.errors import InputError, nearest
from trainers.methods.base import Method
from trainers.methods.plugins import Definition, PortableMethod
from trainers.methods.untouched import Untouched
from trainers.models.pretrained import ModelSettings
from trainers.models.tune import Tune
from trainers.settings import OneValue, Settings
from trainers.training.recipe import Recipe

MAX_TRIALS = 10_000
MODEL_AXIS = "model.*"  # one axis for all the lists in `model`. No setting can have this name.

Block = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class GridPoint:
    """A method with one value for each of its settings, from a grid or from a search."""

    label: str  # the method's key in the sweep file
    portable: PortableMethod
    method: Method
    train: Recipe
    identify: Recipe | None
    params: dict[str, Any]  # the settings in the method's own block, and the shared axes
    label_noise: float = 0.0
    model: ModelSettings | None = None  # its own, where the model is an axis

    @property
    def entry(self) -> str:
        """The line of the results that it competes for. Levels of label noise do not compete with each other."""
        return f"{self.label} label_noise={self.params['label_noise']}" if "label_noise" in self.params else self.label

    def __str__(self) -> str:
        return f"{self.label} {describe_params(self.params)}".strip()

    def settings(self) -> dict[str, Any]:
        """Every setting in force, by dotted key."""
        recipes = {"train": () if isinstance(self.method, Untouched) else self.train, "identify": self.identify or ()}
        blocks = {f"{block}.{key}": value for block, recipe in recipes.items() for key, value in recipe}
        blocks |= dotted(self.model) if self.model else {}
        every = self.method.effective_settings() | blocks | {"label_noise": self.label_noise}
        return {key: _plain(value) for key, value in every.items()}


@dataclass(frozen=True)
class Trial:
    """One point, run with one seed."""

    point: GridPoint
    seed: int
    fold: int | None = None  # under `data.folds`, counted from 1

    def __str__(self) -> str:
        return f"{self.point} seed={self.seed}" + (f" fold={self.fold}" if self.fold else "")


def describe_params(params: Block) -> str:
    return " ".join(f"{key}={value}" for key, value in params.items())


class _Axis(NamedTuple):
    where: str  # the block of the sweep file that holds it
    values: list[Any]  # of a range, its two ends
    range: Range | None = None
    shown: tuple[str, ...] = ()  # of the model axis: its keys in a point's `params`


@dataclass(frozen=True, eq=False)
class Space:
    """The points that compete for one line of the results: a method's settings, at one level of label noise."""

    label: str
    definition: Definition
    axes: dict[str, _Axis]
    label_noise: float
    several_noise_levels: bool
    search_points: int  # how many a search tries, if there is a range
    model: ModelSettings | None  # that of all its points, unless it has a model axis
    _made: dict[str, GridPoint] = field(default_factory=dict)

    @property
    def ranges(self) -> dict[str, Range]:
        return {key: axis.range for key, axis in self.axes.items() if axis.range}

    @property
    def lists(self) -> dict[str, list[Any]]:
        return {key: axis.values for key, axis in self.axes.items() if not axis.range}

    @property
    def models(self) -> list[ModelSettings]:
        return [self.model] if self.model else [choice.settings for choice in self.axes[MODEL_AXIS].values]

    @property
    def budget(self) -> int:
        """The number of points that it is given."""
        size = math.prod(axis.range.size if axis.range else len(axis.values) for axis in self.axes.values())
        return min(size, self.search_points) if self.ranges else size

    @cached_property
    def points(self) -> list[GridPoint]:
        """The grid. With a range, only enough points to check each listed value and each end."""
        if self.ranges:
            first = {key: axis.values[0] for key, axis in self.axes.items()}
            others = [first | {key: value} for key, axis in self.axes.items() for value in axis.values[1:]]
            choices = [first, *others]
        else:
            choices = [dict(zip(self.axes, each, strict=True)) for each in itertools.product(*self.lists.values())]
        points = [self.point(choice) for choice in choices]
        if len({repr(point.params) for point in points}) < len(points):
            raise InputError(f"methods.{self.label}: a list of its settings holds the same value twice.")
        return points

    def point(self, choice: Block) -> GridPoint:
        """The point with these values. The same values always give the same object."""
        choice = {key: choice[key] for key in self.axes}
        return self._made.get(repr(choice)) or self._made.setdefault(repr(choice), _point(self, choice))

    def find(self, params: Block) -> GridPoint | None:
        """The point that has these `params`, if it is in this space."""
        searched = {key: params[key] for key in self.ranges if key in params}
        listed = (dict(zip(self.lists, each, strict=True)) for each in itertools.product(*self.lists.values()))
        points = (self.point({key: span.low for key, span in self.ranges.items()} | searched | each) for each in listed)
        return next((point for point in points if point.params == params), None)


def expand_spaces(
    methods: Mapping[str, Block | None],
    available: Mapping[str, Definition],
    train: Block,
    identify: Block,
    *,
    noise: list[float],
    seeds: int,
    search_points: int,
    model: Any,
) -> list[Space]:
    """`model` is the `ModelSettings` of every point, or else the sweep's `model` as it was written."""
    blocks = {"train": train, "identify": identify, "model": model}
    grids = {label: _axes(label, dict(block or {}), available, blocks) for label, block in methods.items()}
    one_model = model if isinstance(model, ModelSettings) else None
    spaces = [
        Space(label, definition, axes, level, len(noise) > 1, search_points, one_model)
        for level in noise
        for label, (definition, axes) in grids.items()
    ]
    if (trials := seeds * sum(space.budget for space in spaces)) > MAX_TRIALS:
        advice = "Lower search.trials." if search_points else "Shorten a list."
        raise InputError(f"the grid has {trials:,} trials, and the limit is {MAX_TRIALS:,}. {advice}")

    used = {each for _, axes in grids.values() for each in _in_force(axes)}
    for where, block in (("train", train), ("identify", identify)):
        for key in _block_axes(block, where, Recipe):
            validated(Recipe, {key: None}, where)  # a misspelt key is named as such
            if (where, f"{where}.{key}") not in used:
                raise InputError(
                    f"{where}.{key}: has no effect, as no method in this sweep uses it. "
                    f"Remove it, or pass --set {where}=null."
                )
    for key in () if one_model else written_keys(model):
        replaced = all(_overrides(key, (block or {}).get("model")) for block in methods.values())
        if replaced or (key.startswith("train.") and ("model.train", key) not in used):
            raise InputError(f"model.{key}: has no effect, as no method in this sweep uses it. Remove it.")
    return spaces


def _in_force(axes: dict[str, _Axis]) -> set[tuple[str, str]]:
    """The block and the key of each setting that some point has."""
    recipes = [choice.train for choice in axes[MODEL_AXIS].values] if MODEL_AXIS in axes else [{}]
    places = {key: axis.where for key, axis in axes.items()}
    own = ({f"train.{key}": where for key, (_, where) in recipe.items()} for recipe in recipes)
    return {(where, key) for each in own for key, where in (places | each).items()}


def sets_model(label: str, block: Block | None, available: Mapping[str, Definition]) -> bool:
    """Whether a method has a `model` block. A plug-in may have a setting of that name instead."""
    if not block or block.get("model") is None:
        return False
    definition = available.get(str(block.get("method") or label).lower())
    return definition is None or "model" not in definition.kind.model_fields


def _overrides(key: str, own: Any) -> bool:
    blocks = own if isinstance(own, list) else [own]
    return all(isinstance(block, Mapping) and key in written_keys(block) for block in blocks)


def _axes(
    label: str, own: dict[str, Any], available: Mapping[str, Definition], blocks: Block
) -> tuple[Definition, dict[str, _Axis]]:
    where = f"methods.{label}"
    if not re.fullmatch(r"\w[\w -]{0,59}", label):
        raise InputError(f"{where}: name a method with up to 60 letters, digits, spaces, _ and -.")
    name = str(own.pop("method", None) or label)
    if name.lower() not in available:
        hint = "" if name != label else " A variant under a name of your own needs `method:`."
        raise InputError(f"{where}: unknown method {name!r}. {nearest(name, available)}{hint}")
    definition = available[name.lower()]
    kind, train = definition.kind, blocks["train"]
    own_model = None if "model" in kind.model_fields else own.pop("model", None)

    if kind is Untouched and own.get("train") is not None:
        raise InputError(f"{where}.train: has no effect, as {kind.name} trains nothing. Remove it.")
    shared: dict[str, Block] = {"train": {key: value for key, value in train.items() if key not in kind.ignores}}
    if _may_identify(kind, own, where):
        shared["identify"] = blocks["identify"]
    recipes: dict[str, _Axis] = {}
    for block, outer in shared.items():
        merged = _block_axes(outer, block, Recipe) | _block_axes(own.pop(block, None) or {}, f"{where}.{block}", Recipe)
        recipes |= {f"{block}.{key}": axis for key, axis in merged.items()}
    if own.get("identify") is not None:
        raise InputError(f"{where}.identify: has no effect, as {kind.name} has no identification model. Remove it.")
    axes = _block_axes(own, where, kind)
    for key in axes:
        if key not in kind.written_fields():
            raise InputError(
                f"{where}.{key}: unknown key. {nearest(key, [*kind.written_fields(), *shared, 'model', 'method'])}"
            )
    if isinstance(blocks["model"], ModelSettings):
        return definition, axes | recipes
    return definition, {MODEL_AXIS: _model_axis(blocks["model"], own_model, where, kind, recipes)} | axes | recipes


def _may_identify(kind: type[Method], own: Block, where: str) -> bool:
    """Whether some point of a method's block has an identification model."""
    if not kind.overrides("needs_in_force"):
        return "identification" in kind.needs
    axes = _block_axes({key: value for key, value in own.items() if key in kind.written_fields()}, where, kind)
    choices = itertools.islice(itertools.product(*(axis.values for axis in axes.values())), MAX_TRIALS)
    methods = (validated(kind, dict(zip(axes, each, strict=True)), where) for each in choices)
    return any("identification" in method.needs_in_force() for method in methods)


def _model_axis(shared: Any, own: Any, where: str, kind: type[Method], recipes: dict[str, _Axis]) -> _Axis:
    """A model's own `train` lies over the sweep's, and under the method's."""
    fixed = [key.removeprefix("train.") for key, axis in recipes.items() if axis.where == f"{where}.train"]
    choices = model_choices(shared, own, f"{where}.model", [*fixed, *kind.ignores])
    for key, (_, place) in (item for choice in choices for item in choice.train.items()):
        if (axis := recipes.get(f"train.{key}")) and axis.values[1:]:
            raise InputError(f"{place}.{key}: train.{key} is an axis for every model. Give each model its own list.")
    described = [choice.described() for choice in choices]
    named = {key if key.startswith("train.") else f"model.{key}" for key in written_keys(own)}
    keys = dict.fromkeys(key for each in described for key in each)
    shown = [key for key in keys if key in named or len({repr(each.get(key)) for each in described}) > 1]
    return _Axis("model", choices, shown=tuple(shown))


def _block_axes(block: Any, where: str, kind: type[Settings]) -> dict[str, _Axis]:
    if not isinstance(block, Mapping):
        raise InputError(f"{where}: must be a block of keys and values, not {block!r:.80}.")
    axes, lists = {}, {key for key, each in kind.written_fields().items() if OneValue in each.metadata}
    for key, value in block.items():
        if key in lists and isinstance(value, list) and not any(isinstance(each, list) for each in value):
            value = [value]
        if value == []:
            raise InputError(f"{where}.{key}: the list is empty.")
        if span := read_range(value, kind, key, where):
            axes[key] = _Axis(where, span.ends, span)
        elif value is not None:
            axes[str(key)] = _Axis(where, value if isinstance(value, list) else [value])
    return axes


def _point(space: Space, choice: dict[str, Any]) -> GridPoint:
    label, definition, axes = space.label, space.definition, space.axes
    model: ModelChoice = ModelChoice(space.model, {}) if space.model else choice[MODEL_AXIS]

    def recipe(*blocks: str) -> Recipe:  # later blocks lie over earlier ones
        given: dict[str, tuple[Any, str]] = {}
        for block in blocks:
            keys = (key for key in choice if key.startswith(f"{block}."))
            given |= {key.partition(".")[2]: (choice[key], axes[key].where) for key in keys}
            given |= model.train if block == "train" else {}
        values = {name: value for name, (value, _) in given.items() if value is not None}
        places = {name: where for name, (_, where) in given.items()}
        return validated(Recipe, Tune.read(model.settings.tune).recipe | values, places)

    own = {key: value for key, value in choice.items() if "." not in key}
    method = validated(definition.kind, own, f"methods.{label}")
    identify = recipe("train", "identify") if "identification" in method.needs_in_force() else None
    portable, own_model = PortableMethod(definition, own), None if space.model else model.settings
    point = GridPoint(label, portable, method, recipe("train"), identify, {}, space.label_noise, own_model)
    settings = point.settings()
    shown = [key for key, axis in axes.items() if axis.where.startswith("methods.") or len(axis.values) > 1]
    shown = [*axes[MODEL_AXIS].shown, *shown] if own_model else shown
    point.params.update({key: settings[key] for key in shown if key in settings})
    if space.several_noise_levels:
        point.params["label_noise"] = _plain(space.label_noise)
    return point


def _plain(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value
